"""The replies that were paid for, kept so that work which is begun again gets them for nothing."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from puzzletune.core.files import read_lines
from puzzletune.core.model import Reply
from puzzletune.store.ledger import Ledger


class Journal:
    """A JSON-lines file of replies, each under the hash of its request."""

    def __init__(self, path: Path, ledger: Ledger) -> None:
        self.path, self._ledger = path, ledger
        self._unused: dict[str, list[dict[str, Any]]] = {}
        for entry in read_lines(path):
            self._unused.setdefault(entry["request"], []).append(entry)

    def take(self, request: str) -> tuple[Reply, float] | None:
        """The next stored reply to this request, and the seconds that it took."""
        if not self._unused.get(request):
            return None
        entry = self._unused[request].pop(0)
        return Reply(**entry["reply"]), entry["seconds"]

    def add(self, request: str, reply: Reply, seconds: float) -> None:
        entry = {"request": request, "seconds": seconds, "reply": asdict(reply)}
        self._ledger.store_paid(self.path, entry)
