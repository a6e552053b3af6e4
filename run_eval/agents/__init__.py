"""Agents: what works on a task inside a sandbox."""
