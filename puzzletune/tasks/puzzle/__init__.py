"""Puzzles in JaneBench's layout, graded by their written answer."""
