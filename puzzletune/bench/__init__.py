"""`puzzletune bench`: compares the arms of a benchfile."""
