"""Reads how precisely a statement asks for its answer."""

import re

from puzzletune.answers.quantity import SPELT

_COUNT = rf"\d{{1,2}}|{'|'.join(SPELT)}"
_PLACES = {"tenth": 1, "hundredth": 2, "thousandth": 3}
_PRECISION = re.compile(
    rf"\b(?:to|with|at)(?: at least)? \$?(?P<count>{_COUNT})\$? (?:(?P<significant>significant "
    r"(?:digit|figure)|sig\.? ?fig|s\.f\.)|decimal|places|digits after|d\.p\.)"
    rf"|\bto the nearest (?P<place>{'|'.join(_PLACES)})\b(?! of)"
)
_REQUEST = re.compile(
    r"\b(?:answer|give|submit|express|report|round|find|what|how|compute|calculate|enter|send)\b"
)


def stated_precision(statement: str, key: str) -> tuple[int | None, int | None]:
    """The decimal places, or else the significant digits, that it asks for.

    Both are None unless it asks for one precision, and the key is a decimal with more digits.
    """
    if not (decimal := re.fullmatch(r"[-$~≈ ]*([\d,]*)\.(\d+)(?:\.\.\.)?%?", key)):
        return None, None
    text, asked = " ".join(statement.lower().replace("*", "").split()), set[tuple[int, bool]]()
    for found in _PRECISION.finditer(text):
        if _REQUEST.search(text[max(0, found.start() - 200) : found.start()].rpartition(". ")[2]):
            word = found["count"] or found["place"]
            count = int(word) if word.isdigit() else (SPELT | _PLACES)[word]
            asked.add((count, bool(found["significant"])))
    if len(asked) != 1:
        return None, None
    count, significant = asked.pop()
    digits = (decimal[1].replace(",", "") + decimal[2]).lstrip("0") if significant else decimal[2]
    if not 0 < count < len(digits):
        return None, None
    return (None, count) if significant else (count, None)
