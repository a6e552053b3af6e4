"""A puzzle's `meta.yaml`: its key, read as typed and never through YAML's numbers."""

import difflib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from puzzletune.answers.answer import key_problem
from puzzletune.answers.arithmetic import TooLarge
from puzzletune.answers.keys import read_key
from puzzletune.core.records import Stored
from puzzletune.core.settings import validated
from puzzletune.errors import InputError
from puzzletune.files.disk import read_text
from puzzletune.files.yaml_files import LARGEST_YAML, parse_yaml
from puzzletune.tasks.puzzle.typed_yaml import with_values_quoted
from puzzletune.text.console import warn
from puzzletune.text.wording import plain_key

_OTHER_NAMES = {
    **dict.fromkeys(["decimal_places", "places", "dp"], "decimals"),
    **dict.fromkeys(["significant_digits", "significant_figures", "sig_figs"], "significant"),
}


def _as_typed(value: Any) -> Any:
    """The value as the text that was typed. YAML reads `[3, 4]` as a list."""
    if isinstance(value, list):
        return f"[{', '.join(map(str, map(_as_typed, value)))}]"
    return value.strip() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [item for item in value if item != ""] if isinstance(value, list) else [value]


Answer = Annotated[str, BeforeValidator(_as_typed)]


class Milestone(Stored):
    description: str
    value: str | None = None


class WrongAnswer(Stored):
    value: str
    description: str
    """What a solver who gives this answer has missed."""


class Meta(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)

    answer: Answer
    decimals: Annotated[int, Field(ge=0, le=1000)] | None = None
    significant: Annotated[int, Field(ge=1, le=1000)] | None = None
    accept: tuple[Answer, ...] = ()
    explanation: str = ""
    milestones: tuple[Milestone, ...] = ()
    wrong_answers: tuple[WrongAnswer, ...] = ()
    family: str | None = None
    difficulty: str | None = None


def read_meta(path: Path) -> Meta:
    """Names all that is wrong with the file in one InputError."""
    text = read_text(path, LARGEST_YAML)
    values = _filled(parse_yaml(with_values_quoted(text), path, as_typed=True))
    problems = list(_misspelt(values, Meta.model_fields))
    if "answer" not in values:
        problems.append("no answer. Add the line `answer: ...`.")
    if {"decimals", "significant"} <= values.keys():
        problems.append("`decimals` and `significant` are both given. Keep one.")
    if _accept_is_ambiguous(text, values):
        problems.append("the commas in `accept` are ambiguous. Put quotes around each answer.")
    values["accept"] = _listed(values.get("accept", []))
    for key in ("milestones", "wrong_answers"):
        values[key] = list(map(_described_value, _listed(values.get(key, []))))
        for entry in values[key]:
            problems += _misspelt(entry, Milestone.model_fields)
    problems = [f"{path}: {problem}" for problem in problems]
    try:
        meta = validated(Meta, {"answer": "", **values}, str(path))
    except InputError as error:
        raise InputError("\n".join([*problems, str(error)])) from None
    if problems:
        raise InputError("\n".join(problems))
    _check_keys(meta, path)
    return meta


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {plain_key(key): value for key, value in values.items() if _as_typed(value) != ""}


def _described_value(entry: Any) -> dict[str, Any]:
    values = _filled(entry) if isinstance(entry, dict) else {"description": entry}
    return {key: _as_typed(value) for key, value in values.items()}


def _misspelt(values: dict[str, Any], known: Iterable[str]) -> Iterator[str]:
    """Finds keys that are close to a known one. A misspelt `decimals` would change grades."""
    missing = [key for key in known if key not in values]
    for key in sorted(values.keys() - set(known)):
        for meant in difflib.get_close_matches(_OTHER_NAMES.get(key, key), missing, 1, 0.8):
            yield f"unknown key `{key}`. Did you mean `{meant}`?"


def _accept_is_ambiguous(text: str, values: dict[str, Any]) -> bool:
    """Whether YAML would make two right answers of `[1,234]`, `[(3, 4)]` or the pair `[4, 3]`."""
    line = re.search(r"(?im)^ *accept *: *\[([^\"'\[\]\n]*,[^\"'\[\]\n]*)\]", text)
    is_tuple = str(values.get("answer")).startswith(("(", "["))
    return bool(line and (is_tuple or re.search(r"\d,\d{3}|\([^(),]*,", line[1])))


def _check_keys(meta: Meta, path: Path) -> None:
    for key in (meta.answer, *meta.accept, *(wrong.value for wrong in meta.wrong_answers)):
        if problem := key_problem(key, decimals=meta.decimals, significant=meta.significant):
            message = f"{path}: the answer `{key[:60]}` may be graded wrongly: {problem}"
            try:
                read_key(key, meta.decimals, meta.significant)
            except TooLarge:
                raise InputError(message) from None
            warn(message)
