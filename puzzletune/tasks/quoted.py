"""Finds the tasks that a prompt quotes with their keys. A score on one shows only copying."""

import re
from collections.abc import Collection, Iterable, Sequence

from puzzletune.core.arm import Arm
from puzzletune.core.console import say
from puzzletune.core.errors import InputError
from puzzletune.core.examples import example_in, quoted_note
from puzzletune.core.task import Task
from puzzletune.core.words import words_of
from puzzletune.store.batch import Batch

_FEW_WORDS = 3
"""So short a question may stand in a prompt by chance, so its key has to stand this close to it."""
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


def quoted_tasks(tasks: Sequence[Task], arms: Iterable[Arm]) -> set[str]:
    """The names of those that a prompt or a file of instructions quotes, and of their copies."""
    rows = {task.name: row for task in tasks if (row := task.question_and_key)}
    if not rows:
        return set()
    texts = {text for arm in arms for text in _texts_of(arm)}
    examples = (example_in(line) for text in texts for line in text.split("\n"))
    shown = {(example.user, example.assistant) for example in examples if example}
    passages = [*texts, *(_ESCAPED_SPACE.sub(" ", text) for text in texts), *map(" ".join, shown)]
    readings = list(map(_Passage, set(passages)))
    vocabulary = set[str]().union(*(reading.words for reading in readings))
    quoted = {
        name
        for name, (question, key) in rows.items()
        if vocabulary.issuperset(words := words_of(question))
        and any(reading.quotes(words, words_of(key)) for reading in readings)
    }
    if not (quoted or shown):
        return quoted
    from puzzletune.tasks.near_copies import near_copies  # SciPy is slow to import.

    groups = near_copies([*rows.values(), *sorted(shown)])
    group_of = dict(zip(rows, groups, strict=False))
    given_away = {*groups[len(rows) :], *(group_of[name] for name in quoted)}
    return {name for name, group in group_of.items() if group in given_away}


def check_some_are_left(tasks: Sequence[Task], quoted: Collection[str]) -> None:
    if len(quoted) == len(tasks):
        raise InputError(
            "A prompt quotes every selected row with its key, so a score would show only copying. "
            "Select other rows, or take these out of the prompt."
        )


def without_quoted(batch: Batch, tasks: Sequence[Task], quoted: Collection[str]) -> list[Task]:
    """Takes the quoted tasks out of the batch, says so, and returns the others."""
    batch.leave_out(quoted)
    if batch.manifest.quoted:
        say(quoted_note(batch.manifest.quoted))
    return [task for task in tasks if task.name in batch.manifest.tasks]


def _texts_of(arm: Arm) -> list[str]:
    files = (content.decode(errors="replace") for content in arm.instruction_files.values())
    return [*arm.prompts.values(), *files]


class _Passage:
    def __init__(self, text: str) -> None:
        words = words_of(text)
        self.words, self._text = set(words), f" {' '.join(words)} "

    def quotes(self, question: Sequence[str], key: Sequence[str]) -> bool:
        """A row without a key, which a rubric grades, counts once its question is there."""
        if not (question and self.words.issuperset(question)):
            return False
        asked, answer = " ".join(question), " ".join(key)
        before, found, after = self._text.partition(f" {asked} ")
        if not found:
            return False
        if len(question) > _FEW_WORDS:
            return not key or f" {answer} " in f"{before} | {after}"
        asked, answer, gap = re.escape(asked), re.escape(answer), rf"(?:\S+ ){{0,{_FEW_WORDS}}}"
        return bool(re.search(f" {asked} {gap}{answer} | {answer} {gap}{asked} ", self._text))
