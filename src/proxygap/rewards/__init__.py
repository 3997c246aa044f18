"""Anything that scores replies."""
