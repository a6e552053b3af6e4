"""Arithmetic on fractions that refuses a huge result before computing it."""

import math
import threading
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

from puzzletune.answers.budget import spend

MOST_DIGITS = 12_000
"""Python converts digits in quadratic time, and no other thread can run meanwhile."""
LARGEST_BITS = 40_000
"""The same limit for a value that is computed."""
_WORK_BITS = 8 * LARGEST_BITS
_LARGEST_ARGUMENT = 10_000
_MPMATH = threading.Lock()  # Its precision and its caches of constants are shared state.

CONSTANTS = {"pi": "pi", "π": "pi", "e": "e", "phi": "phi", "φ": "phi", "varphi": "phi"}
_REAL_FUNCTIONS = {
    **{name: name for name in ("sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh")},
    **{f"{arc}{name}": f"a{name}" for arc in ("a", "arc") for name in ("sin", "cos", "tan")},
    "exp": "exp",
    "ln": "ln",
    "log": "ln",
    "log10": "log10",
}
_EXACT_FUNCTIONS: dict[str, Callable[[Fraction], Fraction | int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "abs": abs,
}
_ROOTS = {"sqrt": 2, "√": 2, "cbrt": 3, "∛": 3}
FUNCTIONS = {*_REAL_FUNCTIONS, *_EXACT_FUNCTIONS, *_ROOTS, "factorial", "log2"}


class Unreadable(Exception):
    """The text is no expression, or it has no real value."""


class TooLarge(Exception):
    """The expression is past a limit of size or nesting."""


@cache
def _context() -> Any:
    import mpmath

    return mpmath.MPContext()


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


class Arithmetic:
    """Arithmetic that is exact, until an irrational step rounds to `digits` digits."""

    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.exact = True
        self._work = 0

    def charged(self, value: Fraction) -> Fraction:
        spend(_bits(value))
        self._work += _bits(value)
        if _bits(value) > LARGEST_BITS or self._work > _WORK_BITS:
            raise TooLarge
        return value

    def power(self, base: Fraction, exponent: Fraction) -> Fraction:
        if abs(base) != 1 and (_bits(base) - 1) * abs(exponent) > LARGEST_BITS:
            raise TooLarge
        if exponent.denominator == 1:
            return self.charged(base**exponent.numerator)
        if base < 0 and exponent.denominator == 3:
            return self.power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
        return self.real("power", base, exponent)

    def call(self, name: str, value: Fraction) -> Fraction:
        if name in _ROOTS:
            return self.power(value, Fraction(1, _ROOTS[name]))
        if name in _EXACT_FUNCTIONS:
            return Fraction(_EXACT_FUNCTIONS[name](value))
        if name == "factorial":
            return self.charged(Fraction(math.factorial(_count(value))))
        if name == "log2":
            return self.real("log", value, Fraction(2))
        if abs(value) > _LARGEST_ARGUMENT and not name.startswith("l"):
            raise TooLarge
        return self.real(_REAL_FUNCTIONS[name], value)

    def binomial(self, total: Fraction, chosen: Fraction) -> Fraction:
        spend(4 * _count(total))
        return self.charged(Fraction(math.comb(_count(total), _count(chosen))))

    def real(self, name: str, *arguments: Fraction) -> Fraction:
        self.exact = False
        spend(20 * self.digits + sum(map(_bits, arguments)))
        with _MPMATH:
            context = _context()
            context.dps = self.digits
            reals = [context.mpf(value.numerator) / value.denominator for value in arguments]
            result = getattr(context, name)(*reals)
            if not isinstance(result, context.mpf) or not context.isfinite(result):
                raise Unreadable
            negative, mantissa, exponent, _ = result._mpf_
        if abs(exponent) > LARGEST_BITS:
            raise TooLarge
        return self.charged((-1 if negative else 1) * int(mantissa) * Fraction(2) ** int(exponent))


def _count(value: Fraction) -> int:
    if value.denominator != 1 or value < 0:
        raise Unreadable
    if value > _LARGEST_ARGUMENT:
        raise TooLarge
    return value.numerator
