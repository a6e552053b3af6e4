"""The kinds of task, and how tasks are found and selected."""
