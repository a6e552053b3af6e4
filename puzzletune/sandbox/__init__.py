"""Network-less places for an agent's commands. There is no unsandboxed mode."""
