"""How many more rollouts a search may start."""

import bisect
from collections.abc import Callable, Sequence

from puzzletune.core.records import Stored
from puzzletune.errors import never_a_score


class BudgetSpent(BaseException):
    """Ends GEPA's loop from inside an evaluation, where it would swallow an Exception."""


class Stage(Stored):
    """The budget of one command. Raising a budget adds a stage.

    A resumed search replays its stages in order, so it decides as it did and pays nothing again.
    """

    max_rollouts: int
    max_cost: float | None
    out_of_money_at: int | None = None
    """The number of rollouts at which the rest of the money was kept for the final test."""
    funded: tuple[int, int] = (0, 0)
    """The last check of the cost cap that passed, as the rollouts used and the count of checks at
    that number. A replay skips the checks up to there, since the ledger has grown meanwhile."""


class Budget:
    def __init__(
        self,
        stages: Sequence[Stage],
        affordable: Callable[[int], bool] = lambda used: True,
        save: Callable[[Sequence[Stage]], None] = lambda stages: None,
    ) -> None:
        """`affordable` says whether money allows one more rollout after so many."""
        self.used = self._asked = 0
        self._stages, self._index = list(stages), 0
        self._affordable, self._save = affordable, save

    @property
    def stage(self) -> Stage:
        return self._stages[self._index]

    @property
    def stage_count(self) -> int:
        return len(self._stages)

    @property
    def limits(self) -> tuple[int, float | None]:
        """The rollouts and the cost cap of the latest command."""
        return self._stages[-1].max_rollouts, self._stages[-1].max_cost

    @property
    def left(self) -> int:
        stage = self.stage
        if self.used >= stage.max_rollouts:
            return 0
        self._asked += 1
        return stage.max_rollouts - self.used if self._has_money() else 0

    def _has_money(self) -> bool:
        """Whether the cap allows a rollout. The answer is stored, as the ledger will grow."""
        stage, now = self.stage, (self.used, self._asked)
        if now <= stage.funded:
            return True
        if stage.out_of_money_at is not None:
            return self.used < stage.out_of_money_at
        if self._index < len(self._stages) - 1:
            return True
        enough = self._affordable(self.used)
        if stage.max_cost is not None or not enough:
            answer = {"funded": now} if enough else {"out_of_money_at": self.used}
            self._stages[-1] = stage.model_copy(update=answer)
            with never_a_score():
                self._save(self._stages)
        return enough

    def next_stage(self) -> bool:
        if self._index == len(self._stages) - 1:
            return False
        self._index += 1
        return True

    def spend(self) -> None:
        while not self.left:
            if not self.next_stage():
                raise BudgetSpent
        self.used, self._asked = self.used + 1, 0

    def room(self) -> int:
        """How many more rollouts the last budget allows a search that stores its decisions."""
        self._index = len(self._stages) - 1
        wanted = range(
            self.used, 0 if self.stage.out_of_money_at is not None else self.stage.max_rollouts
        )
        return bisect.bisect(wanted, False, key=lambda started: not self._affordable(started))

    def check(self) -> None:
        """Raises if the cost cap leaves room for no search, at the price of rollouts so far."""
        self._affordable(self.used)

    def commit(self, rollouts: int) -> None:
        """Counts rollouts that this command or an earlier one decided on, within `room`."""
        self.used += rollouts

    def close(self) -> str:
        """Says why there is no room, and notes it if a higher cost cap would give more."""
        if self.used < self.stage.max_rollouts:
            self._stages[-1] = self.stage.model_copy(update={"out_of_money_at": self.used})
            self._save(self._stages)
        return self.why_spent

    @property
    def why_spent(self) -> str:
        if self.stage.out_of_money_at is not None:
            return "The rest of --max-cost was kept for the final test."
        return f"The budget of {self.stage.max_rollouts} rollouts is used up."
