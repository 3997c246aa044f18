"""The parts of a stress test, from pools to words."""
