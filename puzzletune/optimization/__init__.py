"""Searches for a better prompt with DSPy and GEPA, then tests it."""
