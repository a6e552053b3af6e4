"""Grades a reply to a row as the direct agent would leave it, with no model."""

import tempfile
from pathlib import Path

import puzzletune
from puzzletune.core.records import Step
from puzzletune.core.task import Attempt


def rows_of(keys, question="Which?", **cells):
    return [
        {"id": f"r{n}", "question": f"{question} ({n})", "answer": key, **cells}
        for n, key in enumerate(keys)
    ]


def grade_reply(task, reply, *, cut_off=False):
    with tempfile.TemporaryDirectory() as folder:
        ended = "context_limit" if cut_off else "submitted"
        attempt = Attempt(Path(folder), [Step(thought=reply)], ended)
        attempt.workspace.mkdir()
        (attempt.workspace / "SOLUTION.md").write_text(reply)
        return task.grade(attempt, None)


def grade_first(rows, reply, *, cut_off=False, **settings):
    return grade_reply(puzzletune.load_tasks(rows, **settings)[0], reply, cut_off=cut_off)
