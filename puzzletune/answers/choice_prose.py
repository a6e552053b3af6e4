"""Reads which choice a text asserts, where it states none as its answer."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from puzzletune.answers import choice_cues as cues
from puzzletune.answers.options import Mention, Options

_NEAR = 200
"""So many characters on each side of a choice can weigh on it."""
_SHORT_REPLY = 3
_OR = (", or", ", nor", ", or a", ", or an")


class Remark(NamedTuple):
    """What a sentence says of one choice."""

    mention: Mention
    stance: Literal["asserted", "doubted", "denied", "described"]
    ends_clause: bool


def sentences_in(text: str) -> list[str]:
    return [each for each in cues.SENTENCE_END.split(text) if any(map(str.isalnum, each))]


def remarks_in(sentence: str, options: Options) -> Iterator[Remark]:
    denied_until = None
    for mention in options.mentions(sentence):
        before = cues.CLAUSE_BREAK.split(sentence[max(0, mention.start - _NEAR) : mention.start])[
            -1
        ]
        rest = sentence[mention.end : mention.end + _NEAR]
        after = cues.CLAUSE_BREAK.split(rest, maxsplit=1)[0]
        listed = denied_until and sentence[denied_until : mention.start].strip() in _OR
        is_asked = sentence.rstrip().endswith("?") and not options.is_question(mention.name)
        is_operand = sentence[mention.end - 1].isdigit() and cues.OPERATOR.match(rest.lstrip("*"))
        stance: Literal["asserted", "doubted", "denied", "described"] = "asserted"
        denied_after = cues.DENIED_AFTER.match(after) or cues.MARKED_NO.match(rest)
        if listed or denied_after or cues.DENIED_BEFORE.search(before):
            stance, denied_until = "denied", mention.end
        elif cues.DOUBTED.search(f"{before} {after}") or is_asked:
            stance = "doubted"
        elif mention.by_letter and cues.HAS_VERB.match(after) and not cues.PRAISED.search(after):
            stance = "described"  # As in "A is a metal".
        elif is_operand or cues.OWNED.search(before):
            stance = "described"
        yield Remark(mention, stance, not any(map(str.isalnum, after)))


def asserted_in(sentence: str, options: Options) -> list[str]:
    """A choice that is only doubted is none, but beside another it is a rival."""
    remarks = list(remarks_in(sentence, options))
    asserted = [each.mention for each in remarks if each.stance == "asserted"]
    doubted = [each.mention for each in remarks if each.stance == "doubted"]
    rivals = doubted if asserted or len({each.name for each in doubted}) > 1 else []
    named = [each for each in asserted + rivals if each.by_letter] or asserted + rivals
    return list(dict.fromkeys(each.name for each in named))


def chosen_in_prose(text: str, options: Options) -> list[str]:
    """What it concludes with; else what it opens or ends with, if it asserts nothing else."""
    sentences = sentences_in(text)
    said = [asserted_in(sentence, options) for sentence in sentences]
    named = [place for place, names in enumerate(said) if names]
    if not named:
        return []
    if cues.CONCLUSION.search(sentences[named[-1]]) and named[-1] >= len(said) - _SHORT_REPLY:
        return said[named[-1]]
    names = list(dict.fromkeys(name for each in said for name in each))
    in_passing = len(said) > _SHORT_REPLY and not (said[0] or said[-1])
    return [] if in_passing and len(names) == 1 else names
