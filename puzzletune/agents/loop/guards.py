"""The rules on files that a loopfile may set: `protect`, `scope` and `no_weaker_tests`."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from puzzletune.agents.command.agent import AgentFault
from puzzletune.agents.loop.graph import NodeInstance
from puzzletune.agents.loop.loopfile import TEST_GLOBS, Loopfile, Node
from puzzletune.agents.loop.probe import IGNORED
from puzzletune.agents.loop.record import Verdict
from puzzletune.agents.loop.verdicts import EVIDENCE_CHARS
from puzzletune.core.sandbox import Sandbox
from puzzletune.text.wording import shorten

_SECONDS = 120
_BYTES = 8 << 20
_NOTHING = "(?!)"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class _Census(BaseModel):
    marks: dict[str, str]
    assertions: int
    skips: int


class Guards:
    """One rollout's guards. They compare with the workspace as it was before any work."""

    def __init__(self, loop: Loopfile, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._instances = {
            name: NodeInstance(f"({name})", f"@{name}", Node(role="tester"), "")
            for name in loop.guards
        }
        self._forbidden = {
            "protect": _pattern(loop.protect),
            "scope": f"(?!(?:{_pattern(loop.scope)})\\Z).*" if loop.scope else _NOTHING,
        }
        self._tests = _pattern(TEST_GLOBS) if loop.no_weaker_tests else _NOTHING
        if not (start := self._census()):
            raise AgentFault(
                f"The workspace cannot be listed for `{'`, `'.join(loop.guards)}`. That needs "
                f"python3 in the sandbox, and a list of at most {_BYTES >> 20} MB."
            )
        self._start = self._strongest = start

    def check(self) -> dict[NodeInstance, Verdict]:
        now = self._census()
        faults = {
            instance: self._fault(name, now) if now else "The workspace could not be listed."
            for name, instance in self._instances.items()
        }
        return {
            instance: Verdict(passed=not fault, evidence=shorten(fault, EVIDENCE_CHARS))
            for instance, fault in faults.items()
        }

    def _fault(self, name: str, now: _Census) -> str:
        if name == "no_weaker_tests":
            return self._weakening(now)
        if changes := _changes(self._start.marks, now.marks, self._forbidden[name]):
            which = "protected" if name == "protect" else "outside the scope of the work"
            return f"These files are {which}. Put them back as they were: {', '.join(changes)}."
        return ""

    def _weakening(self, now: _Census) -> str:
        best = self._strongest
        if now.assertions < best.assertions or now.skips > best.skips:
            return (
                f"The tests are weaker: assertions went from {best.assertions} to "
                f"{now.assertions}, and skips from {best.skips} to {now.skips}. Restore them."
            )
        self._strongest = now
        return ""

    def _census(self) -> _Census | None:
        if not self._instances:
            return _Census(marks={}, assertions=0, skips=0)
        watched = "|".join(self._forbidden.values())
        asked = json.dumps({"watched": watched, "tests": self._tests, "ignored": sorted(IGNORED)})
        # The source is part of a recorded command: after any edit, stopped rollouts may pay again.
        source = Path(__file__).with_name("census.py").read_text(encoding="utf-8")
        command = f"python3 -I -S -c {shlex.quote(source)} <<< {shlex.quote(asked)}"
        try:
            return _Census.model_validate_json(self._sandbox.run(command, _SECONDS, _BYTES).output)
        except ValidationError:
            return None


def _pattern(globs: Sequence[str]) -> str:
    """A regular expression for the globs. One that matches a folder matches all that is in it."""

    def translated(glob: str) -> str:
        parts = re.split(r"(\*\*/|\*\*|[*?])", glob.removeprefix("./").strip("/"))
        return "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts) + "(?:/.*)?"

    return "|".join(map(translated, globs)) or _NOTHING


def _changes(before: Mapping[str, str], now: Mapping[str, str], pattern: str) -> list[str]:
    return [
        f"{path} ({'added' if path not in before else 'changed' if path in now else 'deleted'})"
        for path in sorted(before.keys() | now.keys())
        if before.get(path) != now.get(path) and re.fullmatch(pattern, path, re.S)
    ]
