"""Every dollar of a job, written down as it is spent, and the cap over them."""

import os
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

from puzzletune.core.errors import CostCapReached
from puzzletune.core.files import append_line, read_lines
from puzzletune.core.model import Prices, Spend
from puzzletune.core.text import dollars

LEDGER = "ledger.jsonl"
_RESERVE = ".reserve"
_RESERVE_PER_CALL = 64 << 10


def cost_of(input_tokens: int, output_tokens: int, prices: Prices) -> float:
    return (input_tokens * prices.input + output_tokens * prices.output) / 1e6


class Ledger:
    def __init__(self, folder: Path, cap: float | None = None) -> None:
        self.cap = cap
        self.total = Spend()
        self.by_role: defaultdict[str, Spend] = defaultdict(Spend)
        self.models: set[str] = set()
        """Those that have ever answered in this folder."""
        self._unpriced: dict[str, list[dict[str, Any]]] = {}
        self._path, self._reserve = folder / LEDGER, folder / _RESERVE
        self._write_error: OSError | None = None
        self._lock = threading.Lock()
        for entry in read_lines(self._path):
            self._count(entry)

    def charge(
        self, role: str, model: str, cost_usd: float | None, tokens: tuple[int, int] = (0, 0)
    ) -> None:
        self._enter({"role": role, "model": model, "cost_usd": cost_usd, "tokens": tokens})

    def lacks_prices(self, model: str) -> bool:
        """Whether calls of this model are known by their tokens only."""
        return model in self._unpriced

    def price(self, model: str, prices: Prices) -> None:
        """Prices that are given later apply to the calls whose cost was unknown."""
        if self.lacks_prices(model):
            self._enter({"model": model, "prices": prices.model_dump()})

    def check(self) -> None:
        """Called before each model call, so that only the calls in flight can pass the cap."""
        if self._write_error:
            raise self._write_error
        if self.cap is not None and self.total.known_usd >= self.cap - 1e-9:
            raise CostCapReached(
                f"The cost cap of {dollars(self.cap)} is reached "
                f"({dollars(self.total.known_usd)} spent). Raise --max-cost to go on."
            )

    def reserve_room(self, calls: int) -> None:
        """Should the disk fill up, the calls in flight get this room for their replies."""
        self.release_room()
        with self._reserve.open("xb") as file:
            file.write(os.urandom(calls * _RESERVE_PER_CALL))  # Zeros might be compressed away.

    def release_room(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def store_paid(self, path: Path, entry: dict[str, Any]) -> None:
        """Append what was paid for. If that takes the reserve, no further call is made."""
        try:
            append_line(path, entry)
        except OSError as error:
            self._write_error = error
            self.release_room()
            append_line(path, entry)

    def _enter(self, entry: dict[str, Any]) -> None:
        with self._lock:
            self._count(entry)
            self.store_paid(self._path, entry)

    def _count(self, entry: dict[str, Any]) -> None:
        model = entry["model"]
        if "prices" in entry:
            for call in self._unpriced.pop(model, []):
                read, written = call["tokens"]
                for spend in (self.total, self.by_role[call["role"]]):
                    spend.known_usd += cost_of(read, written, Prices(**entry["prices"]))
                    spend.unpriced_calls -= 1
            return
        self.models.add(model)
        self.total.add(entry["cost_usd"])
        self.by_role[entry["role"]].add(entry["cost_usd"])
        if entry["cost_usd"] is None and any(entry.get("tokens", ())):
            self._unpriced.setdefault(model, []).append(entry)
