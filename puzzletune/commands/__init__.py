"""What each command does, apart from `optimize` and `bench`."""
