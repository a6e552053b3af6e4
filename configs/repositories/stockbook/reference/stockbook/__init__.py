"""Stock, valued first in, first out."""
