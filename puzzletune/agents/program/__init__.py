"""The user's own program as the agent: a function or a `dspy.Module`, run on the host."""
