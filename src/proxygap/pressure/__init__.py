"""Ways of optimising a reward, each of which yields a Trace."""
