"""Keys that are promptfoo's assertions, such as `contains: Paris` in the column `__expected`."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from puzzletune.answers.answer import AnswerCheck
from puzzletune.errors import InputError
from puzzletune.tasks.table.cells import as_text

_TESTS: dict[str, Callable[[str, str], bool]] = {
    "equals": lambda reply, value: reply == value,
    "contains": lambda reply, value: value in reply,
    "contains-any": lambda reply, value: any(each.strip() in reply for each in value.split(",")),
    "contains-all": lambda reply, value: all(each.strip() in reply for each in value.split(",")),
    "starts-with": lambda reply, value: reply.startswith(value),
}
_ASSERTION = re.compile(
    r"(?P<negated>not-)?(?P<caseless>i(?=contains))?"
    r"(?P<kind>[a-z][a-z-]*(?=(?:\([\d.]+\))?:)|(?:is|contains)-[a-z-]+\Z)(?:\([\d.]+\))?:?"
    r"(?P<value>.*)",
    re.DOTALL,
)


def holds_assertions(column: str | None) -> bool:
    return bool(re.fullmatch(r"__expected\d*", column or ""))


def refuse_further_assertions(fields: Mapping[str, Any], checked: str | None) -> None:
    """Refuses assertions outside the `checked` column, since a reply would pass without them."""
    for name, cell in fields.items():
        if name != checked and holds_assertions(name) and as_text(cell):
            raise InputError(
                f"`{name}` holds an assertion, and only `{checked}` is checked. Join them there, "
                "as in `contains-all: a, b`, or grade with a scorer of your own."
            )


def is_assertion(key: str) -> bool:
    """Whether a key is an assertion. Raises InputError for one that cannot be checked here."""
    found = _ASSERTION.fullmatch(key)
    if found and found["kind"] not in _TESTS:
        raise InputError(
            f"the assertion `{found['kind']:.40}` is not supported. Use {', '.join(_TESTS)} or "
            "icontains, or grade with --scorer judge or a scorer of your own."
        )
    return bool(found)


def check_assertion(key: str, submitted: str) -> AnswerCheck:
    found = _ASSERTION.fullmatch(key)
    assert found
    reply, value = submitted.strip(), found["value"].strip()
    texts = (reply.casefold(), value.casefold()) if found["caseless"] else (reply, value)
    if _TESTS[found["kind"]](*texts) != bool(found["negated"]):
        return AnswerCheck("correct", "The assertion holds.", reply)
    return AnswerCheck("wrong", "The assertion does not hold.", reply)
