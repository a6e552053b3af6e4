"""Runs arms on tasks in sandboxes, and stores and reports the rollouts. Internal."""
