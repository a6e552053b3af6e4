"""Turns exact values and indented prose into the text of a puzzle."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from itertools import product
from random import Random


def reflowed(text: str) -> str:
    paragraphs = []
    for paragraph in text.strip().split("\n\n"):
        lines = [line.strip() for line in paragraph.splitlines()]
        paragraphs.append(("\n" if lines[0].startswith(("|", "```")) else " ").join(lines))
    return "\n\n".join(paragraphs)


def to_digits(value: Fraction, digits: int = 10) -> str:
    context = Context(prec=digits, rounding=ROUND_HALF_UP)
    return f"{context.divide(Decimal(value.numerator), Decimal(value.denominator)):g}"


def to_places(value: Fraction, places: int) -> str:
    whole, rest = divmod(int(value * 10**places + Fraction(1, 2)), 10**places)
    return f"{whole}.{rest:0{places}}"


def listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


def table(header: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def csv_file(header: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> bytes:
    """A CSV file of cells without commas. It is sorted, so the rows' order shows nothing."""
    lines = sorted(",".join(map(str, row)) for row in rows)
    return "".join(f"{line}\n" for line in [",".join(header), *lines]).encode()


def summed(amounts: Mapping[str, int]) -> str:
    return " + ".join(f"{amounts[name]} {name}" for name in sorted(amounts))


def invented_names(rng: Random) -> Iterator[str]:
    """Names such as `bakor`, all different."""
    names = ["".join(name) for name in product("bdfglmtvz", "aeiou", "dklmv", "aou", "lrx")]
    return iter(rng.sample(names, len(names)))
