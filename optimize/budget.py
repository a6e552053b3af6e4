"""How many more rollouts a search may start."""

from collections.abc import Callable, Sequence

from run_eval.errors import never_a_score
from run_eval.records import Stored


class BudgetSpent(BaseException):
    """Ends GEPA's loop from inside an evaluation, where it would swallow an Exception."""


class Stage(Stored):
    """The budget of one command. Raising a budget adds a stage.

    A resumed search replays its stages in order, so it decides as it did and pays nothing again.
    """

    max_rollouts: int
    max_cost: float | None
    parallel: int
    out_of_money_at: int | None = None
    """The number of rollouts at which the rest of the money was kept for the final test."""


class Budget:
    def __init__(
        self,
        stages: Sequence[Stage],
        affordable: Callable[[int], bool] = lambda used: True,
        save: Callable[[Sequence[Stage]], None] = lambda stages: None,
    ) -> None:
        """`affordable` says whether money allows one more rollout after so many."""
        self.used = 0
        self._stages, self._index = list(stages), 0
        self._affordable, self._save = affordable, save

    @property
    def stage(self) -> Stage:
        return self._stages[self._index]

    @property
    def left(self) -> int:
        stage = self.stage
        if self.used >= stage.max_rollouts:
            return 0
        is_last = self._index == len(self._stages) - 1
        if is_last and stage.out_of_money_at is None and not self._affordable(self.used):
            stage = self._stages[-1] = stage.model_copy(update={"out_of_money_at": self.used})
            with never_a_score():
                self._save(self._stages)
        if stage.out_of_money_at is not None and self.used >= stage.out_of_money_at:
            return 0
        return stage.max_rollouts - self.used

    def next_stage(self) -> bool:
        if self._index == len(self._stages) - 1:
            return False
        self._index += 1
        return True

    def spend(self) -> None:
        while not self.left:
            if not self.next_stage():
                raise BudgetSpent
        self.used += 1

    @property
    def why_spent(self) -> str:
        if self.stage.out_of_money_at is not None:
            return "The rest of --max-cost was kept for the final test."
        return f"The budget of {self.stage.max_rollouts} rollouts is used up."
