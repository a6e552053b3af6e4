"""One metered model client for agents, judges and reflection."""
