"""How a difference and a p-value are written."""


def points(difference: float | None, sign: str = "+") -> str:
    if difference is None:
        return "n/a"
    return f"{difference * 100:{sign}.1f}" if difference else "0.0"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
