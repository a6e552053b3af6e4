"""Tasks with a seeded workspace, graded by hidden checks."""
