"""`--strategy gepa`: GEPA's engine, with hooks that give credit to single rules."""
