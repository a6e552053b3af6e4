"""Has a model write a mined task's statement, and check it in a conversation of its own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from puzzletune.core.model import ModelSpec, Session
from puzzletune.errors import ContextFull
from puzzletune.models.client import Models
from puzzletune.tasks.mining.change import CodeChange, Dropped
from puzzletune.tasks.mining.statement import copied_lines
from puzzletune.text.json_values import json_values
from puzzletune.text.wording import shorten

UNFAIR = "has no statement that passes the model's check"
UNCHECKED = "got no check from the model that could be read"
_UNREADABLE = "The reviewer's reply could not be read. Make the request plainer."
_EMPTY = "The request is empty."
_DRAFTS = 3
_LONGEST_PATCH = 40_000
_MOST_TESTS = 60

_WRITE = """\
Write a request for a change to a repository, as a maintainer would in an issue. An engineer who \
has the repository as it was before the change must be able to pass the hidden tests from your \
text alone.

- Cover all the behaviour that the tests check, also what the commit's message leaves out.
- Give exactly what nobody could guess: new public names, parameters, formats and error texts.
- State rules, with at most a few examples. Do not list the tests' cases.
- Do not say how to make the change. Quote no line of it, and name no private helper unless the \
tests use it.
- Do not mention the tests or the commit.

Reply with the request alone, between <request> and </request>.

{evidence}"""

_CHECK = """\
An engineer gets a repository and the request below, and nothing else. Hidden tests then grade the \
work. Check the request against each assertion that the tests add or change.

Reply with JSON: {{"missing": [...], "gives_away": [...]}}. In "missing", list each thing that the \
tests demand and that a careful engineer could not tell from the request and the existing code, \
and each thing that the request gets wrong. In "gives_away", list each part of the request that \
dictates the code, where it should describe behaviour. Leave both empty if the request is fair.

# The request

{request}

{evidence}"""

_REWRITE = (
    "A reviewer found these faults. Write the request again, between the same tags.\n{faults}"
)


class _Review(BaseModel):
    missing: list[Any]
    gives_away: list[Any] = []


@dataclass(frozen=True)
class Writer:
    models: Models
    model: ModelSpec

    def request_for(self, change: CodeChange, fixed: Sequence[str], journal: Path) -> str:
        """A fair request for the change, which mends the tests in `fixed`. Else raises Dropped."""
        session, evidence = self.models.session(journal), _evidence(change, fixed)
        message = f"# The commit's message\n\n{shorten(change.commit.message, 10_000)}"
        talk = [{"role": "user", "content": _WRITE.format(evidence=f"{message}\n{evidence}")}]
        found = set[str]()
        try:
            for _ in range(_DRAFTS):
                reply = session.complete("statement", self.model, list(talk)).text
                request = reply.rpartition("<request>")[2].partition("</request>")[0].strip()
                if not (faults := self._faults(session, change, request, evidence)):
                    return request
                found.update(faults)
                listed = "\n".join(f"- {fault}" for fault in faults)
                talk.append({"role": "assistant", "content": reply})
                talk.append({"role": "user", "content": _REWRITE.format(faults=listed)})
        except ContextFull:
            raise Dropped("is too large for the model") from None
        if found <= {_UNREADABLE, _EMPTY}:
            journal.unlink(missing_ok=True)  # The next command asks anew.
            raise Dropped(UNCHECKED, f"The model's last statement was:\n{request}")
        raise Dropped(UNFAIR, f"{request}\n\n{listed}")

    def _faults(
        self, session: Session, change: CodeChange, request: str, evidence: str
    ) -> list[str]:
        if not request:
            return [_EMPTY]
        if copies := copied_lines(request, change):
            return [f"It quotes a line of the change: {line}" for line in copies]
        question = _CHECK.format(request=request, evidence=evidence)
        reply = session.complete("statement", self.model, [{"role": "user", "content": question}])
        for value in json_values(reply.text):
            with suppress(ValidationError):
                found = _Review.model_validate(value)
                missing = [f"Missing: {each}" for each in found.missing]
                return missing + [f"Gives away: {each}" for each in found.gives_away]
        return [_UNREADABLE]


def _evidence(change: CodeChange, fixed: Sequence[str]) -> str:
    if len(change.test_patch) > _LONGEST_PATCH:  # What the model did not see, it cannot cover.
        raise Dropped("is too large for the model")
    return "\n\n".join(
        [
            f"# The change\n\n{shorten(change.code_patch, _LONGEST_PATCH)}",
            f"# The change to the tests\n\n{change.test_patch}",
            "# What fails before the change, and passes after it",
            "\n".join(f"- {name:.200}" for name in fixed[:_MOST_TESTS]),
        ]
    )
