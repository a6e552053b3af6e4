"""The replies that were paid for, kept so that work which is begun again gets them for nothing."""

from pathlib import Path

from pydantic import BaseModel

from puzzletune.core.model import Reply
from puzzletune.files.disk import WORTH_A_SYNC, read_entries
from puzzletune.store.ledger import Ledger


class _StoredReply(BaseModel):
    request: str
    seconds: float
    reply: Reply


class Journal:
    """A JSON-lines file of replies, each under the hash of its request."""

    def __init__(self, path: Path, ledger: Ledger) -> None:
        self.path, self._ledger = path, ledger
        self._unused: dict[str, list[tuple[Reply, float]]] = {}
        for entry in read_entries(path, _StoredReply):  # A damaged one is asked for again.
            self._unused.setdefault(entry.request, []).append((entry.reply, entry.seconds))

    @property
    def has_unused(self) -> bool:
        return any(self._unused.values())

    def take(self, request: str) -> tuple[Reply, float] | None:
        """The next stored reply to this request, and the seconds that it took."""
        replies = self._unused.get(request)
        return replies.pop(0) if replies else None

    def add(self, request: str, reply: Reply, seconds: float) -> None:
        entry = {"request": request, "seconds": seconds, "reply": vars(reply)}
        self._ledger.store_paid(self.path, entry)
        if seconds >= WORTH_A_SYNC:
            self._ledger.sync(self.path)
