"""Turns what an agent left behind into a grade."""
