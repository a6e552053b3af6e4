"""The kinds of agent: what works on a task inside a sandbox."""
