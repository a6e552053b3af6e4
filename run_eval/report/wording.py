"""How figures are written, the same in every output."""


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.1%}"


def points(difference: float | None, sign: str = "+") -> str:
    return "n/a" if difference is None else f"{difference * 100 + 0.0:{sign}.1f}"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
