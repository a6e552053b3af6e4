"""Lets a stopped rollout go on from its last step, whatever its commands print.

The agent starts again from its first step. Its model calls are answered from the journal and its
sandbox calls from the record here, so it makes the same requests as before and pays for none. At
its first new sandbox call, the real sandbox is brought to the state that it had.
"""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from puzzletune.core.sandbox import OUTPUT_BYTES, CommandResult, Sandbox
from puzzletune.errors import SandboxFault
from puzzletune.files.disk import read_entries
from puzzletune.models.client import MeteredSession
from puzzletune.runner.snapshot import restore_snapshot, stored_snapshot, take_snapshot
from puzzletune.store.batch import Slot
from puzzletune.store.checkpoint import COMMANDS, JOURNAL, SandboxCall, Usage
from puzzletune.store.rollout import Resume
from puzzletune.text.digest import digest
from puzzletune.text.secrets import without_values

_ALL_WORK = "the workspace, and the replies from the first request that differs"
_PROCESSES_ENDED = "The sandbox was restarted before this command, so background processes ended."
_IN_A_TURN = "+turn"
"""Ends the key of a snapshot that was taken during the turn that follows that key's call."""

Action = Callable[[], dict[str, Any]]
"""Does a call in the real sandbox, and gives the fields of its SandboxCall."""


class ResumedSandbox(Sandbox):
    """The sandbox as an agent has it. This class is for agents that start afresh each time."""

    def __init__(self, real: Sandbox, slot: Slot, setup: str, session: MeteredSession) -> None:
        """`setup` names the arm and the task, so that no record of others is used."""
        super().__init__(real.spec)
        self._real, self._folder, self._key, self._session = real, slot.folder, setup, session
        self._was_begun = (slot.folder / JOURNAL).exists()

    def begin(self) -> None:
        if self._was_begun:
            self._note("start", _ALL_WORK)

    def catch_up(self) -> Sandbox:
        """The real sandbox, in the state that the agent believes it to have."""
        return self._real

    def save(self) -> None:
        """Keeps what a later try can go on from. It is called at an orderly stop."""

    def put(self, files: Mapping[str, bytes]) -> None:
        self._real.put(files)

    def get(self, path: str, limit: int) -> bytes:
        return without_values(self._real.get(path, limit), self.spec.secrets)

    def run(self, command: str, timeout: float, limit: int = OUTPUT_BYTES) -> CommandResult:
        return self._real.run(command, timeout, limit)

    def collect(self, target: Path, first: Sequence[str] = ()) -> dict[str, str]:
        return self.catch_up().collect(target, first)

    def _take_snapshot(self) -> None:
        take_snapshot(self._real, self._folder, self._key, self._session.usage)

    def _note(self, source: str, *lost: str) -> None:
        resume = Resume(
            after_replies=self._session.spend.calls, source=source, may_have_lost=", ".join(lost)
        )
        self._store(resume.model_dump())

    def _store(self, entry: dict[str, Any]) -> None:
        self._session.models.ledger.store_paid(self._folder / COMMANDS, entry)


class ContinuedSandbox(ResumedSandbox):
    """The sandbox of a program that keeps its conversation there, and can go on from it."""

    _busy = False

    def begin(self) -> None:
        snapshot = stored_snapshot(self._folder)
        if not snapshot or snapshot.after != self._key:
            super().begin()
            return
        restore_snapshot(self._real, self._folder)
        self._session.go_on_from(snapshot.usage)
        lost = ["background processes", "the step that was under way"]
        if self.spec.task_image:
            lost.append(f"changes outside {self.spec.workdir} and /tmp")
        self._note("snapshot", *lost)

    def run(self, command: str, timeout: float, limit: int = OUTPUT_BYTES) -> CommandResult:
        self._busy = True
        result = super().run(command, timeout, limit)
        self._busy = False
        return result

    def save(self) -> None:
        if self._session.spend.calls and not self._busy:
            self._take_snapshot()


class ReplayedSandbox(ResumedSandbox):
    """Records what each call gives, and answers from the record for as long as the calls match."""

    def __init__(self, real: Sandbox, slot: Slot, setup: str, session: MeteredSession) -> None:
        super().__init__(real, slot, setup, session)
        # A snapshot holds neither a writable image's other files nor the processes that are graded.
        self._run_again = bool(real.spec.image) or slot.task.verification == "live_sandbox"
        self._record = {
            call.key: call for call in read_entries(slot.folder / COMMANDS, SandboxCall)
        }
        self._replayed: list[tuple[SandboxCall, Action]] = []
        self._caught_up = self._busy = self._unsaved = False
        self._news = ""
        self._stopped_turn: Usage | None = None

    def begin(self) -> None:
        """Nothing is restored yet, since the job may stop again before the sandbox is needed."""

    def put(self, files: Mapping[str, bytes]) -> None:
        kept = dict(files)

        def action() -> dict[str, Any]:
            self._real.put(kept)
            return {}

        self._call({"put": {path: digest(content) for path, content in kept.items()}}, action)

    def get(self, path: str, limit: int) -> bytes:
        read = super().get

        def action() -> dict[str, Any]:
            return {"content": base64.b64encode(read(path, limit)).decode()}

        return base64.b64decode(self._call({"get": path, "limit": limit}, action).content)

    def run(self, command: str, timeout: float, limit: int = OUTPUT_BYTES) -> CommandResult:
        def action() -> dict[str, Any]:
            result = self._real.run(command, timeout, limit)
            news, self._news = self._news, ""
            return {"result": replace(result, note=f"{news} {result.note}".strip())}

        result = self._call({"run": command, "limit": limit}, action).result
        assert result
        return result

    def turn(self, work: Callable[[Sandbox, MeteredSession], str], *, continues: bool) -> str:
        """Lets a program work in the real sandbox, with a session of its own, as one call.

        Its commands cannot be recorded, so the files are saved after it. If it `continues`, they
        are saved at a stop too, and `work` then gets them back with the calls made so far.
        """
        self._call({"turn": "begin"}, dict)  # So that a snapshot in the turn has a call to follow.
        session, stopped_at = self._session, self._key + _IN_A_TURN
        began, counted = session.seconds, False

        def action() -> dict[str, Any]:
            part, snapshot = session.part(), stored_snapshot(self._folder)
            part.advance_clock(began - part.seconds)
            if snapshot and snapshot.after == stopped_at:
                part.go_on_from(snapshot.usage)
            try:
                return {"content": work(self._real, part), "usage": part.usage}
            except BaseException as error:
                if (
                    continues
                    and part.spend.calls
                    and not counted
                    and not isinstance(error, SandboxFault)
                ):
                    self._stopped_turn = part.usage
                raise
            finally:
                if not counted:
                    session.join(part.usage, part)

        call = self._call({"turn": "work"}, action)
        counted = True
        if self._caught_up:
            clock = session.seconds
            self.save()
            session.advance_clock(clock - session.seconds)  # Not the agent's time.
        elif call.usage:
            session.join(call.usage)
        return call.content

    def aside(self, name: str, work: Callable[[Sandbox], str], *, repeated: bool) -> str:
        """The task's own work between the agent's, as one call that takes none of its time.

        If it is `repeated`, it is done again when the sandbox is rebuilt.
        """
        session = self._session

        def action() -> dict[str, Any]:
            if not (self._caught_up or repeated):
                return {}
            began = session.seconds
            try:
                return {"content": work(self._real)}
            finally:
                session.advance_clock(began - session.seconds)

        return self._call({"aside": name}, action).content

    def save(self) -> None:
        if self._stopped_turn:
            take_snapshot(self._real, self._folder, self._key + _IN_A_TURN, self._stopped_turn)
        elif self._unsaved and not self._busy:
            self._take_snapshot()

    def catch_up(self) -> Sandbox:
        if not self._caught_up:
            clock = self._session.seconds
            if self._replayed:
                self._rebuild()
            elif self._session.journal.has_unused:
                self._note("start", _ALL_WORK)
            elif self._was_begun:
                self._note("start")
            self._session.advance_clock(clock - self._session.seconds)  # Not the agent's time.
            self._caught_up = True
        return self._real

    def _call(self, request: dict[str, Any], action: Action) -> SandboxCall:
        session, key = self._session, digest({"after": self._key, **request})
        call = None if self._caught_up else self._record.get(key)
        if call and ("run" in request) == bool(call.result):
            self._replayed.append((call, action))
            # Replies that came side by side are replayed one by one, which would add up their time.
            session.advance_clock(min(call.seconds, call.clock - session.seconds))
        else:
            session.models.stop.check()
            self.catch_up()
            session.models.stop.check()
            began, self._busy = session.seconds, True
            fields = action()
            now = session.seconds
            call = SandboxCall(key=key, seconds=now - began, clock=now, **fields)
            self._store(call.model_dump(exclude_defaults=True))
            self._busy, self._unsaved = False, True
        self._key = key
        return call

    def _rebuild(self) -> None:
        """Restores the snapshot, if there is one, and runs the commands after it again."""
        snapshot, keys = stored_snapshot(self._folder), [call.key for call, _ in self._replayed]
        after = snapshot.after.removesuffix(_IN_A_TURN) if snapshot else ""
        if after not in keys:
            snapshot = None
        covered = keys.index(after) + 1 if snapshot else 0
        lost = ["the step that was under way"] if snapshot and snapshot.after != after else []
        if snapshot:
            if self._run_again:
                # A turn is not repeated, since its model calls might be paid for again.
                commands = [entry for entry in self._replayed[:covered] if not entry[0].usage]
                self._repeat(commands)
                outside = f"outside {self.spec.workdir} and /tmp"
                if len(commands) < covered:
                    lost.append(f"what command-line agents did {outside}")
                lost.append(f"what commands {outside} do differently each time")
            restore_snapshot(self._real, self._folder)
        if rest := self._replayed[covered:]:
            changed = self._repeat(rest)
            lost.append(
                f"what {len(rest)} repeated commands do differently each time "
                f"({changed} gave another result)"
            )
        if snapshot and snapshot.processes and not self._run_again:
            lost.append(f"{snapshot.processes} background processes")
            self._news = _PROCESSES_ENDED
        self._note("commands" if rest else "snapshot", *lost)
        self._replayed, self._unsaved = [], bool(rest)

    def _repeat(self, calls: Sequence[tuple[SandboxCall, Action]]) -> int:
        """How many of the commands gave another result than before."""
        changed = 0
        for call, action in calls:
            self._session.models.stop.check()
            changed += action().get("result") != call.result
        return changed
