"""Find what a reward pays for besides quality."""
