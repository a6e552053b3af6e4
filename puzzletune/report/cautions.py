"""What a reader has to know before trusting a verdict."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from puzzletune.errors import ProviderRefusal
from puzzletune.report.summary import ArmSummary
from puzzletune.report.wording import CRITICS_ONLY
from puzzletune.stats.comparison import Comparison
from puzzletune.text.wording import count, shorten


def mock_banner(mocks: Sequence[str]) -> str | None:
    if not mocks:
        return None
    return (
        f"MOCK: a script stands in for a model in {', '.join(mocks)}. Its scores and costs are "
        "not results."
    )


def set_aside_notes(tasks: Mapping[str, str]) -> Iterator[str]:
    """A note for each reason among the `tasks` that were set aside. A redacted reason is empty."""
    by_reason = defaultdict(list)
    for task, reason in sorted(tasks.items()):
        by_reason[shorten(reason, 300)].append(task)
    for reason, names in by_reason.items():
        yield (f"Set aside for all arms: {', '.join(names)}. {reason}").strip()


def cautions(arms: Mapping[str, ArmSummary], comparisons: Sequence[Comparison]) -> Iterator[str]:
    if any(arm.critics_only for arm in arms.values()):
        yield CRITICS_ONLY
    for name, arm in arms.items():
        if arm.loop and arm.loop.false_approvals:
            yield (
                f"The critics of {name} approved work that failed the checks, in "
                f"{arm.loop.false_approvals} of its {count(arm.loop.verified, 'verified rollout')}."
            )
        if arm.unscored:
            yield (
                f"{name} has {count(arm.unscored, 'unscored rollout')}. A failure of the "
                "infrastructure is part of no rate; the same command runs it again."
            )
    yield from counting_notes(arms, comparisons)
    for result in comparisons:
        pair = f"{result.baseline} and {result.challenger}"
        old, new = arms[result.baseline].settings, arms[result.challenger].settings
        if changes := list(_changes(old, new)):
            yield f"{pair} differ in more than the prompt: {'; '.join(changes)}."
        elif old == new:
            yield f"{pair} have the same prompt and settings."
        if result.unshared_tasks:
            yield (
                f"{pair} cover different tasks. The verdict rests on the {result.tasks} that "
                f"they share and leaves out {result.unshared_tasks}; each arm's own figures are "
                "over all of its tasks."
            )
        if result.uneven_tasks:
            yield (
                f"{pair} have unequal numbers of runs on {count(result.uneven_tasks, 'task')}, "
                "so a verdict must also hold on equal numbers."
            )


def counting_notes(
    arms: Mapping[str, ArmSummary], comparisons: Sequence[Comparison]
) -> Iterator[str]:
    """How refusals and repeated runs were counted."""
    for name, arm in arms.items():
        if refused := arm.failures.get(ProviderRefusal.status):
            yield (
                f"The provider refused {count(refused, 'rollout')} of {name}, on tasks that it "
                "answered in other rollouts. Each counts as a failure."
            )
    for result in comparisons:
        if result.groups:
            yield (
                f"Some tasks are near copies or share a group, so the {result.tasks:,} tasks "
                f"count as {count(result.groups, 'group')} in the verdict."
            )
        if result.copies:
            yield (
                f"{result.baseline} and {result.challenger} mostly give the same replies in each "
                "run, so a task's runs count as one."
            )
        if result.ran_apart and not result.mock:
            yield (
                f"{result.baseline} and {result.challenger} were run apart, not in turns. If they "
                "ran at different times, a change at the provider in between would look like a "
                "difference between them."
            )


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for key in sorted((old.keys() | new.keys()) - {"prompts"}):
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        if isinstance(before, dict) and isinstance(after, dict):
            names = sorted(name for name in before | after if before.get(name) != after.get(name))
            yield f"{key} ({shorten(', '.join(names), 160)})"
        elif any(isinstance(value, dict | list) for value in (before, after)):
            yield key
        else:
            shown = (
                "unset" if value is None else shorten(str(value), 80) for value in (before, after)
            )
            yield f"{key} ({' against '.join(shown)})"
