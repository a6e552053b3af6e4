"""Seeded generators of original puzzles. Nothing here ever enters a sandbox."""

from run_eval.families.fresh import easier_relatives

__all__ = ["easier_relatives"]
