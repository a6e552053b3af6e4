from .sets import SpanError, SpanSet
from .text import parse, render

__all__ = ["SpanError", "SpanSet", "parse", "render"]
