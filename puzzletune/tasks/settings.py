"""The settings that say which tasks a job takes."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, PlainValidator

from puzzletune.core.settings import FROM_PYTHON, Count, Names, Strict, setting
from puzzletune.core.task import Task
from puzzletune.files.bundled import bundled
from puzzletune.tasks.class_labels import with_class_names

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".json", ".parquet")
JUDGE = "judge"


@dataclass(frozen=True, eq=False)
class Rows:
    """A table in memory, or tasks that are made already."""

    items: Sequence[Any]


def _place_or_rows(value: Any) -> Path | Rows | None:
    if isinstance(value, str | os.PathLike):
        return Path(value)
    if value is None or isinstance(value, Rows):
        return value
    if hasattr(value, "itertuples"):  # A pandas DataFrame iterates over its columns.
        return Rows(value.to_dict("records"))
    if isinstance(value, Mapping) and "train" in value:
        raise ValueError(f"pass one split, such as dataset['train']; it has {', '.join(value)}")
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        features = getattr(value, "features", None)
        return Rows(list(with_class_names(value, features.to_dict()) if features else value))
    raise ValueError("name a folder or a table's file, or pass a list of rows")


def _scorer(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return value.strip() if ":" in value else value.strip().lower()


def _columns(value: Any) -> Any:
    if isinstance(value, Mapping):
        return ",".join(f"{role}={column or ''}" for role, column in value.items())
    return value


def _stored(value: Any) -> str | None:
    return value and (str(value) if isinstance(value, str | Path) else FROM_PYTHON)


def _file_or_names(value: Any) -> Path | tuple[str, ...] | None:
    if isinstance(value, str | os.PathLike):
        return Path(value)
    if value is None:
        return None
    items = list(value) if isinstance(value, Iterable) else []
    if not (items and all(isinstance(each, str | Task) for each in items)):
        raise ValueError("name a file, or pass a list of tasks or of their names")
    return tuple(each if isinstance(each, str) else each.name for each in items)


NameList = Annotated[
    Path | tuple[str, ...] | None, PlainValidator(_file_or_names), PlainSerializer(_stored)
]
Source = Annotated[Path | Rows | None, PlainValidator(_place_or_rows), PlainSerializer(_stored)]
ScorerSetting = Annotated[
    str | Callable[..., Any] | None, BeforeValidator(_scorer), PlainSerializer(_stored)
]


class SelectionSettings(Strict):
    """Which tasks."""

    puzzles: Source = setting(
        None,
        "A folder of tasks, a table's file, or a plug-in as module:Class. Unset: the bundled ones.",
        flag="PATH",
    )
    columns: Annotated[str | None, BeforeValidator(_columns)] = setting(
        None, "A table's columns, where their names are unusual.", flag="statement=COL,answer=COL"
    )
    scorer: ScorerSetting = setting(
        None,
        "How to grade a table or puzzles. Unset: by the final answer, the choice or the fields.",
        flag="answer|exact|choice|json|judge|FILE.py:FUNCTION",
    )
    rubric: Path | None = setting(None, "For --scorer judge: what to grade by.", flag="FILE")
    task: Names = setting([], "Only this task; repeat for more.", flag="NAME")
    tasks_from: NameList = setting(
        None, "Only the tasks named in this file, one a line.", flag="FILE"
    )
    family: Names = setting([], "Only this family; repeat for more.", flag="NAME")
    difficulty: Names = setting([], "Only this difficulty; repeat for more.", flag="LEVEL")
    images: bool | None = setting(None, "Only puzzles with, or without, images.", flag=True)
    include_unsuitable: bool = setting(False, "Ignore llm_suitability.json.", flag=True)
    sample: Count | None = setting(None, "A random choice of this many tasks.", flag="N")
    smoke: bool = setting(False, "One small task, one run per arm.", flag=True)
    seed: int = setting(0, "Seeds the sample, the split and the search.", flag="N")
    allow_network: bool = setting(
        False, "Give a Harbor task's agent and verifier the network that it asks for.", flag=True
    )
    allow_env: Names = setting(
        [], "Give Harbor tasks this variable of yours if they ask; repeat for more.", flag="NAME"
    )
    reward: str | None = setting(
        None, "Which of a Harbor verifier's rewards is the score. Unset: `reward`.", flag="KEY"
    )
    pause_background: bool = setting(
        True, "While a Harbor verifier runs, pause the agent's processes, but for servers."
    )

    @property
    def root(self) -> Path:
        return self.puzzles if isinstance(self.puzzles, Path) else bundled("puzzles")

    @property
    def rows(self) -> Rows | None:
        return self.puzzles if isinstance(self.puzzles, Rows) else None

    @property
    def given_tasks(self) -> Sequence[Task]:
        items = self.rows.items if self.rows else ()
        return items if all(isinstance(each, Task) for each in items) else ()

    @property
    def is_table(self) -> bool:
        if tasks := self.given_tasks:
            return tasks[0].kind in ("row", "example")
        named_so = self.root.suffix.lower() in TABLE_SUFFIXES and not self.root.is_dir()
        return named_so or self.rows is not None

    @property
    def is_judged(self) -> bool:
        return isinstance(self.scorer, str) and self.scorer.partition(":")[0] == JUDGE

    @property
    def read_with(self) -> dict[str, str]:
        """What a results folder keeps of these settings, with paths that hold from anywhere."""
        scorer = _stored(self.scorer)
        if scorer and ".py:" in scorer.lower():
            scorer = str(Path(scorer).expanduser().resolve())
        rubric = self.rubric and str(self.rubric.resolve())
        values = {"columns": self.columns, "scorer": scorer, "rubric": rubric}
        return {key: value for key, value in values.items() if value}
