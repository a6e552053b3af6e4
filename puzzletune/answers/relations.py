"""Equations and inequalities that say the same in another arrangement."""

import re
from contextlib import suppress

from puzzletune.answers.arithmetic import TooLarge, Unreadable
from puzzletune.answers.expression import evaluate, variables_in
from puzzletune.answers.quantity import GUARD_DIGITS, equal

_SIGN = re.compile(r"(<=|>=|[=<>≤≥])")
_RANGE = re.compile(r"([^<≤]+?) ?(<=|[<≤]) ?[a-z] ?(<=|[<≤]) ?([^<≤]+)")
_DIGITS = 2 * GUARD_DIGITS


def as_interval(text: str) -> str:
    """Rewrites `2 ≤ x < 7` as `[2, 7)`. Any other text stays."""
    if not (found := _RANGE.fullmatch(text) if len(text) < 200 else None):
        return text
    return f"{'[('[found[2] == '<']}{found[1]}, {found[4]}{'])'[found[3] == '<']}"


def same_relation(key: str, given: str) -> bool:
    """Whether the two differ only in the order and the side of their terms."""
    (sign, wanted), (given_sign, found) = _difference(key), _difference(given)
    names = variables_in(wanted)
    if not sign or sign != given_sign or not 0 < len(names) <= 4:
        return False
    points = [{n: at + i * (at * at % 7 + i) for i, n in enumerate(names)} for at in range(2, 10)]
    with suppress(Unreadable, TooLarge):
        return any(
            all(
                equal(evaluate(wanted, _DIGITS, at), evaluate(form, _DIGITS, at), _DIGITS)
                for at in points
            )
            for form in ([found, f"-({found})"] if sign == "=" else [found])
        )
    return False


def _difference(relation: str) -> tuple[str, str]:
    """A relation's sign, as one of `=`, `<` and `≤`, and its lesser side minus the other."""
    parts = _SIGN.split(relation.replace("<=", "≤").replace(">=", "≥"))
    if len(parts) != 3:
        return "", ""
    left, sign, right = parts if parts[1] in "=<≤" else parts[::-1]
    return {">": "<", "≥": "≤"}.get(sign, sign), f"({left.strip()}) - ({right.strip()})"
