"""The rows of a table whose key may be wrong."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from puzzletune.core.records import Stored
from puzzletune.report.tags import Tagged
from puzzletune.tasks.table.task import Row

_USUALLY = 0.75
"""The share of like rows that some arm has to pass, for the arms' word to count against a key."""


class DoubtfulKey(Stored):
    task: str
    phase: str
    key: str | None
    answer: str | None
    """What every rollout gave instead. Both are None in a redacted report."""
    arms: int
    rollouts: int
    twin: str | None = None
    """A row with the very same text, whose key is that answer."""


def doubtful_keys(
    phases: Mapping[str, Sequence[Tagged]],
    mocks: Collection[str],
    redact: bool,
    *,
    reads_cells: bool = False,
) -> list[DoubtfulKey]:
    """Rows on which every rollout gives the same other answer, the rarest mix-up first.

    That takes two arms or a twin. Arms that miss many rows of a label lack a rule, so their
    agreement there says nothing about a key. If an arm `reads_cells` outside the statement, twins
    have to share those too.
    """

    def given(tag: Tagged) -> tuple[str, str]:
        return tag.entry.files_digest, tag.entry.cells_digest * reads_cells

    rows: defaultdict[str, list[Tagged]] = defaultdict(list)
    phase_of = {}
    for phase, tags in phases.items():
        for tag in tags:
            rollout = tag.rollout
            if tag.entry.kind == Row.kind and rollout.expected and rollout.arm not in mocks:
                rows[rollout.task].append(tag)
                phase_of[rollout.task] = phase
    label_of = {task: own[0].slices.get("label") for task, own in rows.items()}
    passed = [task for task, own in rows.items() if any(tag.rollout.correct for tag in own)]
    sizes, passes = Counter(label_of.values()), Counter(label_of[task] for task in passed)
    overall = len(passed) / max(1, len(rows) - 1)
    twins = {(given(rows[task][0]), _key(rows[task][0])): task for task in passed}

    mix_ups = Counter(
        pair for own in rows.values() for pair in {(_key(t), _answer(t)) for t in own}
    )

    found = []
    for task, own in rows.items():
        answers = {_answer(tag) for tag in own}
        if len(answers) > 1 or not (answer := answers.pop()) or answer == _key(own[0]):
            continue
        arms, first = len({tag.rollout.arm for tag in own}), own[0]
        twin = twins.get((given(first), answer))
        # The table's own rate stands in for this row, which steadies that of a rare label.
        trusted = (passes[label_of[task]] + overall) / sizes[label_of[task]] >= _USUALLY
        if twin or (arms > 1 and trusted):
            doubt = DoubtfulKey(
                task=task,
                phase=phase_of[task],
                key=None if redact else first.rollout.expected,
                answer=None if redact else first.label or first.rollout.answer,
                arms=arms,
                rollouts=len(own),
                twin=twin,
            )
            found.append(((not twin, mix_ups[_key(first), answer], -len(own), task), doubt))
    return [doubt for _, doubt in sorted(found)]


def _key(tag: Tagged) -> str:
    return tag.slices.get("label") or _plain(tag.rollout.expected)


def _answer(tag: Tagged) -> str | None:
    """The rollout's answer, if it was clear and wrong; else None."""
    if tag.rollout.status != "wrong":
        return None
    return tag.label if "label" in tag.slices else _plain(tag.rollout.answer)


def _plain(text: str | None) -> str:
    return "".join((text or "").casefold().split())
