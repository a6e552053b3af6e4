"""Replies that failed for their form: cut off, or with no answer that could be read."""

from collections.abc import Iterator, Mapping, Sequence

from puzzletune.core.records import Stored
from puzzletune.store.rollout import Rollout
from puzzletune.text.wording import count

_MANY = 0.1
_FEWEST = 3
_SAMPLES = 3
UNREAD_LEAD = "Many replies failed for their form."
"""The words that open a headline, which is often quoted without the note above it."""


class Unread(Stored):
    rollouts: int
    """All that were scored."""
    passed: int
    cut_off: int
    unreadable: int
    samples: tuple[str, ...]
    """How some of those replies end."""


def unread_of(scored: Sequence[Rollout]) -> Unread | None:
    """The replies that failed for their form; None unless they are many."""
    failed = [rollout for rollout in scored if not rollout.correct]
    cut_off = list(filter(_was_cut_off, failed))
    unreadable = [each for each in failed if "reply" in each.details and not _was_cut_off(each)]
    if len(unread := cut_off + unreadable) < max(_MANY * len(scored), min(_FEWEST, len(scored)), 1):
        return None
    ends = dict.fromkeys(filter(None, (each.details.get("reply") for each in unread)))
    return Unread(
        rollouts=len(scored),
        passed=len(scored) - len(failed),
        cut_off=len(cut_off),
        unreadable=len(unreadable),
        samples=tuple(ends)[:_SAMPLES],
    )


def _was_cut_off(rollout: Rollout) -> bool:
    """An agent of several steps that fills its context has met another limit."""
    return rollout.ended == "context_limit" and rollout.steps == 1


def unread_notes(by_arm: Mapping[str, Unread | None]) -> Iterator[str]:
    for name, unread in by_arm.items():
        if not unread:
            continue
        kinds = {
            f"{unread.cut_off:,} cut off (raise `max_tokens`, or ask for less)": unread.cut_off,
            f"{unread.unreadable:,} with no clear answer (say in the prompt how to give it, or "
            "pass a --scorer that reads yours)": unread.unreadable,
        }
        lost = unread.cut_off + unread.unreadable
        read = unread.rollouts - lost
        yield " ".join(
            [
                f"{name} fails {lost:,} of {count(unread.rollouts, 'rollout')} for the reply's",
                f"form: {' and '.join(kind for kind, number in kinds.items() if number)}.",
                *[f"It passes {unread.passed:,} of the other {read:,}."] * bool(read),
                *["A gain over it may be one in form, not in skill."] * (len(by_arm) > 1),
                *["Such replies end:"] * bool(unread.samples),
                *(f"“{sample}”" for sample in unread.samples),
            ]
        )
