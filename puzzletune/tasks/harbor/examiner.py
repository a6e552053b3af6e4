"""Tries a task with its own solution, or with none, to learn whether its verifier works."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from puzzletune.core.records import Grade
from puzzletune.core.task import OpenSandbox
from puzzletune.errors import InputError, RolloutFault
from puzzletune.tasks.harbor.containers import Container
from puzzletune.tasks.harbor.rewards import VerifierFault
from puzzletune.tasks.harbor.steps import HarborStep, total, watched_programs
from puzzletune.tasks.harbor.symptoms import DOWNLOAD_FAILED, MISSING, NO_ROUTE, lacks_network
from puzzletune.tasks.harbor.usability import Usability
from puzzletune.tasks.harbor.verifier import Verifier

_SHOWN = 600
_GRADING_NETWORK = (
    "Its verifier needs a network. Pass --grading-network, which keeps the agent offline."
)
_AGENT_NETWORK = "Its solution needs a network, so an agent may too. Pass --allow-network."
_PAUSED = "If it needs its background processes, set `pause_background: false`."


@dataclass
class Examination:
    """The result of running the verifier on the task's own solution, or on no work at all."""

    score: float | None = None
    """None if a verifier gave no score."""
    output: str = ""
    grades: list[Grade] = field(default_factory=list)
    """The grade of each step that was reached."""
    advice: str = ""
    """What was seen to be lacking, and the remedy."""

    def problem(self, what: str) -> str:
        return f"{what} {self.advice}".strip() + f"\n{self.output[-_SHOWN:]}".rstrip()


@dataclass(frozen=True)
class Examiner:
    container: Container
    steps: Sequence[HarborStep]
    open_sandbox: OpenSandbox
    grading_network: bool

    @property
    def has_solution(self) -> bool:
        return all(step.solution for step in self.steps)

    def usability(self) -> Usability:
        """Whether right work can be told from wrong. Raises SandboxFault."""
        if not self.has_solution:
            return self._without_solution()
        solved = self.run(solved=True)
        if solved.score == 1:
            return Usability()
        if solved.score is None:
            return Usability(problem=solved.problem("Its own solution gets no score."))
        said = f"Its own solution scores {solved.score:g}, not 1."
        if any(grade.details.get("averaged") and not grade.correct for grade in solved.grades):
            return Usability(problem=solved.problem(f"{said} {_choose_reward(solved.grades)}"))
        is_graded = not solved.advice and all(grade.score for grade in solved.grades)
        if is_graded and (self.run(solved=False).score or 0) < solved.score:
            return Usability(caution=f"{said} Only 1 counts as a pass.")
        return Usability(problem=solved.problem(said))

    def strictness_problem(self) -> str:
        """What is wrong if doing nothing does not score 0; else empty."""
        idle = self.run(solved=False)
        if idle.score is None:
            return idle.problem("Doing nothing gets no score.")
        if idle.score:
            return f"Doing nothing scores {idle.score:g}, not 0. Make its tests stricter."
        return ""

    def run(self, *, solved: bool) -> Examination:
        examination, trouble = Examination(), ""
        with self.open_sandbox(**self.container.spec(self.steps[0].agent_network)) as sandbox:
            box = self.container.set_up(sandbox, watched_programs(self.steps))
            for step in self.steps:
                if problem := step.begin(box):
                    examination.grades.append(Grade.of(0, problem))
                    break
                tries = box.unrouted_packets()
                trouble += step.solve(box) if solved else ""
                cut_off = box.unrouted_packets() > tries or lacks_network(trouble)
                verifier = step.verifier(self.grading_network)
                try:
                    grade = verifier.grade(box, self.open_sandbox, None)
                except VerifierFault as fault:
                    examination.output = f"{fault}{trouble}"
                    examination.advice = _advice(step, verifier, fault.symptoms, cut_off=cut_off)
                    return examination
                examination.grades.append(grade)
                if not (grade.correct or examination.advice):
                    examination.advice = _advice(step, verifier, grade.details, cut_off=cut_off)
                if not step.lets_go_on(grade):
                    break
        whole = total(self.steps, examination.grades)
        examination.score, examination.output = whole.score, whole.feedback + trouble
        return examination

    def solution_passes(self) -> bool:
        """Whether the verifier works at this moment."""
        try:
            examination = self.run(solved=True)
        except (RolloutFault, InputError):  # Only the solution may want a variable of the host.
            return False
        return examination.score == 1 or bool(examination.score and not examination.advice)

    def _without_solution(self) -> Usability:
        """Examines a task with no solution, whose verifier must run on no work and fail it."""
        idle = self.run(solved=False)
        if idle.score is None or idle.advice:
            return Usability(
                problem=idle.problem("It has no solution, and its verifier does not work.")
            )
        if any(grade.details.get("averaged") for grade in idle.grades):
            return Usability(problem=_choose_reward(idle.grades))
        if idle.score == 1:
            return Usability(problem="Doing nothing scores 1. Make its tests stricter.")
        return Usability(caution="It has no solution/solve.sh to show that it can be passed.")


def _choose_reward(grades: Sequence[Grade]) -> str:
    names = dict.fromkeys(name for grade in grades for name in grade.details.get("rewards", ()))
    return f"It has several rewards ({', '.join(names):.200}). Name the score with --reward."


def _advice(step: HarborStep, verifier: Verifier, seen: dict[str, object], *, cut_off: bool) -> str:
    """The narrowest remedy for what was `seen`: a network for the verifier may be enough."""
    may_have_network = step.config.verifier_network != "no-network"
    if (seen.get(NO_ROUTE) or seen.get(DOWNLOAD_FAILED)) and may_have_network:
        return (
            "Its verifier failed to download something." if verifier.network else _GRADING_NETWORK
        )
    if cut_off and not step.agent_network and step.config.agent_network != "no-network":
        return _AGENT_NETWORK
    if missing := seen.get(MISSING):
        return f"Its verifier lacks `{missing}`. Install that in the image."
    return _PAUSED if seen.get("paused_processes") else ""
