"""Benchmarks of best-of-N stress tests, on simulated pools."""
