"""Parse arguments, call a verb, render its report, set the exit code."""
