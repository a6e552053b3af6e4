"""Repositories in NL2Repo-Bench's layout, graded by hidden tests."""
