"""Compares texts by the words that they share. Rare words count most, in any language."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[np.float64]
Words = tuple[str, ...]

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Japanese and Chinese put no space between words."""
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_LONGEST_TOPIC = 3


def words_in(text: str) -> Words:
    """The words in lower case. In a script without spaces, each two characters are a word."""
    words = []
    for found in _WORD.finditer(text.casefold()):
        run = found[0]
        words += [run[n : n + 2] for n in range(max(1, len(run) - 1))] if found[1] else [run]
    return tuple(words)


def is_unspaced(word: str) -> bool:
    return bool((found := _WORD.match(word)) and found[1])


words_of_rule = lru_cache(1 << 13)(words_in)


def phrases(words: Words, length: int) -> set[Words]:
    """Each run of so many words."""
    return set(zip(*(words[start:] for start in range(length)), strict=False))


class WordIndex:
    """Finds the texts that hold some words."""

    def __init__(self, texts: Sequence[Collection[str]]) -> None:
        self._size = len(texts)
        self._holders = defaultdict[str, list[int]](list)
        for number, words in enumerate(texts):
            for word in set(words):
                self._holders[word].append(number)

    def matches(self, words: Iterable[str]) -> Array:
        """For each text, the weight of those of the words that it holds."""
        weights = np.zeros(self._size)
        for word in self._known(words):
            weights[self._holders[word]] += self._weight(word)
        return weights

    def weight(self, words: Iterable[str]) -> float:
        """The total weight of those of the words that any text holds."""
        return sum(map(self._weight, self._known(words)))

    def _known(self, words: Iterable[str]) -> list[str]:
        return [word for word in dict.fromkeys(words) if word in self._holders]

    def _weight(self, word: str) -> float:
        """The square of its inverse document frequency."""
        return math.log((self._size + 1) / len(self._holders[word])) ** 2


def similarities(texts: Sequence[Collection[str]]) -> Array:
    """The TF-IDF cosine of each two texts: 1 for the same words, 0 for none in common."""
    counts = Counter(word for words in texts for word in dict.fromkeys(words))
    column = {word: number for number, word in enumerate(counts)}
    weights, places = [], []
    for row, words in enumerate(texts):
        rarity = {word: 1 + math.log(len(texts) / counts[word]) for word in words}
        length = math.hypot(*rarity.values())
        weights += [each / length for each in rarity.values()]
        places += [(row, column[word]) for word in rarity]
    rows, columns = np.array(places, dtype=np.intp).reshape(-1, 2).T
    vectors = sparse.csr_array((weights, (rows, columns)), shape=(len(texts), len(column)))
    cosines: Array = (vectors @ vectors.T).toarray()
    np.fill_diagonal(cosines, 1)
    return cosines


def overlap(one: str, other: str) -> float:
    """The share of two texts' words that both hold."""
    first, second = set(words_of_rule(one)), set(words_of_rule(other))
    return len(first & second) / max(len(first | second), 1)


def topics(texts: Sequence[Words]) -> list[Words]:
    """Each text without a phrasing that the others reuse.

    Beside "Check the units first", the topic of "Check the signs first" is "signs". A text whose
    phrasing is its own stays whole.
    """
    fillers = defaultdict[tuple[Words, Words], set[Words]](set)
    for words in set(texts):
        for start, end in _gaps(len(words)):
            fillers[words[:start], words[end:]].add(words[start:end])

    def topic(words: Words) -> Words:
        def uses(gap: tuple[int, int]) -> tuple[int, int]:
            start, end = gap
            own, others = set(words[start:end]), fillers[words[:start], words[end:]]
            return sum(own.isdisjoint(other) for other in others), start - end

        gap = max(_gaps(len(words)), key=uses, default=None)
        return words[gap[0] : gap[1]] if gap and uses(gap)[0] else words

    return list(map(topic, texts))


def _gaps(length: int) -> list[tuple[int, int]]:
    """The places that a topic can have. The first word is never one: it is often the verb."""
    return [
        (start, start + size)
        for size in range(1, min(_LONGEST_TOPIC, length // 2) + 1)
        for start in range(1, length - size + 1)
    ]
