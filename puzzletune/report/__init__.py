"""Reports, made from stored rollouts alone."""
