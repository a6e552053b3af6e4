"""Seeded generators of original puzzles. Nothing here ever enters a sandbox."""
