"""A test's result on the tasks that no earlier search has used, apart from that on the others."""

from collections.abc import Collection, Sequence

from puzzletune.core.records import Stored
from puzzletune.report.data import ReportData
from puzzletune.stats.comparison import Comparison, compare_all


class FreshAndUsed(Stored):
    fresh: Comparison
    used: Comparison

    @property
    def notes(self) -> list[str]:
        return [
            f"On the fresh test tasks, which no earlier search used. {self.fresh.sentence}",
            f"On the test tasks that were used before. {self.used.sentence}",
        ]


def fresh_and_used(
    data: ReportData, arms: Sequence[str], mocks: Collection[str]
) -> FreshAndUsed | None:
    """The two comparisons; None unless two prompts were tested on tasks of both kinds."""
    rollouts = data.measured.for_statistics
    fresh = [rollout for rollout in rollouts if rollout.task in data.fresh_tasks]
    used = [rollout for rollout in rollouts if rollout.task not in data.fresh_tasks]
    if not (fresh and used and data.search and len(arms) > 1):
        return None
    own_tests = max(1, data.tests - data.search.earlier_tests)
    return FreshAndUsed(
        fresh=compare_all(fresh, arms, mocks, own_tests)[0],
        used=compare_all(used, arms, mocks, data.tests)[0],
    )
