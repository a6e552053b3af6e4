"""A puzzle's `meta.yaml`: its key, read as typed and never through YAML's numbers."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from run_eval.errors import InputError
from run_eval.files import plain_key, read_yaml
from run_eval.settings import validated
from run_eval.tasks.base import Milestone


def _as_typed(value: Any) -> Any:
    """YAML reads `[3, 4]` as a list."""
    if isinstance(value, list):
        return f"[{', '.join(map(str, map(_as_typed, value)))}]"
    return value.strip() if isinstance(value, str) else value


Answer = Annotated[str, BeforeValidator(_as_typed)]
Digits = Annotated[int, Field(ge=0, le=1000)]


class Meta(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)

    answer: Answer
    decimals: Digits | None = None
    significant: Digits | None = None
    accept: Annotated[
        tuple[Answer, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
    ] = ()
    explanation: str = ""
    milestones: tuple[Milestone, ...] = ()
    family: str | None = None
    difficulty: str | None = None


def read_meta(path: Path) -> Meta:
    values = {plain_key(key): value for key, value in read_yaml(path, as_typed=True).items()}
    values = {key: value for key, value in values.items() if value not in ("", "~", "null")}
    if "answer" not in values:
        raise InputError(f"{path}: no answer. Add the line `answer: ...`.")
    return validated(Meta, values, str(path))
