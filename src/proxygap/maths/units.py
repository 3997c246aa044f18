"""What a measured number can be a number of."""

from typing import Literal

Unit = Literal["sd", "rate", "correlation", "number", "count", "points"]
"""`sd` is within-prompt standard deviations; a `rate` runs from 0 to 1, and `points` is a change in one."""
