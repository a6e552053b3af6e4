"""Reads prompts, in the form in which they are stored."""

import inspect
from collections.abc import Mapping
from pathlib import Path

from puzzletune.core.bundled import find_config
from puzzletune.core.errors import InputError
from puzzletune.core.files import read_text

PROMPT = "prompt"
"""The name of the task prompt among an arm's prompts."""
Prompts = Mapping[str, str]


def read_prompt(path: Path) -> str:
    prompt = clean_prompt(read_text(find_config(path), 1 << 20))
    if not prompt:
        raise InputError(f"The prompt {path} is empty. Write at least a sentence in it.")
    return prompt


def clean_prompt(text: str) -> str:
    """As DSPy would hand it back, so that a prompt is the same before and after a search."""
    return inspect.cleandoc(text.strip())
