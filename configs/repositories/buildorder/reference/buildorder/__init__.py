from .graph import CycleError, Graph, load

__all__ = ["CycleError", "Graph", "load"]
