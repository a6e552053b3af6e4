"""Every dollar of a job, written down as it is spent, and the cap over them."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from run_eval.console import dollars
from run_eval.errors import CostCapReached
from run_eval.files import append_line, read_lines

LEDGER = "ledger.jsonl"


@dataclass
class Spend:
    calls: int = 0
    known_usd: float = 0.0
    unpriced_calls: int = 0

    @property
    def cost_usd(self) -> float | None:
        """None when any call's cost is unknown: a partial sum would pass for the total."""
        return None if self.unpriced_calls else round(self.known_usd, 10)

    def add(self, cost_usd: float | None) -> None:
        self.calls += 1
        self.known_usd += cost_usd or 0.0
        self.unpriced_calls += cost_usd is None


class Ledger:
    def __init__(self, folder: Path, cap: float | None = None) -> None:
        self.cap = cap
        self.total = Spend()
        self.by_role: defaultdict[str, Spend] = defaultdict(Spend)
        self._path = folder / LEDGER
        self._lock = threading.Lock()
        for entry in read_lines(self._path):
            self._count(entry["role"], entry["cost_usd"])

    def charge(self, role: str, model: str, cost_usd: float | None) -> None:
        with self._lock:
            self._count(role, cost_usd)
            append_line(self._path, {"role": role, "model": model, "cost_usd": cost_usd})

    def check(self) -> None:
        """Called before each model call, so that only the calls in flight can pass the cap."""
        if self.cap is not None and self.total.known_usd >= self.cap - 1e-9:
            raise CostCapReached(
                f"The cost cap of {dollars(self.cap)} is reached "
                f"({dollars(self.total.known_usd)} spent). Raise --max-cost to go on."
            )

    def _count(self, role: str, cost_usd: float | None) -> None:
        self.total.add(cost_usd)
        self.by_role[role].add(cost_usd)
