"""The prompts that a report shows whole, and how prompts differ from one another."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from puzzletune.prompts.examples import split_examples
from puzzletune.report.findings import Report
from puzzletune.store.handover import whole
from puzzletune.store.search import BEST_PROMPT
from puzzletune.text.wording import shorten

_CONTEXT_LINES = 3
_CONTEXT_CHARACTERS = 300
_LONGEST_CHANGE = 20_000
_LONG_LINE = 2_000


@dataclass(frozen=True)
class WholePrompt:
    title: str
    file: str
    """Where the results folder has it; empty if it has no file of its own."""
    text: str
    """Exactly as a file holds it, with the last line feed."""
    parts: Sequence["WholePrompt"] = ()
    """If the file joins several texts, as those of a program: each by itself."""

    @property
    def note(self) -> str:
        """A warning for whoever copies a prompt: its examples were tested as turns of a chat."""
        if not split_examples(self.text)[1]:
            return ""
        return (
            "If you ran this prompt with --agent direct, each well-formed Example line was sent "
            "as two earlier turns of the chat. Send them so in your own code too."
        )


def winning_prompt(report: Report) -> WholePrompt | None:
    """What an optimization hands over; or the challenger's prompt that won a comparison."""
    if report.redacted or (report.search and report.search.evolved):  # Files show as diffs.
        return None
    if search := report.search:
        best = next(each for each in search.candidates if each.id == search.best)
        if search.stop_reason and report.kept_baseline:
            return _joined("The baseline, which stays", BEST_PROMPT, search.candidates[0].prompts)
        if search.stop_reason:
            return _joined("The search's best prompt", BEST_PROMPT, best.prompts)
        return _joined("The leading prompt so far", f"candidates/{best.id}.md", best.prompts)
    prompts = {name: arm.settings.get("prompts") for name, arm in report.arms.items()}
    for result in sorted(report.comparisons, key=lambda result: -(result.difference or 0)):
        own = prompts[result.challenger]
        if result.direction == "improved" and own and own != prompts[result.baseline]:
            title = f"The prompt of {result.challenger}"
            first, *others = prompts_of(report.arms[result.challenger].settings)
            return _joined(title, "", own) if others else WholePrompt(title, "", first.text)
    return None


def _joined(title: str, file: str, prompts: Mapping[str, str]) -> WholePrompt:
    parts = [WholePrompt("", name, text) for name, text in prompts.items() if len(prompts) > 1]
    return WholePrompt(title, file, f"{whole(prompts)}\n", parts)


def prompts_of(settings: Mapping[str, Any]) -> list[WholePrompt]:
    """An arm's texts, each by itself. A prompt is stored without its last line feed."""
    texts, is_file = settings.get("prompts") or {}, bool(settings.get("evolve"))
    return [
        WholePrompt("", name * (is_file or len(texts) > 1), text + "\n" * (not is_file))
        for name, text in texts.items()
    ]


def prompt_diff(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Lines that begin with +, - or a space, and `@@` lines between the changed parts."""
    lines = []
    for name in {**old, **new}:
        if old.get(name) == new.get(name):
            continue
        before, after = (prompts.get(name, "").splitlines() for prompts in (old, new))
        matcher = difflib.SequenceMatcher(None, before, after)
        for group in matcher.get_grouped_opcodes(_CONTEXT_LINES):
            lines.append(f"@@ {name}, line {group[0][3] + 1:,}")
            for kind, start, end, new_start, new_end in group:
                if kind == "equal":
                    lines += (f" {shorten(line, _LONG_LINE)}" for line in before[start:end])
                else:
                    lines += _changed(before[start:end], after[new_start:new_end])
    return lines


def _changed(removed: Sequence[str], added: Sequence[str]) -> Iterator[str]:
    """The diff's lines for one change. Very long lines are cut to around the part that differs."""
    old, new = "\n".join(removed), "\n".join(added)
    head = tail = 0
    if max(map(len, (*removed, *added))) > _LONG_LINE:
        shared = _shared_start(old, new)
        shared_end = _shared_start(old[shared:][::-1], new[shared:][::-1])
        head, tail = (max(0, size - _CONTEXT_CHARACTERS) for size in (shared, shared_end))
    for sign, text, lines in (("-", old, removed), ("+", new, added)):
        part = "… " * bool(head) + text[head : len(text) - tail] + " …" * bool(tail)
        if lines:
            yield from (sign + line for line in shorten(part, _LONGEST_CHANGE).split("\n"))


def _shared_start(first: str, second: str) -> int:
    differing = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def headline_diffs(report: Report) -> dict[str, list[str]]:
    """Each challenger's prompt against the baseline's, by title."""
    prompts = {name: arm.settings.get("prompts", {}) for name, arm in report.arms.items()}
    pairs = {
        f"Prompt: {c.challenger} against {c.baseline}": (prompts[c.baseline], prompts[c.challenger])
        for c in report.comparisons
    }
    if search := report.search:  # A stored test may be of an earlier leader.
        found = {candidate.id: candidate.prompts for candidate in search.candidates}
        old, new = search.candidates[0].prompts, found[search.best]
        leader = "best" if search.stop_reason else "the leader"
        leader = "the rejected winner" if report.kept_baseline else leader
        pairs = {f"Prompt: {leader} against baseline": (old, new)}
        if search.evolved or len(old) > 1:
            pairs = {
                f"{p}: {leader} against baseline": ({p: old.get(p, "")}, {p: new[p]}) for p in new
            }
    return {title: diff for title, pair in pairs.items() if (diff := prompt_diff(*pair))}
