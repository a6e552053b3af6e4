"""A prompt's example lines, which `--agent direct` sends as earlier turns of the chat.

A small model learns much more from such turns than from the same examples in its instructions.
"""

import json
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from puzzletune.core.model import Message

_MARK = "Example: "


class _Example(BaseModel, extra="forbid"):
    user: str
    assistant: str


def example_line(user: str, assistant: str) -> str:
    return _MARK + json.dumps({"user": user, "assistant": assistant}, ensure_ascii=False)


def split_examples(prompt: str) -> tuple[str, list[Message]]:
    """The instructions without their example lines, and the turns that those stand for."""
    lines = [(line, _turns(line)) for line in prompt.split("\n")]
    instructions = "\n".join(line for line, turns in lines if not turns).strip()
    return instructions, [turn for _, turns in lines for turn in turns]


def _turns(line: str) -> list[Message]:
    with suppress(ValidationError):
        if line.startswith(_MARK):
            example = _Example.model_validate_json(line.removeprefix(_MARK))
            return [{"role": role, "content": text} for role, text in example]
    return []
