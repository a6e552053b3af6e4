"""What an agent is told of a task."""

import base64
import mimetypes
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

LOCAL_REPLY_TOKENS = 512
"""A small local model that loses its way would go on until its context is full."""


class Brief(Protocol):
    """The part of a task that the agent is told. Every Task is one."""

    @property
    def statement(self) -> str: ...

    @property
    def rules(self) -> str: ...

    @property
    def files(self) -> Mapping[str, bytes]: ...

    @property
    def images(self) -> Sequence[str]: ...


def with_images(text: str, task: Brief) -> str | list[dict[str, Any]]:
    """The content of a message that shows the task's images, if it has any."""
    if not task.images:
        return text
    parts: list[dict[str, Any]] = [{"type": "text", "text": text}]
    for path in task.images:
        data = base64.b64encode(task.files[path]).decode()
        url = f"data:{mimetypes.guess_type(path)[0] or 'image/webp'};base64,{data}"
        parts += [
            {"type": "text", "text": f"{path}:"},
            {"type": "image_url", "image_url": {"url": url}},
        ]
    return parts
