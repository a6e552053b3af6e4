"""Tasks in Harbor's format, which bring their own image and their own verifier."""
