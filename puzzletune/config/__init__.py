"""Turns the flat keys that users write into typed settings, arms and plug-ins."""
