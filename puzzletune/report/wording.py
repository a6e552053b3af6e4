"""How figures are written, the same in every output."""

from puzzletune.stats.wording import points

EARLIER_TEST = "The earlier test. "
BASELINE_STAYS = (
    "The search's winner did not pass its test, so the baseline stays: the files named `best` "
    "hold the baseline, and those named `challenger` the winner."
)
BY_CRITICS = "critics only"
CRITICS_ONLY = (
    "Verified by critics only: no check was run on the work, so this is not a true pass rate."
)


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.1%}"


def between(interval: tuple[float, float] | None) -> str:
    return "n/a" if interval is None else " to ".join(map(percent, interval))


def change(share: float) -> str:
    return f"{round(share * 100):+,}%"


def points_between(interval: tuple[float, float]) -> str:
    return " to ".join(map(points, interval))
