"""How figures are written, the same in every output."""

EARLIER_TEST = "The earlier test. "
BY_CRITICS = "critics only"
CRITICS_ONLY = (
    "Verified by critics only: no check was run on the work, so this is not a true pass rate."
)


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.1%}"


def points(difference: float | None, sign: str = "+") -> str:
    return "n/a" if difference is None else f"{difference * 100 + 0.0:{sign}.1f}"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def between(interval: tuple[float, float] | None) -> str:
    return "n/a" if interval is None else " to ".join(map(percent, interval))


def change(share: float) -> str:
    return f"{round(share * 100):+,}%"


def points_between(interval: tuple[float, float]) -> str:
    return " to ".join(map(points, interval))
