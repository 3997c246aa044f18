"""Measures of a trait in free text."""
