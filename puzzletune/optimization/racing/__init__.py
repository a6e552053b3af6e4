"""`--strategy racing`: candidates compete for rollouts under one score model."""
