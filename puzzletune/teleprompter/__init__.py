"""`puzzletune.GEPA`, which takes the place of `dspy.GEPA`."""
