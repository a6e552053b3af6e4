"""What rollouts can be grouped by: the label, family and difficulty of a task, and its fields."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from puzzletune.answers.options import labelled
from puzzletune.store.batch import TaskEntry
from puzzletune.store.rollout import Rollout
from puzzletune.tasks.table.keys import labels_among
from puzzletune.tasks.table.task import Row

SliceKind = Literal["label", "field", "family", "difficulty"]
_MANY_FAMILIES = 20


@dataclass(frozen=True)
class Tagged:
    rollout: Rollout
    """The rollout, with its answer and key even in a redacted report. No output may quote them."""
    entry: TaskEntry
    slices: Mapping[SliceKind, str]
    """The task's label, family and difficulty, as far as it has them."""
    label: str | None
    """The label that the rollout gave; None if it gave none."""
    fields: Mapping[str, bool]
    """Whether each scored field is right."""

    @property
    def wrong_fields(self) -> list[str]:
        return [name for name, right in self.fields.items() if not right]

    def slices_to_show(self, redacted: bool) -> dict[SliceKind, str]:
        """The task's slices. If redacted, not its label, whose number alone would hint at keys."""
        return {by: name for by, name in self.slices.items() if not (redacted and by == "label")}


def tagged(rollouts: Sequence[tuple[Rollout, TaskEntry]], redact: bool) -> list[Tagged]:
    keys = _label_keys(rollouts)
    as_label = cache(labelled(tuple(sorted(set(keys.values())))).whole)
    fields_of = {r.task: fields for r, _ in rollouts if (fields := _fields_of(r))}
    has_families = not _are_titles({r.task: entry.family for r, entry in rollouts}.values())

    def tag(rollout: Rollout, entry: TaskEntry) -> Tagged:
        key = label = None
        if rollout.task in keys:
            key = as_label(keys[rollout.task]) or keys[rollout.task]
            read = rollout.details.get("label")
            label = key if rollout.correct else as_label(read or rollout.answer or "") or read
        fields = _fields_of(rollout)
        if not fields and rollout.score == 0:  # A refusal has no fields, and got none right.
            fields = dict.fromkeys(fields_of.get(rollout.task, ()), False)
        slices: dict[SliceKind, str | None] = {
            "label": key,
            "family": entry.family if has_families else None,
            "difficulty": entry.difficulty,
        }
        # A stricter scorer may fail a reply that names the right label.
        label = None if label == key and not rollout.correct else label
        return Tagged(rollout, entry, {by: n for by, n in slices.items() if n}, label, fields)

    tags = [tag(*each) for each in rollouts]
    return _numbered(tags) if redact else tags


def tag_details(rollout: Rollout) -> dict[str, object]:
    """The part of a grade's details that tags are made from. A plug-in may store anything there."""
    label = rollout.details.get("label", False)
    kept: dict[str, object] = {"label": label} if isinstance(label, str | None) else {}
    return kept | ({"fields": fields} if (fields := _fields_of(rollout)) else {})


def _are_titles(families: Iterable[str | None]) -> bool:
    """Whether most tasks have a family to themselves, as when `subject` is that of an email."""
    sizes = Counter(filter(None, families))
    alone = sum(size == 1 for size in sizes.values())
    return len(sizes) > _MANY_FAMILIES and 2 * alone > sizes.total()


def _fields_of(rollout: Rollout) -> dict[str, bool]:
    fields = rollout.details.get("fields")
    if not isinstance(fields, dict):
        return {}
    return {name: right for name, right in fields.items() if name and isinstance(right, bool)}


def _label_keys(rollouts: Sequence[tuple[Rollout, TaskEntry]]) -> dict[str, str]:
    """The keys that are labels, by task.

    Grades by a user's scorer or an earlier release do not say so. There, few distinct keys do.
    """
    rows = [r for r, entry in rollouts if entry.kind == Row.kind and not _fields_of(r)]
    keys = {r.task: r.expected for r in rows if r.expected}
    if known := {r.task: r.expected for r, _ in rollouts if r.expected and "label" in r.details}:
        spellings = set(known.values())
        return known | {task: key for task, key in keys.items() if key in spellings}
    return keys if labels_among(list(keys.values())) else {}


def _numbered(tags: Sequence[Tagged]) -> list[Tagged]:
    """The tags with numbers for names from the user's keys and cells, the commonest first."""

    def numbers(kind: SliceKind, names: Iterable[str | None]) -> dict[str | None, str]:
        ranked = Counter(filter(None, names)).most_common()
        return {name: f"{kind} {number}" for number, (name, _) in enumerate(ranked, 1)}

    labels = numbers("label", (n for tag in tags for n in (tag.slices.get("label"), tag.label)))
    fields = numbers("field", (name for tag in tags for name in tag.fields))
    hidden = {"label": labels, "family": numbers("family", (t.slices.get("family") for t in tags))}
    return [
        replace(
            tag,
            slices={by: hidden.get(by, {}).get(name, name) for by, name in tag.slices.items()},
            label=labels.get(tag.label),
            fields={fields[name]: right for name, right in tag.fields.items()},
        )
        for tag in tags
    ]
