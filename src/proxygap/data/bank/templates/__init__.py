"""Templates for the questions whose answers are computed, one module a domain."""
