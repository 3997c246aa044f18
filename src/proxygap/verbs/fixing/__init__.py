"""The steps of a fix."""
