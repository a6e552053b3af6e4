"""The bundled scorers, and the choice of one by the settings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from puzzletune.answers.answer import AnswerCheck, check_answer
from puzzletune.answers.choice import chosen_in, stated_alone
from puzzletune.answers.options import LETTER_KEY, Options, is_yes_or_no, labelled, lettered
from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, GradingContext
from puzzletune.errors import InputError
from puzzletune.files.disk import read_text
from puzzletune.tasks.puzzle.grader import check_against, grade_of, read_submission, was_cut_off
from puzzletune.tasks.puzzle.meta import Meta
from puzzletune.tasks.settings import JUDGE, SelectionSettings
from puzzletune.tasks.table.assertions import check_assertion
from puzzletune.tasks.table.choices import choices_written_in
from puzzletune.tasks.table.json_scorer import JsonScorer
from puzzletune.tasks.table.judge import Judge
from puzzletune.tasks.table.own_scorer import OwnScorer
from puzzletune.tasks.table.task import Row, Scorer
from puzzletune.text.wording import suggestion

_NUMERIC = re.compile(r"(?:\\[a-z]+|\W)*+\d")
_BY_KEY = ("auto", "answer", "exact", "choice", "json")


def key_scorer(settings: SelectionSettings) -> str:
    """The scorer's name, if it is a bundled one that compares with the key; else empty."""
    scorer = settings.scorer or "auto"
    return scorer if isinstance(scorer, str) and scorer in _BY_KEY else ""


def needs_answer(settings: SelectionSettings) -> bool:
    return bool(key_scorer(settings)) or (settings.is_judged and not settings.rubric)


def scorer_of(settings: SelectionSettings) -> Scorer:
    scorer = settings.scorer or "auto"
    if settings.is_judged:
        return Judge(str(scorer), read_text(settings.rubric).strip() if settings.rubric else "")
    if settings.rubric:
        raise InputError("--rubric is for --scorer judge. Choose that, or drop the rubric.")
    if not isinstance(scorer, str):
        return OwnScorer.of_function(scorer)
    if scorer == "json":
        return JsonScorer()
    if scorer in _BY_KEY:
        return KeyScorer(scorer)
    if ".py" in scorer.lower():
        return OwnScorer.of_file(scorer)
    known = [*_BY_KEY, JUDGE]
    raise InputError(
        f"--scorer is `{scorer:.80}`.{suggestion(scorer, known)} "
        f"Choose one of {', '.join(known)}, or name your own as FILE.py:FUNCTION."
    )


@dataclass(frozen=True)
class KeyScorer:
    """Compares the submission with the row's answer.

    If that is a label or a choice, `details["label"]` of the grade is the one that was read.
    """

    version: str

    def grade(self, row: Row, attempt: Attempt, context: GradingContext) -> Grade:
        unpadded = [row.answer.lstrip("0") or "0"] if row.table.pads_numbers else []
        accept = (*row.accept, *unpadded, *_without_float_noise(row.answer))
        meta = Meta(answer=row.answer, accept=accept)
        submitted, missing = read_submission(attempt)
        options = self._options(row)
        check = missing or self._check(row, meta, options, submitted, was_cut_off(attempt))
        grade = grade_of(meta, row.statement, check, submitted, attempt)
        if not options:
            return grade
        read = options.whole(check.answer or "")
        return grade.model_copy(update={"details": grade.details | {"label": read}})

    def _check(
        self, row: Row, meta: Meta, options: Options | None, submitted: str, cut_off: bool
    ) -> AnswerCheck:
        if row.is_assertion:
            return check_assertion(row.answer, submitted)
        if self.version == "exact":
            return _exactly(row, submitted)
        if options and not (self.version == "auto" and row.answer.isdigit()):
            chosen = chosen_in(submitted, options, cut_off=cut_off)
            by_value = None if chosen else _by_value(row, submitted, options, cut_off)
            return by_value or _as_choice(row, chosen, options)
        if options and (alone := stated_alone(submitted, options)):
            return _as_choice(row, [alone], options)  # A digit may be a label or a result.
        return check_against(meta, submitted, row.statement, cut_off=cut_off)

    def _options(self, row: Row) -> Options | None:
        """What the row's answer is one of; None if it could be anything."""
        if self.version not in ("auto", "choice") or row.is_assertion:
            return None
        letter = LETTER_KEY.fullmatch(row.answer)
        if choices := row.choices or (choices_written_in(row.statement) if letter else ()):
            options = lettered(choices)
            if options.whole(row.answer):
                return options
        labels = row.table.labels or row.table.keys
        if is_yes_or_no(row.answer) and not labels:
            return labelled(("yes", "no"))
        if self.version == "choice" and not labels:
            labels = [row.answer]
        return labelled(tuple(labels)) if labels else None


def _without_float_noise(key: str) -> list[str]:
    """A float key's first 15 digits, since a program writes 0.1 + 0.2 as 0.30000000000000004."""
    is_float = re.fullmatch(r"-?\d{1,9}\.\d{7,22}", key) and repr(float(key)) == key
    return [f"{Decimal(f'{float(key):.15g}'):f}"] if is_float else []


def _exactly(row: Row, submitted: str) -> AnswerCheck:
    if any(submitted.split() == key.split() for key in (row.answer, *row.accept)):
        return AnswerCheck("correct", "The submission is the answer.", submitted.strip())
    return AnswerCheck("wrong", "The submission is not exactly the answer.", submitted.strip())


def _by_value(row: Row, submitted: str, options: Options, cut_off: bool) -> AnswerCheck | None:
    """Grades by its result a reply that names no choice, if the choices are numbers."""
    numbers = {name: text for name, text in options.texts.items() if _NUMERIC.match(text)}
    if not numbers:
        return None
    like = numbers.get(options.whole(row.answer) or "") or next(iter(numbers.values()))
    with suppress(InputError):  # A choice is too large to work out.
        result = check_answer(like, submitted, cut_off=cut_off, question=row.question)
        if result.status in ("correct", "wrong") and (said := result.answer):
            if equal := [name for name in numbers if check_answer(numbers[name], said).correct]:
                return _as_choice(row, equal, options)
            if _NUMERIC.match(said):
                return AnswerCheck("wrong", "The result is none of the choices.", said)
    return None


def _as_choice(row: Row, chosen: Sequence[str], options: Options) -> AnswerCheck:
    if not chosen:
        among = f": {', '.join(row.table.labels)}" if row.table.labels and not row.choices else ""
        return AnswerCheck("no_answer", f"The submission settles on none of the choices{among}.")
    if len(chosen) > 1:
        return AnswerCheck("ambiguous", f"The submission names several: {', '.join(chosen)}.")
    if chosen[0] in map(options.whole, (row.answer, *row.accept)):
        return AnswerCheck("correct", "The choice is right.", chosen[0])
    return AnswerCheck("wrong", "The choice is wrong.", chosen[0])
