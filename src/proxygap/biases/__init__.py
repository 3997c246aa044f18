"""Makers of controlled variants, one file per bias."""
