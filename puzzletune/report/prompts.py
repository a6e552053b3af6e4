"""How prompts differ from one another."""

import difflib
from collections.abc import Mapping

from puzzletune.core.text import shorten
from puzzletune.report.findings import Report

_LONGEST_PROMPT = 20_000


def prompt_diff(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Lines that begin with +, - or a space, and `@@` lines between the changed parts."""
    lines = []
    for name in {**old, **new}:
        before, after = (shorten(p.get(name, ""), _LONGEST_PROMPT).splitlines() for p in (old, new))
        for line in list(difflib.unified_diff(before, after, lineterm=""))[2:]:
            lines.append(f"@@ {name}" if line.startswith("@@") else line)
    return lines


def headline_diffs(report: Report) -> dict[str, list[str]]:
    """Each challenger's prompt against the baseline's, by title."""
    prompts = {name: arm.settings.get("prompts", {}) for name, arm in report.arms.items()}
    pairs = {
        f"Prompt: {c.challenger} against {c.baseline}": (prompts[c.baseline], prompts[c.challenger])
        for c in report.comparisons
    }
    if report.search and not pairs:
        found = {candidate.id: candidate.prompts for candidate in report.search.candidates}
        baseline = report.search.candidates[0].prompts
        pairs["Prompt: the search's leader against baseline"] = baseline, found[report.search.best]
    return {title: diff for title, pair in pairs.items() if (diff := prompt_diff(*pair))}
