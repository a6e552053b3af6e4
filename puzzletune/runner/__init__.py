"""Runs rollouts on a pool of workers, and stores each one."""
