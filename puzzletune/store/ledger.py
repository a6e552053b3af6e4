"""Every dollar of a job, written down as it is spent, and the cap over them."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from puzzletune.core.model import Prices, Spend
from puzzletune.errors import CostCapReached
from puzzletune.files.disk import append_line, read_lines
from puzzletune.store.call_notes import CallNotes
from puzzletune.text.wording import dollars

LEDGER = "ledger.jsonl"
_RESERVE = ".reserve"
_RESERVE_PER_CALL = 64 << 10


@dataclass
class _ModelCalls:
    """The calls of one model."""

    calls: int = 0
    dollars: float = 0.0
    tokens: int = 0
    dearest: float | None = None
    unpriced: list[dict[str, Any]] = field(default_factory=list)


class Ledger:
    def __init__(self, folder: Path, cap: float | None = None) -> None:
        self.cap = cap
        self.total = Spend()
        self.by_role: defaultdict[str, Spend] = defaultdict(Spend)
        self.models: set[str] = set()
        """The models that have ever answered in this folder."""
        self.unseen: dict[str, str] = {}
        """The agents and graders that may have spent outside a session, and what each did."""
        self._histories: defaultdict[str, _ModelCalls] = defaultdict(_ModelCalls)
        self._held: list[float] = []
        self._path, self._reserve = folder / LEDGER, folder / _RESERVE
        self._notes = CallNotes(folder)
        self._write_error: OSError | None = None
        self._lock = threading.Lock()
        for entry in read_lines(self._path):
            self._count(entry)

    def charge(
        self,
        role: str,
        model: str,
        cost_usd: float | None,
        tokens: tuple[int, int] = (0, 0),
        cache_tokens: Sequence[int] = (),
        *,
        estimated: bool = False,
    ) -> None:
        entry = {"role": role, "model": model, "cost_usd": cost_usd, "tokens": tokens}
        cache = {"cache_tokens": cache_tokens} if any(cache_tokens) else {}
        self._enter(entry | cache | ({"estimated": True} if estimated else {}))

    def charge_unseen(self, role: str, spender: str, sign: str) -> None:
        """Books a cost that nobody saw, which makes the total unknown."""
        self._enter({"role": role, "model": spender, "cost_usd": None, "unseen": sign})

    @contextmanager
    def spending(self, calls: int) -> Iterator[None]:
        """Opens the ledger for the life of a job that makes so many calls at once.

        Should the disk fill up, the calls in flight get the room of a reserve for their replies.
        """
        with suppress(OSError):  # The next write then fails, before anything is spent.
            self._charge_lost_calls()
            self._release_room()
            with self._reserve.open("xb") as file:
                file.write(os.urandom(calls * _RESERVE_PER_CALL))  # Zeros might be compressed away.
        try:
            with self._notes.kept():
                yield
        finally:
            with suppress(OSError):
                self._release_room()

    def in_flight(self, role: str, model: str, input_tokens: int) -> AbstractContextManager[None]:
        """Keeps a note of a call until it is booked, in case the process ends before that."""
        return self._notes.noted({"role": role, "model": model, "tokens": (input_tokens, 0)})

    def sync(self, journal: Path) -> None:
        """Makes the ledger and a journal outlast a power cut."""
        for path in (self._path, journal):
            with suppress(OSError), path.open("r+b") as file:
                os.fsync(file.fileno())

    def at_mean_price(self, model: str, tokens: int) -> float | None:
        """What so many tokens cost in the model's calls so far; None before a priced one."""
        history = self._histories[model]
        return tokens * history.dollars / history.tokens if history.tokens else None

    def lacks_prices(self, model: str) -> bool:
        """Whether the provider has reported tokens of this model whose cost is unknown."""
        return any(not call.get("estimated") for call in self._histories[model].unpriced)

    def price(self, model: str, prices: Prices) -> None:
        """Applies prices that are given later to the calls whose cost was unknown."""
        if self._histories[model].unpriced:
            self._enter({"model": model, "prices": prices.model_dump(exclude_none=True)})

    def check(self) -> None:
        """Raises at the cap. It precedes each call, so only the calls in flight can pass that."""
        if self._write_error:
            raise self._write_error
        spent, held = self.total.known_usd, sum(self._held)
        if self.cap is not None and spent + held >= self.cap - 1e-9:
            overdue = f", and about {dollars(held)} in calls that are overdue" if held else ""
            raise CostCapReached(
                f"The cost cap of {dollars(self.cap)} is reached "
                f"({dollars(spent)} spent{overdue}). Raise --max-cost to go on."
            )

    def hold(self, model: str, *, if_affordable: bool) -> Callable[[], None] | None:
        """Count an unanswered call as the model's dearest so far, until the result is called.

        With `if_affordable`, return None unless the cap is known to leave room beside it.
        """
        with self._lock:
            dearest = self._histories[model].dearest
            amount = dearest or 0.0
            if if_affordable and self.cap is not None:
                left = self.cap - self.total.known_usd - sum(self._held)
                if dearest is None or amount >= left - 1e-9:
                    return None
            self._held.append(amount)
        return lambda: self._held.remove(amount)

    def store_paid(self, path: Path, entry: dict[str, Any]) -> None:
        """Append what was paid for. If that takes the reserve, no further call is made."""
        try:
            append_line(path, entry)
        except OSError as error:
            self._write_error = error
            self._release_room()
            append_line(path, entry)

    def _release_room(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def _charge_lost_calls(self) -> None:
        """Books each call that an earlier process left in flight, at its model's mean cost."""
        for call in self._notes.take_lost():
            history = self._histories[call["model"]]
            cost = history.dollars / history.calls if history.calls else None
            self._enter(call | {"cost_usd": cost, "estimated": True, "lost": True})

    def _enter(self, entry: dict[str, Any]) -> None:
        with self._lock:
            self._count(entry)
            self.store_paid(self._path, entry)

    def _count(self, entry: dict[str, Any]) -> None:
        model = entry["model"]
        history = self._histories[model]
        if "prices" in entry:
            prices = Prices(**entry["prices"])
            for call in history.unpriced.copy():
                read, written = call["tokens"]
                self._settle(call, prices.cost_of(read, written, call.get("cache_tokens", ())))
            return
        cost, tokens = entry["cost_usd"], sum(entry.get("tokens", ()))
        if "unseen" in entry:
            self.unseen[model] = entry["unseen"]
        elif not entry.get("lost"):
            self.models.add(model)
        self.total.add(cost)
        self.by_role[entry["role"]].add(cost)
        if cost is None and tokens:
            history.unpriced.append(entry)
        elif cost is not None:
            history.dearest = max(history.dearest or 0.0, cost)
            if tokens and not entry.get("estimated"):
                history.calls += 1
                history.dollars, history.tokens = history.dollars + cost, history.tokens + tokens
                for call in [call for call in history.unpriced if call.get("estimated")]:
                    self._settle(call, sum(call["tokens"]) * cost / tokens)

    def _settle(self, call: dict[str, Any], cost_usd: float) -> None:
        """Give a cost to a call that had none."""
        self._histories[call["model"]].unpriced.remove(call)
        for spend in (self.total, self.by_role[call["role"]]):
            spend.known_usd += cost_usd
            spend.unpriced_calls -= 1
