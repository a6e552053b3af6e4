"""A results folder: where its files are, and the records that they hold."""
