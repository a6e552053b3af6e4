"""Tells from their words whether two rules, or two causes of failure, say the same thing."""

import itertools
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

_FUNCTION_WORDS = frozenset(
    """a an the and or but if then than so as at by for from in into of on onto to up with it its
    this that these those there is are was were be been being do does did you your we our they
    their he she i me my have has had will would can could should must may might each every any all
    some also too very just when while which what who how about s t""".split()  # noqa: SIM905
)
_NEGATIONS = frozenset(["not", "no", "never", "don", "avoid", "skip", "ignore", "without", "stop"])
_NOT = "<not>"
_ADVISING = """always please remember note mind make sure ensure careful carefully care take pay
    attention watch keep consider check verify confirm double recheck look try need use important
    rule tip agent first again close closely properly"""
"""Words that any advice may use. They do not say what it is about."""
_WARNING = re.compile(r"\b(?:never|not|don\W?t) (?:forget|overlook|neglect|ignore|skip|fail)\b")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|ly|s|e)$")
_SENTENCE_BREAK = re.compile(r"[.!?]\s+\w")
_REWORDING = 0.6
_SAME_CAUSE = 0.5
_LONGEST_PHRASE = 3


def _stem(word: str) -> str:
    return _ENDING.sub("", word)


_ADVISING_STEMS = frozenset(map(_stem, _ADVISING.split()))
_EMPHASIS = frozenset(map(_stem, ["always", "please"]))


@lru_cache(4096)
def _words(text: str) -> tuple[str, ...]:
    """Stems in order, with one mark for every negation. A warning not to forget is no negation."""
    found = re.findall(r"[^\W_]+", _WARNING.sub("remember", text.lower()))
    return tuple(_NOT if w in _NEGATIONS else _stem(w) for w in found if w not in _FUNCTION_WORDS)


def _topic_words(text: str) -> tuple[str, ...]:
    return tuple(word for word in _words(text) if word not in _ADVISING_STEMS)


@lru_cache(4096)
def _topic(text: str) -> frozenset[str]:
    return frozenset(_topic_words(text) or _words(text))


def same_text(one: str, other: str) -> bool:
    return one.lower().split() == other.lower().split()


def same_advice(one: str, other: str, template: frozenset[str] = frozenset()) -> bool:
    """It errs towards no: taking new advice for old would keep it from ever being tried.

    `template` holds words to pass over, from `template_words`.
    """
    first, second = (_topic(text) - template or _topic(text) for text in (one, other))
    if not first:
        return same_text(one, other)
    if first != second or _is_swap(one, other):
        return False
    # A phrase that is exchanged in place is the point, even if other rules all use its words.
    return not (template and _is_exchange(one, other))


def is_rewording(old: str, new: str) -> bool:
    """For a line that a rewrite put where another was, so that a looser likeness is enough."""
    first, second = _topic(old), _topic(new)
    if any(word == _NOT or word.isdigit() or len(word) == 1 for word in first ^ second):
        return False
    if len(_SENTENCE_BREAK.findall(new)) > len(_SENTENCE_BREAK.findall(old)) and second - first:
        return False
    return _overlap(first, second) >= _REWORDING and not (
        _is_exchange(old, new) or _is_swap(old, new)
    )


def _is_swap(one: str, other: str) -> bool:
    """Whether two words trade places around a third, as in "billing over refunds"."""
    first, second = _topic_words(one), _topic_words(other)
    if sorted(first) != sorted(second):
        return False
    moved = [place for place, word in enumerate(first) if word != second[place]]
    return len(moved) == 2 and moved[1] - moved[0] > 1


def _is_exchange(one: str, other: str) -> bool:
    """Whether one is the other with a short phrase exchanged, such as a label."""
    first, second = (tuple(w for w in _words(text) if w not in _EMPHASIS) for text in (one, other))
    return bool(_shared_template(first, second))


def template_words(texts: Sequence[str]) -> frozenset[str]:
    """The words of the phrasings that these texts reuse for different points."""
    templates = itertools.starmap(_shared_template, itertools.combinations(map(_words, texts), 2))
    return frozenset[str]().union(*templates) - {_NOT}


def answers(rule: str, cause: str, template: frozenset[str]) -> bool:
    """Whether a rule is about a cause of failure, going by the words that they share."""
    first, second = _topic(rule) - template, _topic(cause) - template
    return 2 * len(first & second) > min(len(first), len(second)) > 0


def same_cause(one: str, other: str) -> bool:
    return _overlap(_topic(one), _topic(other)) > _SAME_CAUSE


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / max(len(first | second), 1)


@lru_cache(1 << 16)
def _shared_template(first: tuple[str, ...], second: tuple[str, ...]) -> frozenset[str]:
    """The words that two sentences share, if one is the other with a short phrase exchanged."""
    start = _shared_start(first, second)
    end = _shared_start(first[start:][::-1], second[start:][::-1])
    phrases = [set(words[start : len(words) - end]) - _ADVISING_STEMS for words in (first, second)]
    if not all(phrases) or phrases[0] & phrases[1] or max(map(len, phrases)) > _LONGEST_PHRASE:
        return frozenset()
    # In "Check parity" and "Guess parity" the shared word is the topic, not a template.
    is_template = start > 0 and (end > 0 or start >= len(phrases[0]))
    return frozenset(first[:start] + first[len(first) - end :]) if is_template else frozenset()


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = zip(first, second, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def similarities(texts: Sequence[str]) -> NDArray[np.float64]:
    """The cosine of each two texts' sets of words: 1 for the same words, 0 for none in common."""
    columns: dict[str, int] = {}
    held = [[columns.setdefault(word, len(columns)) for word in _words(text)] for text in texts]
    vectors = np.zeros((len(texts), len(columns)))
    for row, words in enumerate(held):
        vectors[row, words] = 1 / np.sqrt(max(len(set(words)), 1))
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, 1)
    return cosines
