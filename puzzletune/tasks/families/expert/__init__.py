"""Families in which the natural method gives a steady, plausible and wrong answer."""
