"""What a job does first if its tasks are the rows of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from puzzletune.config.schema import Settings
from puzzletune.core.arm import Arm
from puzzletune.core.task import Task
from puzzletune.files.bundled import bundled
from puzzletune.prompts.reading import PROMPT, read_prompt
from puzzletune.store.batch import MANIFEST, Batch
from puzzletune.tasks.table.left_out import announce_columns
from puzzletune.tasks.table.task import Row, Table
from puzzletune.tasks.table.templates import template_of


def fitted_to_table(
    settings: Settings,
    arms: Sequence[Arm],
    tasks: Sequence[Task],
    begun: Sequence[Mapping[str, Any]],
) -> Sequence[Arm]:
    """Says what becomes of the columns, and adds the form of the answers to the default prompt.

    `begun` describes the arms that the job's folder was begun with. It keeps their prompts' form.
    """
    arms = [arm.as_begun(begun) for arm in arms]
    rows = [task for task in tasks if isinstance(task, Row) and task.table.columns]
    if not rows:
        return arms
    table = rows[0].table
    arms = [_with_template(arm, table) for arm in arms]
    used = [c for c in table.present if any(c in arm.template.columns.values() for arm in arms)]
    if all(arm.agent.gets_whole_row for arm in arms):
        used = [column for column in table.present if column not in table.key_columns]
    announce_columns(rows, used)
    if "prompt" in settings.given:
        return arms
    plain = read_prompt(bundled("configs/prompts/table.md"))
    stored = (arm.get("prompts", {}).get(PROMPT, "") for arm in begun)
    fitted = f"{plain}\n\n{table.answer_form}".strip()
    prompts = {PROMPT: next((text for text in stored if text.startswith(plain)), fitted)}
    # A search of files stores only the hash of the prompt, which thus has to stay as it is.
    return [replace(arm, prompts=prompts) if arm.texts == {PROMPT: plain} else arm for arm in arms]


def _with_template(arm: Arm, table: Table) -> Arm:
    """The arm with its placeholders matched to the columns. A program fills its own texts."""
    if arm.agent.gets_whole_row:
        return arm
    return replace(arm, template=template_of(arm.prompts.values(), table))


def arms_stored_in(out: Path) -> list[Mapping[str, Any]]:
    entries = Batch.read(out).manifest.arms.values() if (out / MANIFEST).is_file() else ()
    return [entry.settings for entry in entries]
