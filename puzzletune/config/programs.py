"""Makes an agent of the program that the user gave, and reads its texts."""

import os
import re
from collections.abc import Set
from pathlib import Path
from typing import Any

from puzzletune.agents.program.agent import PROGRAM, ProgramAgent
from puzzletune.agents.program.dspy_module import ModuleProgram
from puzzletune.agents.program.program import Function, Program
from puzzletune.config.schema import ArmSettings
from puzzletune.core.model import ModelSpec
from puzzletune.errors import InputError
from puzzletune.files.disk import read_bytes, read_text
from puzzletune.prompts.reading import Prompts
from puzzletune.text.console import warn
from puzzletune.user_code.loading import load_named, version_of

_MODEL_KEYS = ("model", "api_base", "api_key_env", "temperature", "max_tokens", "model_options")
_SANDBOX_KEYS = ("agent", "agent_command", "agent_path", "actions", "env", "journal")
_FILE_NAME = re.compile(r"(?i)[\w.:/\\-]+\.(md|txt|prompt|j2)")
_LARGEST_TEXT = 1 << 20


def program_parts(settings: ArmSettings, prompt: Prompts, given: Set[str]) -> dict[str, Any]:
    """The fields of its Arm that a program settles. `given` are the keys that the user set."""
    if unfit := [key for key in _SANDBOX_KEYS if key in given]:
        raise InputError(f"The program is the agent, so `{unfit[0]}` does not apply. Drop one.")
    if unused := [f"`{key}`" for key in _MODEL_KEYS if key in given]:
        warn(
            f"The program calls the model that its own code names. {', '.join(unused)} can "
            "only stand for the settings of reflection and of a judge."
        )
    program = _program_of(settings.program)
    sources = {name: _file_or_text(text) for name, text in settings.texts.items()}
    files = {name: text for name, text in sources.items() if isinstance(text, Path)}
    texts = {
        name: read_text(text, _LARGEST_TEXT) if isinstance(text, Path) else text
        for name, text in sources.items()
    }
    texts |= prompt if "prompt" in given else {}
    if len({path.resolve() for path in files.values()}) < len(files):
        raise InputError("Two of the `texts` are one file. Keep one name for it.")
    program.check_names(texts)
    model = settings.spec() if settings.model else ModelSpec(name=PROGRAM, prices=settings.prices)
    return {
        "model": model,
        "prompts": texts or program.own_texts or prompt,
        "agent": ProgramAgent(program, texts_are_files=not texts),
        "text_files": {n: (os.path.relpath(path), _exact(path)) for n, path in files.items()},
    }


def _file_or_text(text: Path | str) -> Path | str:
    """A Path if the text names a file. Unlike a prompt, a text may be one word, such as a name."""
    return Path(text) if os.path.isfile(text) or _FILE_NAME.fullmatch(str(text)) else text


def _exact(path: Path) -> str:
    try:
        return read_bytes(path).decode()
    except UnicodeDecodeError:  # `read_text` has taken it, so it is UTF-16.
        warn(f"{path} is not UTF-8, so `best.patch` will not apply to it. Use `best_texts`.")
        return read_text(path)


def _program_of(given: Any) -> Program:
    """The program for FILE.py:NAME, a function or a `dspy.Module`."""
    if isinstance(given, Program):
        return given
    name = version = ""
    if isinstance(given, str):
        name = Path(given).name
        given, version = load_named(given, "--program")
    if isinstance(given, type):
        raise InputError(f"The program `{given.__name__}` is a class. Name an instance of it.")
    if hasattr(given, "named_predictors"):
        return ModuleProgram(given, name, version)
    name = name or getattr(given, "__name__", type(given).__name__)
    return Function(given, name, version or version_of(given))
