"""Grades a puzzle attempt by its SOLUTION.md."""

from run_eval.files import write_atomically
from run_eval.grading.answer import AnswerCheck, check_answer
from run_eval.grading.diagnosis import diagnose
from run_eval.records import Grade
from run_eval.tasks.base import Attempt
from run_eval.tasks.meta import Meta
from run_eval.tasks.puzzle import SOLUTION, Puzzle

_LARGEST_SOLUTION = 1 << 20


def grade_attempt(puzzle: Puzzle, attempt: Attempt) -> Grade:
    write_atomically(attempt.folder / "grade" / "meta.yaml", puzzle.meta_text)
    path, submitted = attempt.folder / "workspace" / SOLUTION, ""
    if path.is_symlink() or not path.is_file():
        why = attempt.not_kept.get(SOLUTION)
        problem = f"could not be read: {why}" if why else "was not written"
        check = AnswerCheck("no_answer", f"{SOLUTION} {problem}.")
    elif path.stat().st_size > _LARGEST_SOLUTION:
        check = AnswerCheck("no_answer", f"{SOLUTION} is over {_LARGEST_SOLUTION >> 20} MB.")
    else:
        submitted = path.read_text(encoding="utf-8", errors="replace")
        write_atomically(attempt.folder / "grade" / SOLUTION, submitted)
        check = check_against(puzzle.meta, submitted)
    return grade_of(puzzle, check, submitted, attempt)


def grade_of(puzzle: Puzzle, check: AnswerCheck, submitted: str, attempt: Attempt) -> Grade:
    diagnosis = diagnose(puzzle, check, submitted, attempt.steps, attempt.ended)
    return Grade(
        correct=check.correct,
        score=float(check.correct),
        status=check.status,
        feedback=check.reason,
        answer=check.answer and check.answer[:1000],
        expected=puzzle.meta.answer,
        failure=diagnosis.failure,
        credit=diagnosis.credit,
        milestones=diagnosis.milestones,
    )


def check_against(meta: Meta, submitted: str) -> AnswerCheck:
    checks = [
        check_answer(key, submitted, decimals=meta.decimals, significant=meta.significant)
        for key in (meta.answer, *meta.accept)
    ]
    return next((check for check in checks if check.correct), checks[0])
