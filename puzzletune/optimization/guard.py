"""Refuses, before any rollout, a proposal that memorises instead of teaching."""

import base64
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from puzzletune.answers.value_matching import Number, appears, as_number, numbers_in, value_of
from puzzletune.core.task import Task
from puzzletune.optimization.copied_lines import CopiedLines

_COPIED_WORDS = 10
"""So many words in a row from an explanation are a copy."""
_TELLING_DIGITS = 3
"""A number with fewer significant digits is ordinary, unless it is offered as an answer."""
_SHARED = 2
"""A value that so many different tasks have gives none of them away."""
_INNER = re.compile(r"\d[\d.]*\d")
_OFFERED = re.compile(
    r"(?<!if the )(?<!if your )(?<!whether the )\b"
    r"(?:(?:answer|solution)\b[^.\n]{0,60}?(?:\bis\b|\bbe\b|[=:])|answer|submit|guess|echo)"
    r"""(?: always| the word| the number|[ *"'`$])+([^\s,;]++)"""
    r"(?! (?:digit|decimal|place|significant|line|word|character|time))"
)
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {word: value for value, word in enumerate(_UNITS.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_NUMBER_WORD = "|".join(sorted([*_WORD_VALUES, *_SCALES, "hundred"], key=len, reverse=True))
_SPELT = re.compile(rf"\b(?:{_NUMBER_WORD})(?:[\s,-]+(?:and\s+)?(?:{_NUMBER_WORD}|point))*\b")


class Guard:
    def __init__(self, tasks: Sequence[Task], baseline: str) -> None:
        """What the baseline already says is the user's own, and is no leak.

        Nor is what several tasks share: that is knowledge of the field.
        """
        self._baseline = _respelt(baseline)
        self._copies = CopiedLines(baseline)
        self._numbers: dict[Number, str] = {}
        self._texts: dict[str, str] = {}
        self._ordinary: dict[str, str] = {}
        distinct = {task.duplicate_key or task.name: task for task in tasks}.values()
        keys = Counter(_plain(task.secrets[0]) for task in distinct if task.secrets)
        # If most keys recur they are labels, and so is a rare one among them.
        labels = 2 * sum(times for times in keys.values() if times > 1) > keys.total()
        shared = Counter(value for task in distinct for value in set(map(_plain, task.secrets)))
        phrases = Counter(phrase for task in distinct for phrase in set(_phrases(task.explanation)))
        phrases.update(_phrases(baseline))
        self._phrases = {
            phrase: task.name
            for task in distinct
            for phrase in _phrases(task.explanation)
            if phrases[phrase] == 1
        }
        self._inner = Counter(
            part for task in distinct for part in set(_INNER.findall(" ".join(task.secrets)))
        )
        for task in tasks:
            self._copies.protect(task)
            for position, secret in enumerate(task.secrets):
                is_label = labels and position == 0 and not as_number(_plain(secret))
                if shared[_plain(secret)] < _SHARED and not is_label:
                    self._protect(secret, task.name, is_key=position == 0)

    def _protect(self, written: str, task: str, *, is_key: bool) -> None:
        secret = _plain(written)
        number = as_number(secret)
        if _is_ordinary(secret, number) or appears(secret, self._baseline):
            if is_key:
                self._ordinary[secret] = task
        elif number:
            self._numbers[number] = task
        else:
            self._texts[secret] = task
            if (worth := value_of(written)) and worth.last_place:
                self._numbers[worth] = task
            for part in _INNER.findall(secret):
                inner = self._inner[part] < _SHARED and as_number(part)
                if inner and not _is_ordinary(part, inner):
                    self._numbers[inner] = task

    def objection(self, rule: str) -> str | None:
        """Why the rule must not be tried, or None. It names a task and never a value."""
        if task := self._leaked_task(rule):
            return f"It carries the answer or an intermediate value of {task}."
        if task := next(filter(None, map(self._phrases.get, _phrases(rule))), None):
            return f"It copies from the explanation of {task}."
        if task := self._copies.source_of(rule):
            return f"It copies a line from the solution or the tests of {task}."
        return None

    def _leaked_task(self, prompt: str) -> str | None:
        text = _respelt(prompt)
        for found in set(numbers_in(text)):
            for number, task in self._numbers.items():
                if found.stands_for(number):
                    return task
        for secret, task in self._texts.items():
            if appears(secret, text) or _spread_out(secret, text):
                return task
        offered = " ".join(_OFFERED.findall(text))
        fresh = (s for s in self._ordinary if not appears(s, self._baseline))
        return next((self._ordinary[s] for s in fresh if appears(s, offered)), None)


def _is_ordinary(secret: str, number: Number | None) -> bool:
    """Whether advice may well use the value for its own reasons, as 12, 0.5, 1024 or `yes`."""
    if number is None:
        return len(re.findall(r"[^\W_]", secret)) < 4
    digits = re.sub(r"\D", "", secret.partition("e")[0]).strip("0")
    whole = number.size.numerator if number.size.denominator == 1 else 0
    is_power_of_two = 0 < whole <= 1 << 16 and whole.bit_count() == 1
    return len(digits) < _TELLING_DIGITS - (whole >= 10_000) or is_power_of_two


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower()
    text = "".join(c for c in text if unicodedata.category(c) != "Cf")
    text = re.sub(r"\\[dt]?frac\s*\{([^{}]*)\}\s*\{([^{}]*)\}", r"\1/\2", text)
    text = re.sub(
        r"\s*(?:\\times|\u00d7|x|\*)\s*10\s*(?:\^|\*\*)\s*[{(]?([-+]?\d+)[})]?", r"e\1", text
    )
    return text.replace("\u03c0", " pi ").replace("\u221a", " sqrt ").replace("{,}", ",")


def _respelt(prompt: str) -> str:
    """The prompt, followed by what it says in other spellings of numbers and words."""
    text = _plain(prompt)
    versions = [
        text,
        _SPELT.sub(lambda match: _read_aloud(match[0]), text),
        re.sub(r"(?<=\d)(?:[ '\u2019_]|\\[,; ])(?=\d{3}\b)", "", text),
        re.sub(r"\b\d+(?:(?:[ _-]|, )\d+){3,}", lambda run: re.sub(r"\D", "", run[0]), text),
        re.sub(r"(?<=\d)\.(?=\d{3}\b)", "", text),
        re.sub(r"(?<=\d),(?=\d)", ".", text),
        *(f"{match}e-2" for match in re.findall(r"(\d[\d.]*) ?(?:%|percent)", text)),
        *(str(int(code, 0)) for code in re.findall(r"\b0(?:x[\da-f]{1,99}|b[01]{1,400})\b", text)),
        *_decoded(prompt),
    ]
    return "\n".join(dict.fromkeys(versions))


def _decoded(prompt: str) -> Iterator[str]:
    for code in re.findall(r"[A-Za-z0-9+/]{6,}", prompt):
        if len(code) % 4 != 1:
            text = base64.b64decode(code + "==").decode("latin-1")
            if text.isascii() and text.isprintable():
                yield text.lower()


def _read_aloud(words: str) -> str:
    """`four hundred and twelve` and `four one two` both give 412."""
    whole, point, rest = words.partition("point")
    if point:
        return f"{_read_aloud(whole)}.{_read_aloud(rest.replace('point', ''))}"
    parts = [word for word in re.findall(r"[a-z]+", whole) if word != "and"]
    if all(_WORD_VALUES.get(word, 10) < 10 for word in parts):
        return "".join(str(_WORD_VALUES[word]) for word in parts)
    total = group = 0
    for word in parts[:60]:
        if word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        else:
            group = (group or 1) * 100 if word == "hundred" else group + _WORD_VALUES[word]
    return str(total + group)


def _spread_out(secret: str, text: str) -> bool:
    """Whether the text has the value in pieces: `L-A-N-T-E-R-N`, or `6 sqrt 2` for `6sqrt2`."""
    letters = re.findall(r"[^\W_]", secret)[:200]
    return bool(re.search(r"(?<![^\W_])" + r"[\W_]{0,3}".join(letters) + r"(?![^\W_])", text))


def _phrases(text: str) -> Iterator[tuple[str, ...]]:
    words = re.findall(r"[^\W_]+", text.lower())
    return (tuple(words[i : i + _COPIED_WORDS]) for i in range(len(words) - _COPIED_WORDS + 1))
