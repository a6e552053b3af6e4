"""Statistics, verdicts and reports, made from stored rollouts alone."""
