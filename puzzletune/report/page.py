"""`report.html`: one file that needs no network, and that may run no script but its own."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from puzzletune.core.console import printable
from puzzletune.core.text import count, dollars, shorten
from puzzletune.report import charts, prompts, tables, wording
from puzzletune.report.data import ReportData
from puzzletune.report.explorer import grid_data, read_traces
from puzzletune.report.findings import Report, leading
from puzzletune.report.summary import MOCK, labels, measure_name

_ASSETS = Path(__file__).with_name("assets")


def as_html(report: Report, data: ReportData) -> str:
    style, script = ((_ASSETS / name).read_text("utf-8") for name in ("page.css", "page.js"))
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
        prompts=prompts,
        tables=tables,
        words=wording,
        count=count,
        dollars=dollars,
        shorten=shorten,
    )
    traces = read_traces(data)
    return environment.get_template("page.html").render(
        report=report,
        lead=leading(report.comparisons) if report.comparisons else None,
        labels=labels(report.arms),
        measure=measure_name(report.arms),
        rollouts=sum(len(phase.rollouts) for phase in data.phases),
        traced=len(traces.rollouts),
        grids=_embedded({"redacted": report.redacted, "grids": _grids(report, data)}),
        traces=_embedded(vars(traces)),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
    )


def _grids(report: Report, data: ReportData) -> list[dict[str, Any]]:
    grids = [grid_data(data.measured, labels(report.arms))]
    if searched := data.searched:
        names = {}
        for name, arm in searched.arms.items():
            role = tables.candidate_role(report.search, name) if report.search else ""
            tags = ", ".join(filter(None, [role, MOCK * (arm.settings.get("mode") == MOCK)]))
            names[name] = f"{name} ({tags})" if tags else name
        grids.append(grid_data(searched, names))
    return [grid for grid in grids if grid["tasks"]]


def _embedded(content: dict[str, Any]) -> Markup:
    """With no `<`, no text can end the element that holds it."""
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
