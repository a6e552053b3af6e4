"""Past trajectories, which `--traces` hands to reflection."""
