"""Agent loops (planners, executors, critics) in looprail's format, and benchfiles."""
