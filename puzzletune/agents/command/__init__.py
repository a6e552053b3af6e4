"""Command-line agents, which run in the sandbox and reach their model by a relay."""
