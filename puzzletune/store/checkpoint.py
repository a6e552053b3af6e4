"""What a rollout's folder holds so that work which was stopped can go on."""

from typing import Literal

from puzzletune.core.model import Spend
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.core.sandbox import CommandResult

JOURNAL = "calls.jsonl"
COMMANDS = "commands.jsonl"
"""A SandboxCall for each step, and a Resume for each time that the rollout went on."""
SNAPSHOT = "snapshot.json"
ARCHIVE = "snapshot.tar.gz"
CHECKPOINT = (JOURNAL, COMMANDS, SNAPSHOT, ARCHIVE)
"""The files that let a rollout go on. They are removed once it has a score."""


class Usage(Stored):
    seconds: float
    spend: Spend
    input_tokens: int
    output_tokens: int


class SandboxCall(Stored):
    """What one `run`, `get`, `put` or `turn` of an agent gave."""

    key: str
    """A hash of this call and all before it."""
    seconds: float
    clock: float
    """The rollout's clock when the call ended."""
    result: CommandResult | None = None
    content: str = ""
    """What `get` gave, in Base64, or what `turn` gave."""
    usage: Usage | None = None
    """The model calls of a `turn`."""


class Snapshot(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    after: str
    """The key of the last call before it."""
    archive: str
    """The archive's digest."""
    processes: int
    """How many were running in the background."""
    usage: Usage
