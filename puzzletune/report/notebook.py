"""How a result shows in a notebook: a sentence, a few figures, and what changed."""

import difflib
from collections.abc import Mapping
from html import escape

from puzzletune.text.wording import dollars

_COLOURS = {"+": "rgba(0,160,0,.2)", "-": "rgba(220,0,0,.2)"}


def notebook_html(
    sentence: str,
    scores: Mapping[str, float | None],
    cost_usd: float | None,
    old: Mapping[str, str] | None = None,
    new: Mapping[str, str] | None = None,
) -> str:
    """A result as HTML. `old` and `new` are texts by name, of which those that differ are shown."""
    figures = {name: "none" if s is None else f"{s:.1%}" for name, s in scores.items()}
    rows = (
        f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>"
        for name, value in (*figures.items(), ("cost", dollars(cost_usd)))
    )
    old, new = old or {}, new or {}
    diffs = (
        _diff(name, old.get(name, ""), new[name]) for name in new if new[name] != old.get(name)
    )
    body = f"<p><b>{escape(sentence)}</b></p><table>{''.join(rows)}</table>{''.join(diffs)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _diff(name: str, old: str, new: str) -> str:
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:]
    shown = "".join(
        f'<div style="background:{_COLOURS.get(line[:1], "none")}">{escape(line)}</div>'
        for line in lines
        if not line.startswith("@@")
    )
    return f'<p><code>{escape(name)}</code></p><pre style="white-space:pre-wrap">{shown}</pre>'
