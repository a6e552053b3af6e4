"""Reads which of a few known choices a reply settles on.

The forms of an answer are tried in a fixed order, from the most explicit down to prose. The first
that names a choice decides, unless the reply takes that answer back.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from puzzletune.answers import choice_cues as cues
from puzzletune.answers.choice_phrases import (
    PHRASE_CHARS,
    Statement,
    approved,
    asserted,
    given_at,
    is_meant,
    lead_up_to,
)
from puzzletune.answers.cut_off import finished_part
from puzzletune.answers.options import Options, plain_text
from puzzletune.text.json_values import outer_json_values
from puzzletune.text.thinking import split_text
from puzzletune.text.wording import shorten

_READ_CHARS = 20_000
"""The most characters that are read. A longer reply is cut in the middle."""
_MOST_CORRECTIONS = 5
_WORDS_AFTER_A_CHOICE = 20
_OPENING_SENTENCES = 2
_CLOSING_SENTENCES = 4
_TAG = re.compile(r"<([\w-]{1,30})>([^<>]{1,600})</\1>")
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
_NAMED_LINE = re.compile(r"\W*+([^\W\d]++(?: [^\W\d]{2,})?)\W*:(.+)")


def chosen_in(reply: str, options: Options, *, cut_off: bool = False) -> list[str]:
    """One choice if the reply settles on it; several or none if it does not.

    Of a reply that was `cut_off`, only an answer that it stated in full counts.
    """
    text = shorten(split_text(reply)[1], _READ_CHARS, mark="\n")
    if whole := options.whole(plain_text(text)):
        return [] if cut_off and options.begins_another(whole) else [whole]
    if (names := _in_json(text, options)) is not None:
        rest = plain_text(text.rpartition("}")[2])
        return _unless_taken_back(names, rest, options, _MOST_CORRECTIONS, cut_off=cut_off)
    text = plain_text(_BOX.sub(r"<box>\1</box>", finished_part(text) if cut_off else text))
    parts = dict.fromkeys([cues.NEXT_QUESTION.split(text, maxsplit=1)[0], text])
    read = (_settled(part, options, _MOST_CORRECTIONS, cut_off=cut_off) for part in parts)
    return next(filter(None, read), [])


def stated_alone(reply: str, options: Options) -> str | None:
    """The choice that is all of a JSON field, a tag or a line such as `Rating: 4`."""
    text = shorten(split_text(reply)[1], _READ_CHARS, mark="\n")
    named = [*_TAG.finditer(text), *filter(None, map(_NAMED_LINE.fullmatch, text.splitlines()))]
    parts = [value for found in outer_json_values(text) for value in _fields(found, named=True)]
    names = set(map(options.whole, parts + [each[2] for each in named if _is_field(each[1])]))
    return names.pop() if len(names) == 1 else None


def _settled(text: str, options: Options, corrections: int, *, cut_off: bool) -> list[str]:
    for form in _BEFORE_A_CUT if cut_off else _FORMS:
        if statements := [each for each in form(text, options) if each.names]:
            # A letter is plainer than a choice's text, which may be a step of the working.
            standing = _standing(
                [each for each in statements if each.by_letter] or statements, text
            )
            rest = text[standing.end :]
            return _unless_taken_back(standing.names, rest, options, corrections, cut_off=cut_off)
    return []


def _standing(statements: list[Statement], text: str) -> Statement:
    """The first, unless a later one corrects it or concludes the reasoning. Else all of them."""
    standing = statements[0]
    for later in statements[1:]:
        between = text[standing.end : later.start]
        replaces = cues.CORRECTION.search(between) or _concludes(between)
        names = later.names if replaces else _distinct(standing.names + later.names)
        standing = later._replace(names=names)
    return standing


def _concludes(before: str) -> bool:
    lead = cues.SENTENCE_END.split(before[-PHRASE_CHARS:].rstrip())[-1]
    return bool(cues.CONCLUSION.search(lead))


def _unless_taken_back(
    names: list[str], rest: str, options: Options, corrections: int, *, cut_off: bool
) -> list[str]:
    """The choices that still stand after `rest`, which follows the answer that gave `names`."""
    turn = cues.RETRACTION.search(rest) or cues.CORRECTION.search(rest)
    if not (turn and corrections):
        return _distinct(names + [n for each in _final_lines(rest, options) for n in each.names])
    rest = rest[turn.end() :]
    denials = re.finditer(r"(?:not|n't)(?: be)? ", rest[:PHRASE_CHARS])
    denied = any(given_at(rest, each.end(), options).names == names for each in denials)
    taken_back = cut_off or denied or turn.re is cues.RETRACTION
    return _settled(rest, options, corrections - 1, cut_off=cut_off) or names * (not taken_back)


def _stated(text: str, start: int, options: Options) -> Statement:
    """What stands where an answer is announced: a choice, or a sentence that asserts one."""
    if (given := given_at(text, start, options, stated=True)).names:
        return given
    phrase = text[start : start + PHRASE_CHARS]
    sentence = cues.SENTENCE_END.split(phrase.lstrip(" \n*_:"))[0]
    names = _distinct(name for each in asserted(sentence, options) for name in each.names)
    return Statement(names, start, start + phrase.find(sentence) + len(sentence))


def _in_json(text: str, options: Options) -> list[str] | None:
    """A field with a name such as `label`; else any field that holds just a choice.

    Empty if the reply is one object whose field for the answer holds something else.
    """
    for found in reversed(list(outer_json_values(text))):
        stated = [_stated(plain_text(value), 0, options) for value in _fields(found, named=True)]
        others = filter(None, map(options.whole, _fields(found, named=False)))
        if names := [name for each in stated for name in each.names] or list(others):
            return _distinct(names)
        if stated and text.strip("`json \n").endswith("}"):
            return []
    return None


def _fields(value: Any, *, named: bool) -> Iterator[str]:
    for name, field in value.items() if isinstance(value, dict) else ():
        is_own = not cues.ANOTHER.search(name.replace("_", " "))
        if _is_field(name) if named else is_own and (isinstance(field, str) or len(value) == 1):
            for item in field if isinstance(field, list) else [field]:
                if not isinstance(item, dict | list):
                    yield item if isinstance(item, str) else json.dumps(item)


def _is_field(name: str) -> bool:
    return bool(cues.FIELD.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _tags(text: str, options: Options) -> Iterator[Statement]:
    for tag in _TAG.finditer(text):
        if _is_field(tag[1]):
            yield _stated(tag[2], 0, options)._replace(start=tag.start(), end=tag.end())


def _boxes(text: str, options: Options) -> Iterator[Statement]:
    for tag in _TAG.finditer(text):
        if tag[1] == "box" and is_meant(lead_up_to(text, tag.start())):
            yield given_at(tag[2], 0, options)._replace(start=tag.start(), end=tag.end())


def _answer_lines(text: str, options: Options, *, final: bool = False) -> Iterator[Statement]:
    for cue in cues.ANSWER_LINE.finditer(text):
        lead = lead_up_to(text, cue.start())
        lead = " ".join(lead.split(" ")[-3:]) if cue["colon"] else lead
        is_ours = is_meant(lead) and not cues.ANOTHER.search(lead)
        if is_ours and (not final or "final" in (lead[-8:] + cue[0]).lower()):
            said = _stated(text, cue.end(), options)
            if said.names or cue["colon"] == ":":
                yield said


def _final_lines(text: str, options: Options) -> Iterator[Statement]:
    return _answer_lines(text, options, final=True)


def _first_line(text: str, options: Options) -> list[Statement]:
    """A reply that opens with a choice, as "No, it is not" does, and goes on to list no other."""
    given = _by_line(text, options)
    return given[:1] * (len({each.names[0] for each in given if each.names}) == 1)


def _last_line(text: str, options: Options) -> list[Statement]:
    """A last line that says little more than a choice, and is not the end of a list of them."""
    *earlier, last = _by_line(text, options) or [Statement([], 0, 0)]
    names = [each.names for each in earlier]
    is_listed = any(names[-2:]) and last.names not in names
    return [last] * (not is_listed and len(text[last.end :].split()) <= _WORDS_AFTER_A_CHOICE)


def _by_line(text: str, options: Options) -> list[Statement]:
    return [
        _on_line(line, options) for line in re.finditer(".+", text) if re.search(r"\w", line[0])
    ]


def _on_line(line: re.Match[str], options: Options) -> Statement:
    given = given_at(line.string, line.start(), options)
    named = _NAMED_LINE.fullmatch(line[0][:PHRASE_CHARS])
    if named and is_meant(named[1]) and not cues.ANOTHER.search(named[1]):
        whole = options.whole(named[2])
        given = Statement([whole], *line.span()) if whole and not given.names else given
    is_step = re.match(r"\W*\d+(?:[.)] +| [a-z])\w", line[0]) and not options.whole(line[0])
    return given._replace(names=[]) if is_step else given


def _prose(text: str, options: Options) -> list[Statement]:
    """What is asserted at the start or the end of a reply, and not in passing.

    After a stated answer that is none of the choices, only a conclusion counts.
    """
    stated = [each.end for form in (_tags, _answer_lines) for each in form(text, options)]
    if not (found := [each for each in asserted(text, options) if each.start > max([0, *stated])]):
        return []
    before, rest = text[: found[0].start], text[found[-1].end :]
    if _concludes(text[: found[-1].start]):
        return found * (_sentences(rest) <= _CLOSING_SENTENCES)
    opens = _sentences(before) <= _OPENING_SENTENCES and not cues.CONCLUDING_SENTENCE.search(rest)
    return found * (not stated and (opens or _sentences(rest) == 1))


def _sentences(text: str) -> int:
    """How many it reaches into."""
    return sum(any(map(str.isalpha, each)) for each in cues.SENTENCE_END.split(f"it{text}"))


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


_Form = Callable[[str, Options], Iterable[Statement]]
_STATED: tuple[_Form, ...] = (_tags, _boxes, _final_lines, _answer_lines)
_FORMS = (*_STATED, _first_line, approved, _last_line, _prose)
_BEFORE_A_CUT = (*_STATED, _first_line)
"""The line at which a reply was cut off is not its last."""
