"""Finds the times at which a meeting room is free."""
