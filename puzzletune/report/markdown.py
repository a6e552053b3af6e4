"""`report.md`. Every text is escaped or fenced, so that none becomes markup or a link."""

import re
from collections.abc import Iterator

from puzzletune.report import error_tables, search_tables, tables
from puzzletune.report.findings import Report
from puzzletune.report.prompts import headline_diffs, winning_prompt
from puzzletune.report.summary import first_notes
from puzzletune.report.wording import EARLIER_TEST
from puzzletune.store.search import SearchRecord
from puzzletune.text.console import printable

_MARKUP = re.compile(r"[\\`*\[\]|&~$#@]|<(?! )|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)


def as_markdown(report: Report) -> str:
    return "\n\n".join(filter(None, _blocks(report))) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    yield f"# Report: {_text(report.title)}"
    if report.mock_banner:
        yield f"> **{_text(report.mock_banner)}**"
    if report.stopped:
        yield f"> **{_text(report.stopped)}**"
    first = first_notes(report.arms)
    yield from (f"> **{_text(note)}**" for note in first)
    if not report.headline_is_a_comparison:
        yield f"**{_text(report.sentence)}**"
    for comparison in report.comparisons:
        sentence = _text(comparison.sentence)
        yield f"**{sentence}**" if report.headline_is_a_comparison else EARLIER_TEST + sentence
        yield _text(tables.difference_line(comparison) or "")
        yield _text(tables.cost_sentence(comparison) or "")
    yield "\n".join(f"- Note: {_text(note)}" for note in report.notes if note not in first)
    yield _text(tables.models_line(report.models))
    yield _text(tables.cost_line(report))
    yield _table(tables.loops_table(report.arms))
    yield _table(tables.arms_table(report.arms))
    for comparison in report.comparisons:
        yield from map(_table, tables.change_tables(comparison))
    yield from _error_blocks(report)
    yield _table(tables.tasks_table(report.arms))
    if prompt := winning_prompt(report):
        yield f"## {_text(prompt.title)}" + f" ({_text(prompt.file)})" * bool(prompt.file)
        yield _fenced(prompt.text.removesuffix("\n"), "text")
        if prompt.note:
            yield _text(prompt.note)
    for title, diff in headline_diffs(report).items():
        yield f"## {_text(title)}"
        yield _fenced("\n".join(diff), "diff")
    if report.search:
        yield from _search_blocks(report.search)
    if report.redacted:
        yield "Task texts, answers, traces and prompts are left out of this report."


def _error_blocks(report: Report) -> Iterator[str]:
    yield _table(tables.failures_table(report.arms))
    yield from map(_text, error_tables.worst_slice_lines(report))
    yield from map(_table, error_tables.slice_tables(report))
    yield from (_table(error_tables.confusion_table(*each)) for each in report.confusion.items())
    yield _table(error_tables.keys_table(report.doubtful_keys))
    yield error_tables.KEYS_NOTE * bool(report.doubtful_keys)


def _search_blocks(search: SearchRecord) -> Iterator[str]:
    yield "## The search"
    yield _text(search_tables.search_line(search))
    yield search_tables.ESTIMATE_NOTE
    yield _table(search_tables.rules_table(search.rules, kept=True))
    yield search_tables.EFFECT_NOTE * bool(search.rules)
    yield _table(search_tables.unmended_table(search.unmended))
    yield _table(search_tables.rules_table(search.rules, kept=False))
    yield _table(search_tables.candidates_table(search))
    reasons = [(each.parent, each.reason) for each in search.rejected if each.reason]
    yield _table(tables.TextTable("Rejected proposals", ("Parent", "Reason"), reasons))


def _text(text: str) -> str:
    return _MARKUP.sub(_escape, " ".join(printable(text).split()))


def _escape(match: re.Match[str]) -> str:
    return "&lt;" if match[0] == "<" else f"\\{match[0]}"  # Some renderers ignore \<.


def _table(table: tables.TextTable) -> str:
    if not table.rows:
        return ""
    rows = [table.columns, ["---"] * len(table.columns), *table.rows]
    lines = (f"| {' | '.join(map(_text, row))} |" for row in rows)
    return f"## {_text(table.title)}\n\n" + "\n".join(lines)


def _fenced(text: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{printable(text)}\n{fence}"
