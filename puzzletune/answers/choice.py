"""Reads which of a few known choices a reply settles on."""

import re
from collections.abc import Sequence
from functools import lru_cache

_CUE = re.compile(
    r"\\boxed\{|\b(?:answer|label|class|category|choice|(?:correct|best) option)\b[*_\" ]*"
    r"(?:is\b(?! (?:based|chosen|derived|supported)\b)|would be\b|[:=\n])",
    re.IGNORECASE,
)
_DECORATION = " \t\n*_`'\"“”‘’()[]{}.:!$"
_DENIAL = re.compile(
    r"(?i)(?:\bnot|n['\u2019]t|\bnever|\bneither|\bnor|\bthan|\bnon)\W{1,4}(?:\w+ )?\Z|\bno \Z"
    r"|[不非没沒无無][是有属屬于於太算]{0,2}\Z|不(?:是|属于|屬於|算)\w{1,4}\Z"
)
_IN_A_WORD = r"[^\W\u3400-\u9fff]"
"""Chinese puts no space between words."""
_BEFORE_A_CHOICE = "是为為选選择擇案项項或和得"
"""After other Chinese characters a letter is part of a name, as in that of vitamin C."""
_LETTER = re.compile(
    rf"(?<![^\W{_BEFORE_A_CHOICE}]|['\u2019./-])([A-Z])(?!{_IN_A_WORD}|['\u2019/-]|\.\w)"
)
_WORD_BY_ITSELF = re.compile(r"[AI] (?!is\b|or\b|and\b)[a-z]")
_END_OF_ANSWER = re.compile(r'\n|(?<=\w\w)[.!] |,? (?:because|since|as) |", *"\w+":')
_LETTER_AS_SENTENCE = re.compile(
    r"([A-Z])[)*]*\.\** (?=[A-Z])(?!.*(?:\b(?:or|and) \(?[A-Z]\b|\b[A-Z][.)] \w))"
)
_NO_BEFORE_NOUN = re.compile(r"no (?!or\b|and\b|but\b)\w")
_READ_CHARS = 20_000


def labels_chosen(reply: str, labels: Sequence[str]) -> list[str]:
    """One label if the reply settles on it; several or none if it does not."""
    by_spelling = {_spelling(label): label for label in labels}
    pattern = _pattern(tuple(sorted(by_spelling)))
    for part in _conclusions(reply):
        if whole := by_spelling.get(_spelling(part.strip(_DECORATION))):
            return [whole]
        text = _spelling(part)
        found = [match for match in pattern.finditer(text) if not _denied(text, match.start())]
        # In "Yes, there is no doubt", the `no` is no answer.
        found = [
            m for m in found if m[0] != "no" or not _NO_BEFORE_NOUN.match(text, m.start())
        ] or found
        if found or pattern.search(text):
            return list(dict.fromkeys(by_spelling[match[0]] for match in found))
    return []


def letters_chosen(reply: str, letters: str, choices: Sequence[str] = ()) -> list[str]:
    """A reply may give the text of a choice in place of its letter."""
    for letter, choice in zip(letters, choices, strict=False):
        for marker in (f"{letter}. ", f"{letter}) "):  # In "B. Vitamin C", only B is a letter.
            reply = reply.replace(marker + choice, marker + choice.lower())
    for part in _conclusions(reply):
        if _CUE.search(reply) and (stated := _LETTER_AS_SENTENCE.match(part)):
            part = stated[1] if stated[1] in letters else part
        if (whole := part.strip(_DECORATION).upper()) in list(letters):
            return [whole]
        named = [
            match
            for match in _LETTER.finditer(part)
            if match[1] in letters and not _WORD_BY_ITSELF.match(part, match.start())
        ]
        if named:
            return list(dict.fromkeys(m[1] for m in named if not _denied(part, m.start())))
        if choices and (texts := labels_chosen(part, choices)):
            return [letters[choices.index(text)] for text in texts]
    return []


def _conclusions(reply: str) -> list[str]:
    """Where to look, in turn. A stated answer is final: nothing before it counts."""
    reply = reply.strip()[-_READ_CHARS:]
    if cues := list(_CUE.finditer(reply)):
        stated = reply[cues[-1].end() :].strip(_DECORATION)
        return [_END_OF_ANSWER.split(stated, maxsplit=1)[0]]
    lines = [line for line in reply.splitlines() if line.strip()]
    alone = [line for line in (*lines[-1:], *lines[:1]) if len(line.split()) <= 3]
    return [*alone, reply] if len(lines) == 1 or len(alone) < 2 else [reply]


def _denied(text: str, place: int) -> bool:
    return bool(_DENIAL.search(text[max(0, place - 24) : place]))


def _spelling(text: str) -> str:
    return re.sub(r"[\s_]+", " ", text.casefold()).strip()


@lru_cache(64)
def _pattern(spellings: tuple[str, ...]) -> re.Pattern[str]:
    """The longest first, so that `very good` is not read as `good`."""
    words = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    # A single Chinese character is part of too many words.
    inside = _IN_A_WORD if all(len(each) > 1 for each in spellings) else r"\w"
    return re.compile(rf"(?<!{inside})(?<!\d\.)(?:{words})(?!{inside}|\.\d)")
