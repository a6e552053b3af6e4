"""Makes Harbor tasks from the commits of a git repository."""
