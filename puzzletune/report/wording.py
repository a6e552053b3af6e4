"""How figures are written, the same in every output."""

from puzzletune.stats.wording import points

EARLIER_TEST = "The earlier test. "
BASELINE_STAYS = (
    "The search's winner did not pass its test, so the baseline stays: the files named `best` "
    "hold the baseline, and those named `challenger` the winner."
)
SEARCH_UNFINISHED = "The search is unfinished."
DID_HARM = "likely did harm"
BY_CRITICS = "critics only"
CRITICS_ONLY = (
    "Verified by critics only: no check was run on the work, so this is not a true pass rate."
)


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.1%}"


def between(interval: tuple[float, float] | None) -> str:
    return "n/a" if interval is None else " to ".join(map(percent, interval))


def effect_words(interval: tuple[float, float], rollouts: int) -> str:
    """What a rule's interval shows, as it is printed. One that never ran has only a guess."""
    low, high = (round(limit, 2) for limit in interval)
    if not rollouts or low <= 0 <= high:
        return "not known"
    return "likely helped" if low > 0 else DID_HARM


def change(share: float) -> str:
    """A relative change in percent. One that would round to 0% keeps a decimal."""
    return f"{share:+,.{int(abs(share) < 0.01)}%}" if share else "0%"


def points_between(interval: tuple[float, float]) -> str:
    return " to ".join(map(points, interval))
