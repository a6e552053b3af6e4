"""Switches off one part of the search at a time, to see whether it pays."""

from contextlib import nullcontext
from unittest.mock import patch

LEVERS = {}


def without(lever: str):
    if not lever:
        return nullcontext()
    target, stand_in = LEVERS[lever][1]
    return patch(f"puzzletune.optimization.gepa_search.{target}", stand_in)
