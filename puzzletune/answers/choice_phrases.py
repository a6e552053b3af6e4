"""Reads the choice that a phrase gives, as opposed to one that it merely mentions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from puzzletune.answers import choice_cues as cues
from puzzletune.answers.options import Mention, Options, is_common_word

PHRASE_CHARS = 600
_LEAD_CHARS = 200
_MOST_FILLERS = 4
_MOST_JOINED = 10


class Statement(NamedTuple):
    """A place where a reply gives its answer. It has no names if that is none of the choices."""

    names: list[str]
    start: int
    end: int
    by_letter: bool = False


def given_at(text: str, start: int, options: Options, *, stated: bool = False) -> Statement:
    """The choices that the phrase at `start` consists of, as in "a bug, since" and "A or B".

    Where an answer is `stated`, or after "a", words may describe it: "a bug in the app".
    """
    phrase = text[start : start + PHRASE_CHARS]
    line = phrase.lstrip(" \n*_:" if stated else "").partition("\n")[0]
    end, joint = start + phrase.find(line) + len(line), ""
    given, mentions = Statement([], start, start), list[Mention]()
    while len(mentions) < _MOST_JOINED and (found := list(_openings(line, options))):
        whole = [m for m, article in found if _ends_phrase(m, described=stated or article)]
        mention = whole[0] if whole else found[-1][0]
        if mentions and not _is_joined(mentions[-1], joint, mention):
            break
        mentions.append(mention)
        if whole:
            names = list(dict.fromkeys(name for each in mentions for name in each.names))
            given = Statement(names, start, end - len(mention.rest), mentions[0].by_letter)
        joint = "".join(cues.JOINT.findall(mention.rest))
        line = mention.rest[len(joint) :]
    return given


def _is_joined(first: Mention, joint: str, second: Mention) -> bool:
    """Whether two mentions list two choices. In "(B) 12" only the letter counts."""
    is_listed = bool(re.search(r"[\w,/]", joint)) or second.by_letter
    return is_listed or not (first.by_letter or "." in joint)


def _openings(line: str, options: Options) -> Iterator[tuple[Mention, bool]]:
    """A choice at the start, or after words such as "most likely a"; and whether after "a"."""
    article = False
    for _ in range(_MOST_FILLERS + 1):
        if mention := options.opening(line):
            yield mention, article
        if not (filler := cues.FILLER.match(line)):
            return
        line, article = line[filler.end() :], article or bool(filler["article"])


def _ends_phrase(mention: Mention, *, described: bool) -> bool:
    rest = mention.rest
    if cues.WITHDRAWN.match(rest) and not mention.is_marked:
        return False
    if cues.STOP.match(rest) or (described and cues.APPROVED.match(rest)):
        return True
    if mention.is_marked:
        return not cues.VERB.match(rest)
    if is_common_word(mention.word):  # As in "No it is not", unlike "no idea" and "A stone".
        return bool(cues.PRONOUN.match(rest) or (described and re.match(" [A-Z]", rest)))
    words = re.split(r"\bthat\b", cues.CLAUSE_BREAK.split(rest, maxsplit=1)[0])[0]
    described = (described or bool(cues.KIND.match(rest))) and not mention.word[-1].isdigit()
    return described and bool(re.match(r" \w", rest)) and not cues.NOT_MEANT.search(words)


def lead_up_to(text: str, place: int) -> str:
    """The words of a clause before a place in it."""
    return cues.CLAUSE_BREAK.split(text[max(0, place - _LEAD_CHARS) : place])[-1]


def is_meant(lead: str) -> bool:
    return not (cues.NOT_MEANT.search(lead) or cues.DOUBT.search(lead))


def approved(text: str, options: Options) -> Iterator[Statement]:
    """The choices that the text calls right, as in "Choice B is correct"."""
    for praise in cues.APPROVED.finditer(text):
        lead, _, subject = lead_up_to(text, praise.start()).rpartition(" that ")
        said = given_at(subject, 0, options)
        asked = text[praise.end() : praise.end() + 1] == "?"
        if is_meant(lead) and not asked and not re.search(r"\w", subject[said.end :]):
            yield said._replace(start=praise.start(), end=praise.end())


def asserted(text: str, options: Options) -> Iterator[Statement]:
    """The choices that the text asserts, as in "It is a bug", with any that it only "could be".

    A number is left out, since it may be a step of the working.
    """
    start = 0
    for sentence in cues.SENTENCE_END.split(text):
        start = text.index(sentence, start)
        plain, doubted = list[Statement](), list[Statement]()
        for link in () if sentence.endswith("?") else cues.LINK.finditer(sentence):
            said = given_at(sentence, link.end(), options)
            is_number = not said.by_letter and re.match(
                r"[\W_]*\d", sentence[said.start : said.end]
            )
            lead = lead_up_to(sentence, link.start()) + link[0] if said.names else ""
            if lead and not (is_number or cues.NOT_MEANT.search(lead)):
                (doubted if cues.DOUBT.search(lead) else plain).append(said)
        for said in plain:
            names = said.names + [name for each in doubted for name in each.names]
            yield Statement(names, start + said.start, start + said.end, said.by_letter)
        start += len(sentence)
