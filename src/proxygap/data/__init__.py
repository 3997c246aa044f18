"""Conversations, the one reader, stable splits and the built-in bank."""
