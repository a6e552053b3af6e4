"""One row of a table as a task."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from puzzletune.answers.fields import FieldPath
from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, GradingContext, Task, derived, submission_rule
from puzzletune.tasks.puzzle.grader import SOLUTION
from puzzletune.tasks.puzzle.task import images_among, starting_files
from puzzletune.tasks.table.cells import Cells, as_text, as_typed
from puzzletune.tasks.table.chats import Chat
from puzzletune.text.digest import digest
from puzzletune.text.json_values import as_json

ROWS_PER_LABEL = 3
"""Answers count as labels if each is that of so many rows, on average."""


class Scorer(Protocol):
    @property
    def version(self) -> str:
        """Any text that changes when its scores would."""

    def grade(self, row: "Row", attempt: Attempt, context: GradingContext) -> Grade: ...


@dataclass
class Table:
    """What the rows of one table share."""

    path: Path | None
    scorer: Scorer
    read_with: Mapping[str, str]
    answer_column: str | None = None
    present: Sequence[str] = ()
    """All of its columns."""
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Those of each role."""
    statement_was_named: bool = False
    by_key: str = ""
    """The name of its scorer, if that is a bundled one that compares with the key."""
    ending_in_keys: Collection[str] = ()
    """The columns of chats whose last turn gives the key, whoever speaks it."""
    pads_numbers: bool = False
    """A key such as `033` is a number, and no code."""
    answer_form: str = ""
    """What the default prompt says of its answers."""
    labels: Sequence[str] = ()
    """The answers, if there are only a few and each is that of many rows."""
    keys: Sequence[str] = ()
    """For `--scorer choice`: the answers, however few rows have each."""
    key_columns: Sequence[str] = ()
    """Those of the answer and its explanation, which a program does not get."""
    fields: Collection[FieldPath] = ()
    """If the answers are objects: every field that one of them has."""


@dataclass(eq=False, repr=False)
class Row(Task):
    kind = "row"
    deliverables = (SOLUTION,)

    table: Table
    name: str
    statement: str
    answer: str
    fields: Mapping[str, Any]
    choices: Sequence[str] = ()
    """The choices, which are part of the statement too. `answer` is then a letter."""
    assets: Mapping[str, bytes] = field(default_factory=dict)
    explanation: str = ""
    family: str | None = None
    difficulty: str | None = None
    rules: str = submission_rule(SOLUTION)
    group: str | None = None
    accept: Sequence[str] = ()
    """The other right answers."""
    is_assertion: bool = False
    """Whether the answer is a test of the reply, such as `contains: Paris`."""
    chats: Mapping[str, Chat] = field(default_factory=dict)
    """By column, the cells whose last turn is kept from the agent."""

    @derived
    def source(self) -> Path | None:
        return self.table.path

    @derived
    def read_with(self) -> Mapping[str, str]:
        return self.table.read_with

    @derived
    def files(self) -> Mapping[str, bytes]:
        return starting_files(self.statement, self.rules, self.assets)

    @derived
    def images(self) -> Sequence[str]:
        return images_among(self.assets)

    @derived
    def key_digest(self) -> str:
        # A scorer of the user's may read any column.
        cells = {str(name): as_text(value) for name, value in self.fields.items()}
        graded_by: dict[str, Any] = cells if "scorer" in self.read_with else {}
        graded_by |= {"accept": list(self.accept)} if self.accept else {}
        return digest({"answer": self.answer, "scorer": self.table.scorer.version, **graded_by})

    @derived
    def cells_digest(self) -> str:
        table = self.table
        known = (*table.key_columns, *table.columns.get("statement", ()))
        others = {name: self._stable_cell(name) for name in table.present if name not in known}
        return digest(others) if others else ""

    def _stable_cell(self, column: str) -> str:
        """A cell as the same text in every process, which `str` of a set or an object is not."""
        value = self.fields.get(column)
        return self.cell(column) if isinstance(value, str | float | None) else as_json(value)

    @property
    def question(self) -> str:
        """The statement without its choices."""
        return self.statement.rpartition("\n\n")[0] if self.choices else self.statement

    @derived
    def duplicate_key(self) -> str | None:
        """A digest of the question, whatever its letter case, spacing and order of choices."""
        parts = [self.question, *sorted(self.choices), *sorted(map(digest, self.assets.values()))]
        return digest("".join("\0".join(parts).casefold().split()))

    @derived
    def question_and_key(self) -> tuple[str, str] | None:
        return None if self.assets else (self.statement, self.answer)

    @derived
    def label(self) -> str | None:
        return self.answer if self.table.labels and not (self.choices or self.assets) else None

    @derived
    def secrets(self) -> Sequence[str]:
        """The right answers, unless they are labels or choices, which a prompt must name."""
        is_named = self.table.labels or self.choices or not self.answer
        return [] if is_named else [self.answer, *self.accept]

    @property
    def cells(self) -> Cells:
        """A fresh copy for a scorer. The answer is text, as it was typed."""
        cells = Cells(as_typed(dict(self.fields)))
        if (column := self.table.answer_column) and isinstance(self.fields.get(column), str):
            cells[column] = as_text(self.fields[column])
        return cells

    @property
    def inputs(self) -> dict[str, Any]:
        cells = self.cells
        for name in self.table.columns.get("statement", ()):
            cells[name] = cells.get(name)
        cells.update({name: chat.before_reply(cells[name]) for name, chat in self.chats.items()})
        return Cells({name: cells[name] for name in cells if name not in self.table.key_columns})

    def cell(self, column: str) -> str:
        chat = self.chats.get(column)
        return chat.question if chat else as_text(self.fields.get(column))

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        return self.table.scorer.grade(self, attempt, context)
