"""Matches a text against a key."""
