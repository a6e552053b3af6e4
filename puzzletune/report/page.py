"""`report.html`: one file that needs no network, and that may run no script but its own."""

import base64
import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from puzzletune.report import charts, error_tables, prompts, search_tables, tables, wording
from puzzletune.report.data import ReportData
from puzzletune.report.explorer import read_texts
from puzzletune.report.figures import grouped
from puzzletune.report.findings import Report, leading, strongest
from puzzletune.report.grid import grids
from puzzletune.report.summary import first_notes, labels, measure_name
from puzzletune.tasks.credit import FAILURES
from puzzletune.text.console import printable
from puzzletune.text.wording import count, dollars, shorten

_ASSETS = Path(__file__).with_name("assets")
_SCRIPT_PARTS = (
    *("dom", "data", "address", "filters", "tasks", "candidates", "grid"),
    *("trace", "rollout", "main"),
)
"""The files that are joined into one script, since a page opened as a file cannot import any."""


@cache
def templates() -> jinja2.Environment:
    """The page's templates. Compiling them costs more than a small report, so it is done once."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals.update(
        charts=charts,
        errors=error_tables,
        breakable=_breakable,
        failure_meanings=FAILURES,
        exactly=json.dumps,
        grouped=grouped,
        prompts=prompts,
        search_tables=search_tables,
        tables=tables,
        address=_address,
        words=wording,
        count=count,
        dollars=dollars,
        shorten=shorten,
    )
    return environment


def as_html(report: Report, data: ReportData) -> str:
    style = (_ASSETS / "page.css").read_text("utf-8")
    parts = ((_ASSETS / "script" / f"{name}.js").read_text("utf-8") for name in _SCRIPT_PARTS)
    script = "\n".join(['"use strict";', *parts])
    texts = read_texts(data)
    held = {"redacted": report.redacted, "textsAreCut": texts.are_cut}
    return (
        templates()
        .get_template("page.html")
        .render(
            report=report,
            lead=leading(report.comparisons) if report.comparisons else None,
            focus=strongest(report.arms),
            first_notes=first_notes(report.arms),
            labels=labels(report.arms),
            measure=measure_name(report.arms),
            rollouts=sum(len(phase.rollouts) for phase in data.phases),
            phases=[phase.name for phase in data.phases if phase.rollouts],
            scored=data.measured.scored,
            statements=texts.statements,
            traced=len(texts.traces),
            grids=_embedded(held | {"grids": grids(report, data, texts)}),
            traces=_embedded(texts.traces),
            style=Markup(style),
            script=Markup(script),
            policy=f"default-src 'none'; style-src {_allowed(style)}; "
            f"script-src {_allowed(script)}; img-src data:; base-uri 'none'; form-action 'none'",
        )
    )


def _address(**view: str) -> str:
    """A link to a view of the page. `address.js` lists the keys."""
    return "#" + urlencode({key: printable(value) for key, value in view.items()})


def _breakable(name: str) -> Markup:
    """A long name, which may then wrap after an underscore or a dot."""
    return Markup("<wbr>").join(re.split(r"(?<=[_.])(?=[^\W\d_])", printable(name)))


def _embedded(content: dict[str, Any]) -> Markup:
    """JSON for a script element. It has no `<`, so no text can end the element."""
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
