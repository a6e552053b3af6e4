"""Reads prompts, in the form in which they are stored."""

import inspect
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from puzzletune.errors import InputError
from puzzletune.files.bundled import find_config
from puzzletune.files.disk import read_text
from puzzletune.text.digest import digest

PROMPT = "prompt"
"""The name of the task prompt among an arm's prompts."""
Prompts = Mapping[str, str]
_LIKE_A_PATH = re.compile(
    r"(?ai)[\w.~:/\\-]+|[^\n{]*[/\\][\w.-]+|[^\n{]*\.(md|txt|prompt|j2|ya?ml)"
)


def file_or_text(value: object) -> Path | str:
    """A string from Python is the prompt itself, unless it is a path or looks like one."""
    if not isinstance(value, str | os.PathLike):
        raise ValueError("name a file, or give the prompt as text")
    if isinstance(value, str) and not (_LIKE_A_PATH.fullmatch(value) or os.path.exists(value)):
        return value
    return Path(value)


def read_prompt(path: Path | str) -> str:
    """Reads a prompt's file. A string is the prompt itself."""
    if isinstance(path, str):
        if not (prompt := clean_prompt(path.replace("\r\n", "\n"))):
            raise InputError("The prompt is empty. Write at least a sentence.")
        return prompt
    prompt = clean_prompt(read_text(find_config(path), 1 << 20))
    if not prompt:
        raise InputError(f"The prompt {path} is empty. Write at least a sentence in it.")
    return prompt


def clean_prompt(text: str) -> str:
    """The prompt as it was typed, without the blank lines around it."""
    return re.sub(r"\A\s*\n", "", text).rstrip()


def as_begun(prompts: Prompts, begun: Iterable[Mapping[str, Any]]) -> Prompts:
    """The prompts as a stored job has them: earlier releases took out tabs and indents.

    `begun` describes the arms that a folder holds. Of a fixed prompt it has only the digest.
    """
    keys = ("prompts", "fixed_prompts")
    stored = {each for arm in begun for key in keys for each in arm.get(key, {}).values()}

    def spelling(text: str) -> str:
        spellings = (text, inspect.cleandoc(text.strip()))
        return next((each for each in spellings if {each, digest(each)} & stored), text)

    return {name: spelling(text) for name, text in prompts.items()}
