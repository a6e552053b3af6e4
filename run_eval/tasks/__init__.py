"""Kinds of task, and how they are found and selected."""
