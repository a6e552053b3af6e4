"""The labels or the lettered choices of a question, and which of them a text opens with."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from string import ascii_uppercase
from typing import NamedTuple

LETTER_KEY = re.compile(r"\(?([A-Za-z])[).]?")
_HAN = "\u3400-\u9fff"
_TOKEN = re.compile(
    rf"(?:(?<![\w)])-(?=\d))?\d+(?:[.,:/]\d+)*(?![^\W_{_HAN}])"
    rf"|[^\W_{_HAN}]+(?:'[a-z]+|[+#]++(?!\w)|(?<=\b\w)-(?![\w-]))?"
    rf"|[{_HAN}]|[^\w\s.,;:!?'\"`*$()\[\]{{}}\\|#%°—。，：；！？、-]"
)
"""A number, a word with its signs as in `C++` and `A-`, a Chinese character, or a symbol."""
_SAME_MEANING = ({"yes", "true"}, {"no", "false"})
_CLOSERS = re.compile(r"(?: ?[$}])*+[)\]*_`'\"$%°}]*+")
_TYPOGRAPHY = str.maketrans("’‘“”−–（）", "''\"\"--()")
_COMMAND = re.compile(
    r"\\(?:text\w*|math\w+|boxed|left|right|circ)\b|\^(?=\{?\\circ)|\\[()\[\],;!]"
)


class Mention(NamedTuple):
    names: list[str]
    """The label as the table spells it, or the choice's letter. Several may have one text."""
    rest: str
    """The text after it."""
    word: str
    """The words that name the option, in lower case."""
    by_letter: bool = False
    is_marked: bool = False
    """Whether the mention is a letter in brackets, or a letter with its option's text."""


def plain_text(text: str) -> str:
    """The text with plain quotes and dashes, and without LaTeX's commands for layout."""
    text = _COMMAND.sub(lambda found: " " * (found[0] == "\\("), text.translate(_TYPOGRAPHY))
    return re.sub("  +", " ", text)


def is_yes_or_no(label: str) -> bool:
    return any(label.lower() in words for words in _SAME_MEANING)


def is_common_word(word: str) -> bool:
    """Whether it starts many a phrase in which it is no choice."""
    return word in ("yes", "no", "true", "false", "none", "other", "a", "i")


class Options:
    """A question's labels or choices. Case and punctuation matter only to tell two apart."""

    def __init__(self, texts: Mapping[str, str], letters: Mapping[str, str]) -> None:
        """`texts` has each option's text by its name, and `letters` its name by its letter."""
        self._letters = letters
        self.texts = texts
        self._texts = {name: plain_text(text).strip() for name, text in texts.items()}
        self._words = {name: _words_of(text) for name, text in self._texts.items()}
        self._named: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name, words in self._words.items():
            self._named[words].append(name)
        for name, text in self._texts.items():
            for synonyms in (each for each in _SAME_MEANING if text.lower() in each):
                for word in synonyms:
                    self._named.setdefault((word,), [name])
        self._longest: dict[str, int] = {}
        for words in sorted(filter(None, self._named), key=len):
            self._longest[words[0]] = len(words)

    def whole(self, text: str) -> str | None:
        """The option that is all of `text`, if one is."""
        words = _words_of(text) if len(text) < 2000 else ()
        if len(words) == 1 and words[0].upper() in self._letters:
            return self._letters[words[0].upper()]
        names = self._spelt_so(self._named.get(words, []), text)
        return names[0] if len(names) == 1 and (words or self._texts[names[0]] in text) else None

    def begins_another(self, name: str) -> bool:
        """Whether a reply that stops after this option could have gone on to a different one."""
        own = self._texts.get(name, name).casefold()
        others = (text.casefold() for text in self._texts.values())
        return name not in self._letters and any(t.startswith(own) and t != own for t in others)

    def opening(self, text: str) -> Mention | None:
        """The longest that `text` opens with, so that `good enough` is not read as `good`."""
        if not (first := _TOKEN.search(text)):
            return None
        name = self._letters.get(first[0].upper())
        own = self._words.get(name or "", ())
        most = max(self._longest.get(_spelling(first[0]), 0), len(own) + bool(name))
        tokens = list(islice(_TOKEN.finditer(text), most))
        words = tuple(_spelling(token[0]) for token in tokens)
        length = next((n for n in range(len(words), 0, -1) if words[:n] in self._named), 0)
        after = text[first.end() :].lstrip("*")
        is_letter = first[0].isupper() or re.match(r"[)\]]|\W*\Z", after)
        with_text = bool(own) and words[1 : len(own) + 1] == own
        if name and is_letter and (length <= 1 or (with_text and after[0] in ".):")):
            end = tokens[len(own) * with_text].end()
            is_marked = with_text or after.startswith((")", "]"))
            return Mention([name], _after(text, end), words[0], True, is_marked)
        if not length:
            return None
        end = tokens[length - 1].end()
        names = self._spelt_so(self._named[words[:length]], text[: end + 2])
        end += self._texts[names[0]].endswith("?") and text.startswith("?", end)
        return Mention(names, _after(text, end), " ".join(words[:length]))

    def _spelt_so(self, names: list[str], text: str) -> list[str]:
        return [name for name in names if self._texts[name] in text] or names


def lettered(choices: Sequence[str]) -> Options:
    letters = ascii_uppercase[: len(choices)]
    return Options(dict(zip(letters, choices, strict=True)), {each: each for each in letters})


@lru_cache(16)
def labelled(labels: tuple[str, ...]) -> Options:
    """Labels as options. One such as `B` or `(B)` is read as a choice's letter is."""
    letters = {m[1].upper(): m[0] for each in labels if (m := LETTER_KEY.fullmatch(each))}
    if len(letters) < sum(bool(LETTER_KEY.fullmatch(each)) for each in labels):
        letters = {}  # Both `a` and `A` are labels.
    spellings = {each.casefold(): each for each in labels if each not in letters.values()}
    return Options({each: each for each in spellings.values()}, letters)


def _words_of(text: str) -> tuple[str, ...]:
    return tuple(map(_spelling, _TOKEN.findall(text)))


def _spelling(word: str) -> str:
    is_decimal = word.endswith("0") and re.fullmatch(r"-?\d+\.\d+", word)
    return word.rstrip("0").rstrip(".") if is_decimal else word.casefold()


def _after(text: str, end: int) -> str:
    """What follows the brackets, quotes and emphasis that close at `end`."""
    return _CLOSERS.sub("", text[end:], count=1)
