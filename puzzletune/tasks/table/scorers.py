"""The bundled scorers, and the choice of one by the settings."""

import re
from dataclasses import dataclass
from string import ascii_uppercase

from puzzletune.answers.answer import AnswerCheck
from puzzletune.answers.choice import labels_chosen, letters_chosen
from puzzletune.core.errors import InputError
from puzzletune.core.files import read_text
from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, GradingContext
from puzzletune.core.text import suggestion
from puzzletune.tasks.puzzle.grader import check_against, grade_of, read_submission
from puzzletune.tasks.puzzle.meta import Meta
from puzzletune.tasks.settings import JUDGE, SelectionSettings
from puzzletune.tasks.table.json_scorer import JsonScorer
from puzzletune.tasks.table.judge import Judge
from puzzletune.tasks.table.own_scorer import OwnScorer
from puzzletune.tasks.table.task import Row, Scorer

_BY_KEY = ("auto", "answer", "exact", "choice", "json")


def needs_answer(settings: SelectionSettings) -> bool:
    judged_by_key = settings.is_judged and not settings.rubric
    return judged_by_key or (settings.scorer or "auto") in _BY_KEY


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
    """Compares the submission with the row's answer."""

    version: str

    def grade(self, row: Row, attempt: Attempt, context: GradingContext) -> Grade:
        meta = Meta(answer=row.answer)
        submitted, check = read_submission(attempt)
        few_answers = row.choices or (row.table.labels and not row.answer.isdigit())
        if check:
            pass
        elif self.version == "exact":
            check = _exactly(row, submitted)
        elif self.version == "choice" or (self.version == "auto" and few_answers):
            check = _as_choice(row, submitted)
        else:
            check = check_against(meta, submitted)
        return grade_of(meta, row.statement, check, submitted, attempt)


def _exactly(row: Row, submitted: str) -> AnswerCheck:
    if submitted.split() == row.answer.split():
        return AnswerCheck("correct", "The submission is the answer.", submitted.strip())
    return AnswerCheck("wrong", "The submission is not exactly the answer.", submitted.strip())


def _as_choice(row: Row, submitted: str) -> AnswerCheck:
    key, labels = row.answer, row.table.labels or row.table.keys
    letter = re.fullmatch(r"\(?([A-Za-z])[).]?", key)
    if row.choices or (letter and all(len(label) <= 3 for label in labels)):
        key = letter[1].upper() if letter else key
        letters = ascii_uppercase[: len(row.choices) or None]
        chosen = letters_chosen(submitted, letters, row.choices)
    else:
        chosen = labels_chosen(submitted, labels or [key])
    if not chosen:
        among = f": {', '.join(labels)}" if row.table.labels and not row.choices else ""
        return AnswerCheck("no_answer", f"The submission names none of the choices{among}.")
    if len(chosen) > 1:
        return AnswerCheck("ambiguous", f"The submission names several: {', '.join(chosen)}.")
    if chosen[0].casefold() == key.casefold():
        return AnswerCheck("correct", "The choice is right.", chosen[0])
    return AnswerCheck("wrong", "The choice is wrong.", chosen[0])
