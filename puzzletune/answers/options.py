"""The labels or the lettered choices of a question, and where a text names them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from string import ascii_uppercase
from typing import NamedTuple

from puzzletune.answers import choice_cues as cues

_HAN = "\u3400-\u9fff"
_TOKEN = re.compile(
    rf"(?:(?<![\w)])-(?=\d))?\d+(?:[.,:/]\d+)*(?![^\W_{_HAN}])"
    rf"|[^\W_{_HAN}]+(?:'[a-z]+|[+#]++(?!\w)|(?<=\b\w)-(?![\w-]))?"
    rf"|[{_HAN}]|[^\w\s.,;:!?'\"`*$()\[\]{{}}\\|#%°—。，：；！？、-]"
)
"""A number, a word with its signs as in `C++` and `A-`, a Chinese character, or a symbol."""
_SAME_MEANING = ({"yes", "true"}, {"no", "false"})
_TYPOGRAPHY = str.maketrans("’‘“”−–（）", "''\"\"--()")
_COMMAND = re.compile(
    r"\\(?:text\w*|math\w+|boxed|left|right|circ)\b|\^(?=\{?\\circ)|\\[()\[\],;!]"
)


class Mention(NamedTuple):
    name: str
    """The label as the table spells it, or the choice's letter."""
    start: int
    end: int
    by_letter: bool = False


class _Token(NamedTuple):
    word: str
    start: int
    end: int


def plain_text(text: str) -> str:
    """With plain quotes and dashes, and without LaTeX's commands for layout."""
    return _COMMAND.sub(lambda found: " " * (found[0] == "\\("), text.translate(_TYPOGRAPHY))


def is_yes_or_no(label: str) -> bool:
    return any(label.lower() in words for words in _SAME_MEANING)


class Options:
    """Case, spacing and punctuation do not matter, unless only they tell two options apart."""

    def __init__(self, texts: Mapping[str, str], letters: Mapping[str, str]) -> None:
        """`texts` has each option's text by its name, and `letters` its name by its letter."""
        self._letters = letters
        self._texts = {name: plain_text(text).strip() for name, text in texts.items()}
        self._words = {name: _words_of(text) for name, text in self._texts.items()}
        self._named: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name, words in self._words.items():
            self._named[words].append(name)
        for name, text in self._texts.items():
            for synonyms in (each for each in _SAME_MEANING if text.lower() in each):
                for word in synonyms:
                    self._named.setdefault((word,), [name])
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for words in filter(None, self._named):
            self._lengths[words[0]].add(len(words))

    def whole(self, text: str) -> str | None:
        """The option that is all of `text`, if one is."""
        words = _words_of(text) if len(text) < 2000 else ()
        if len(words) == 1 and words[0].upper() in self._letters:
            return self._letters[words[0].upper()]
        names = self._spelt_so(self._named.get(words, []), text)
        return names[0] if len(names) == 1 and (words or self._texts[names[0]] in text) else None

    def is_question(self, name: str) -> bool:
        return self._texts.get(name, "").endswith("?")

    def begins_another(self, name: str) -> bool:
        """Whether a reply that stops after this option could have gone on to a different one."""
        own = self._texts.get(name, name).casefold()
        others = (text.casefold() for text in self._texts.values())
        return name not in self._letters and any(t.startswith(own) and t != own for t in others)

    def mentions(self, text: str) -> Iterator[Mention]:
        """The longest at each place, so that `very good` is not read as `good`."""
        tokens = [_Token(_spelling(m[0]), *m.span()) for m in _TOKEN.finditer(text)]
        words, place = tuple(token.word for token in tokens), 0
        while place < len(tokens):
            length, names = self._text_at(words, place)
            start, end = tokens[place].start, tokens[place + max(length, 1) - 1].end
            name = self._letters.get(words[place].upper())
            own = self._words.get(name or "", ())  # In "B. Vitamin C", only B is a letter.
            with_text = bool(own) and words[place + 1 : place + 1 + len(own)] == own
            marked = with_text and text[start].isupper() and text[start + 1] in ".):"
            if name and length <= 1 and (marked or _is_letter(text, start)):
                length = 1 + len(own) * with_text
                yield Mention(name, start, tokens[place + length - 1].end, by_letter=True)
            elif length and not _is_common_word(text, start, end):
                for each in self._spelt_so(names, text[max(0, start - 2) : end + 2]):
                    yield Mention(each, start, end)
            place += max(length, 1)

    def _text_at(self, words: tuple[str, ...], place: int) -> tuple[int, list[str]]:
        for length in sorted(self._lengths.get(words[place], ()), reverse=True):
            if names := self._named.get(found := words[place : place + length]):
                return len(found), names
        return 0, []

    def _spelt_so(self, names: list[str], text: str) -> list[str]:
        return [name for name in names if self._texts[name] in text] or names


def lettered(choices: Sequence[str]) -> Options:
    letters = ascii_uppercase[: len(choices)]
    return Options(dict(zip(letters, choices, strict=True)), {each: each for each in letters})


@lru_cache(16)
def labelled(labels: tuple[str, ...]) -> Options:
    """A label such as `B` or `(B)` is read as a choice's letter is."""
    letters = {m[1].upper(): m[0] for each in labels if (m := cues.LETTER_KEY.fullmatch(each))}
    if len(letters) < sum(bool(cues.LETTER_KEY.fullmatch(each)) for each in labels):
        letters = {}  # Both `a` and `A` are labels.
    spellings = {each.casefold(): each for each in labels if each not in letters.values()}
    return Options({each: each for each in spellings.values()}, letters)


def _words_of(text: str) -> tuple[str, ...]:
    return tuple(map(_spelling, _TOKEN.findall(text)))


def _spelling(word: str) -> str:
    is_decimal = word.endswith("0") and re.fullmatch(r"-?\d+\.\d+", word)
    return word.rstrip("0").rstrip(".") if is_decimal else word.casefold()


def _is_letter(text: str, start: int) -> bool:
    """Whether the letter there names a choice, and is no word, variable or part of a name."""
    before, after = text[max(0, start - 40) : start], text[start + 1 : start + 40]
    if cues.BRACKET_BEFORE.search(before) and after.lstrip("*").startswith((")", "]")):
        return True
    if text[start].islower():
        return bool(cues.NOTHING_BEFORE.search(before) and re.match(r"\)|\W*\Z", after))
    if cues.OPTION_BEFORE.search(before):
        return True
    if cues.VARIABLE_AFTER.match(after) or not cues.VERB_BEFORE.search(before):
        return False
    could_be_word = text[start] == "I" or (text[start] == "A" and not before[-2:-1].islower())
    return not (could_be_word and cues.WORD_AFTER[text[start]].match(after))


def _is_common_word(text: str, start: int, end: int) -> bool:
    """As the `no` of "no idea", the `true` of "a true story", or one character of a word."""
    word = text[start:end].lower()
    if len(word) == 1 and not word.isdigit():
        return bool(re.search(r"\w", text[max(0, start - 1) : start] + text[end : end + 1])) or (
            word.isalpha() and word.isascii() and bool(re.match(r" [a-z]", text[end : end + 2]))
        )
    return word in cues.COMMON_WORDS and bool(cues.NOUN_AFTER.match(text, end))
