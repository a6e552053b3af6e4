"""How a difference and a p-value are written."""


def points(difference: float | None, sign: str = "+") -> str:
    return "n/a" if difference is None else f"{difference * 100 + 0.0:{sign}.1f}"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
