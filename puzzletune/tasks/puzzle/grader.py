"""Grades a puzzle attempt by its SOLUTION.md."""

from dataclasses import replace

from puzzletune.answers.answer import AnswerCheck, check_answer
from puzzletune.answers.precision import stated_precision
from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt
from puzzletune.files.disk import write_atomically
from puzzletune.tasks.puzzle.assessment import LONGEST_ANSWER, assess
from puzzletune.tasks.puzzle.meta import Meta

SOLUTION = "SOLUTION.md"
_SAMPLE = 100
_LARGEST_SOLUTION = 1 << 20


def grade_attempt(meta: Meta, given: str, attempt: Attempt) -> Grade:
    """Grades the submission. `given` is all that the agent was told."""
    submitted, missing = read_submission(attempt)
    if not missing:
        write_atomically(attempt.folder / "grade" / SOLUTION, submitted)
    check = missing or check_against(meta, submitted, given, cut_off=was_cut_off(attempt))
    return grade_of(meta, given, check, submitted, attempt)


def read_submission(attempt: Attempt) -> tuple[str, AnswerCheck | None]:
    """The text of SOLUTION.md, or else why there is none."""
    path = attempt.workspace / SOLUTION
    if path.is_symlink() or not path.is_file():
        why = attempt.not_kept.get(SOLUTION)
        problem = f"could not be read: {why}" if why else "was not written"
        return "", AnswerCheck("no_answer", f"{SOLUTION} {problem}.")
    if path.stat().st_size > _LARGEST_SOLUTION:
        return "", AnswerCheck("no_answer", f"{SOLUTION} is over {_LARGEST_SOLUTION >> 20} MB.")
    return path.read_text(encoding="utf-8", errors="replace"), None


def was_cut_off(attempt: Attempt) -> bool:
    """Whether the submission is a reply that ended at the limit of tokens, and not a file."""
    return attempt.ended == "context_limit" and not any(step.command for step in attempt.steps)


def grade_of(meta: Meta, given: str, check: AnswerCheck, submitted: str, attempt: Attempt) -> Grade:
    assessment = assess(meta, given, check, submitted, attempt.steps, attempt.ended)
    missed = _missed(meta, submitted) if check.status == "wrong" else None
    if was_cut_off(attempt) and check.status in ("no_answer", "ambiguous"):
        check = replace(check, reason="The reply was cut off before it gave an answer.")
    return Grade(
        correct=check.correct,
        score=float(check.correct),
        status=check.status,
        feedback=f"{check.reason} A known mistake: {missed}" if missed else check.reason,
        answer=check.answer and check.answer[:LONGEST_ANSWER],
        expected=meta.answer,
        failure="ignored_constraint" if missed else assessment.failure,
        credit=assessment.credit,
        milestones=assessment.milestones,
        details=unread_reply(submitted) if check.status in ("no_answer", "ambiguous") else {},
    )


def unread_reply(submitted: str) -> dict[str, str]:
    """A grade's details on a submission in which no answer could be read: how it ends."""
    end = " ".join(submitted[-_SAMPLE:].split())
    return {"reply": "…" * (len(submitted) > _SAMPLE) + end} if end else {}


def _missed(meta: Meta, submitted: str) -> str | None:
    """What the solver overlooked, if it gave one of the puzzle's known wrong answers."""
    for wrong in meta.wrong_answers:
        as_key = meta.model_copy(update={"answer": wrong.value, "accept": ()})
        if check_against(as_key, submitted).correct:
            return wrong.description
    return None


def check_against(
    meta: Meta, submitted: str, given: str = "", *, cut_off: bool = False
) -> AnswerCheck:
    """Checks against each accepted answer, at the precision that `meta` or else `given` asks."""
    checks = []
    for key in (meta.answer, *meta.accept):
        decimals, significant = meta.decimals, meta.significant
        if decimals is None and significant is None:
            decimals, significant = stated_precision(given, key)
        check = check_answer(
            key,
            submitted,
            decimals=decimals,
            significant=significant,
            cut_off=cut_off,
            question=given,
        )
        if check.correct:
            return check
        checks.append(check)
    return next((check for check in checks if check.status == "wrong"), checks[0])
