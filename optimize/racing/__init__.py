"""The default search: GEPA's engine, with every rollout kept as evidence."""
