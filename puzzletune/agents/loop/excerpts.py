"""What reviewers are shown of the work: what it really changed and printed, cut to size."""

import difflib
import hashlib
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from puzzletune.core.records import Step
from puzzletune.core.sandbox import Sandbox
from puzzletune.text.wording import shorten

_PROBE_SECONDS = 60
_PROBE_BYTES = 3 << 20
_LAST_STEPS = 3
_SMALLEST_SHARE = 200


def share(texts: Sequence[str], room: int) -> str:
    """Fits texts into the room. Long ones are cut first, so that none crowds out the others."""
    texts = [text.strip() for text in texts]
    left, each = room, room
    for done, size in enumerate(sorted(map(len, texts))):
        each = left // (len(texts) - done)
        if size > each:
            break
        left -= size
    return shorten("\n".join(shorten(text, max(each, _SMALLEST_SHARE)) for text in texts), 2 * room)


def last_steps(steps: Sequence[Step], room: int) -> str:
    """An executor's last words and commands, with what the commands printed."""
    parts = []
    for step in steps[-_LAST_STEPS:]:
        if step.command is None:
            parts.append(step.thought)
        else:
            words = re.sub(r"(?s)```.*```", "", step.thought)
            parts += [words, f"$ {step.command}", f"{step.output}(exit {step.returncode})"]
    return share([part for part in parts if part.strip()], room) or "It did nothing."


def workspace_changes(sandbox: Sandbox, seed: Mapping[str, bytes], room: int) -> str:
    """A diff against the seed, which stays on the host, where no executor can rewrite it."""
    hashes = json.dumps({path: hashlib.sha256(data).hexdigest() for path, data in seed.items()})
    # The source is part of a recorded command: after any edit, stopped rollouts may pay again.
    probe = Path(__file__).with_name("probe.py").read_text(encoding="utf-8")
    command = f"python3 -I -S -c {shlex.quote(probe)} <<< {shlex.quote(hashes)}"
    result = sandbox.run(command, _PROBE_SECONDS, _PROBE_BYTES)
    try:
        changes = json.loads(result.output)
    except ValueError:
        return "The workspace could not be read."
    diffs = [_describe(path, seed.get(path), now) for path, now in sorted(changes.items())]
    # A file's name may hold bytes that are no text, and a provider would refuse them.
    return share(diffs, room).encode(errors="replace").decode() or "No file was changed."


def _describe(path: str, before: bytes | None, now: str | int | None) -> str:
    if now is None:
        return f"{path}: deleted"
    title = f"{path}: {'new' if before is None else 'changed'}"
    if isinstance(now, int):
        return f"{title}, {now} bytes, not shown"
    if before is None:
        return f"{title}\n{now}"
    old = before.decode(errors="replace").splitlines()
    return "\n".join([title, *list(difflib.unified_diff(old, now.splitlines(), lineterm=""))[2:]])
