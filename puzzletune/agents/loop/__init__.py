"""Loops of planners, executors and critics, in looprail's format."""
