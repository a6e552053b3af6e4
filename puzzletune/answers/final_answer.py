"""Decides which of the values in a submission is its final answer, if any is."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from puzzletune.answers import cues
from puzzletune.answers.claims import Claim, Rank, agree, claim_in, last_box
from puzzletune.answers.closing import result_of
from puzzletune.answers.echo import echoed, identified
from puzzletune.answers.keys import Key, tokens_of
from puzzletune.answers.markup import BOX
from puzzletune.answers.quantity import Match
from puzzletune.answers.reading import Reading
from puzzletune.answers.sentences import Sentence, sentences_of

MOST_SENTENCES = 2000
_WORKING = 20
"""So many sentences are searched for the result that an answer repeats."""
UNREADABLE = "What is given as the answer cannot be read as a whole."
_SEVERAL = "The submission gives more than one answer, or hedges the one that it gives."
_POINTER = r"(?<!; if )(?<!, if )\b(?:this|that|it|which|the above|(?:the|my) (?:answer|result))"


class NoFinalAnswer(Exception):
    def __init__(self, status: Literal["no_answer", "ambiguous"], reason: str) -> None:
        self.status, self.reason = status, reason


def final_answer(
    submitted: str, key: Key, question: str = "", *, stated_only: bool = False
) -> Reading:
    """The final answer, or raises NoFinalAnswer. With `stated_only`, no value in prose counts."""
    sentences = sentences_of(submitted, key)
    if len(sentences) > MOST_SENTENCES:
        raise NoFinalAnswer("no_answer", f"The submission is over {MOST_SENTENCES:,} sentences.")
    claims = {
        index: claim
        for index, sentence in enumerate(sentences)
        if (claim := claim_in(sentence, sentences[max(0, index - _WORKING) : index], key))
        and not _is_provisional(claim, last=index == len(sentences) - 1)
        and not (claim.rank is Rank.STATED and _is_aside(claim, key))
    }
    if sentences and not stated_only and (closing := _closing(claims, sentences, key)):
        claims[len(sentences) - 1] = closing
    if sentences and not stated_only:
        claims = dict(sorted((claims | _echoes(claims, sentences, question, key)).items()))
    if _outranks_listings(claims, sentences):
        claims = {index: claim for index, claim in claims.items() if not sentences[index].listing}
        sentences = [Sentence("", "") if sentence.listing else sentence for sentence in sentences]
    claims, start = _still_standing(claims, sentences)
    claims = _in_context(claims, sentences)
    if not claims:
        if start:
            raise NoFinalAnswer("no_answer", "The submission takes back its answer.")
        if any(cues.HEDGE.search(sentence.text) for sentence in sentences):
            raise NoFinalAnswer("ambiguous", _SEVERAL)
        raise NoFinalAnswer("no_answer", "The submission states no final answer that can be read.")
    index = _chosen(claims, sentences)
    claim = claims[index]
    if claim.reading is None or claim.reading.match is Match.UNREADABLE:
        if re.search(r"\b(?:or|between|either)\b", sentences[index].text):
            raise NoFinalAnswer("ambiguous", _SEVERAL)
        raise NoFinalAnswer("no_answer", UNREADABLE)
    if claim.rank < Rank.RESULT and _buries_key(claim, key):
        raise NoFinalAnswer("no_answer", UNREADABLE)
    if claim.reading.qualified or _is_hedged(index, claims, sentences, start, key):
        raise NoFinalAnswer("ambiguous", _SEVERAL)
    _check_nothing_follows(index, claims, sentences, key)
    if claim.rank < Rank.RESULT and (
        (stated_only and not (claim.alone and index == 0))
        or any(cues.GAVE_UP.search(sentence.text) for sentence in sentences[start:])
        or any(cues.STILL_TO_DO.search(sentence.text) for sentence in sentences[index + 1 :])
    ):
        raise NoFinalAnswer("no_answer", "The submission stops before it reaches an answer.")
    return claim.reading


def _closing(claims: dict[int, Claim], sentences: Sequence[Sentence], key: Key) -> Claim | None:
    """The result of the last sentence, unless a value is put forward more plainly."""
    *working, last = sentences
    plainest = Rank.SET_OFF if cues.CONCLUSION.match(last.text) else Rank.STATED
    if last.heading or last.listing or any(c.rank > plainest or c.alone for c in claims.values()):
        return None
    result = result_of(last.text, [each.text for each in working[-_WORKING:]], key)
    own = claims.get(len(working))
    if not result or (own and own.rank):
        return None
    if own and own.reading and own.reading.match is not Match.UNREADABLE:
        # It may have read more of the same value, as in `1/3 = 0.33`.
        result = own.reading if result.text in own.reading.text else result
    return Claim(Rank.STATED, result, last.text.rpartition(result.text)[0], closes=True)


def _echoes(
    claims: dict[int, Claim], sentences: Sequence[Sentence], question: str, key: Key
) -> dict[int, Claim]:
    """The last sentence, if it answers in the question's words. For a text key, the first too."""
    found, last = {}, len(sentences) - 1
    for index in {last, 0 if key.kind == "text" else last}:
        sentence, own = sentences[index], claims.get(index)
        reading = None if last else identified(sentence.text, question, key)
        reading = reading or echoed(sentence.text, question, key)
        lead_in = sentences[index - 1].text if index else ""
        is_set_aside = lead_in.endswith(":") and cues.PROVISIONAL.search(lead_in)
        if reading and not (
            is_set_aside or sentence.heading or sentence.listing or BOX in sentence.marked
        ):
            rank = max(own.rank if own else Rank.STATED, Rank.STATED if index else Rank.SET_OFF)
            found[index] = Claim(rank, reading, alone=not index, closes=index == last)
    return found


def _buries_key(claim: Claim, key: Key) -> bool:
    """Whether longer prose holds a text key, and may be right: "It was the Beatles in 1968"."""
    if key.kind != "text" or not claim.reading or claim.reading.match is not Match.DIFFERENT:
        return False
    said, wanted = tokens_of(claim.reading.text), tokens_of(key.text)
    return len(said) > len(wanted) + 1 and f" {' '.join(wanted)} " in f" {' '.join(said)} "


def _check_nothing_follows(
    index: int, claims: dict[int, Claim], sentences: Sequence[Sentence], key: Key
) -> None:
    """Raises NoFinalAnswer if the last box, or a later answer in words, is not the chosen one."""
    chosen = claims[index]
    assert chosen.reading
    boxes = ((i, last_box(sentences[i], key)) for i in reversed(range(index, len(sentences))))
    position, box = next(((i, box) for i, box in boxes if box), (index, chosen.reading))
    is_part = position == index and box.text in chosen.reading.text
    one_of_several = key.kind == "group" and sentences[index].marked.count(BOX) > 1
    if not agree(box, chosen.reading) and not (
        is_part and (one_of_several or chosen.reading.match is not Match.SAME)
    ):
        raise NoFinalAnswer("ambiguous", _SEVERAL)
    for later, sentence in enumerate(sentences[index + 1 :], index + 1):
        claim, parts = claims.get(later), cues.LINK.split(sentence.text)
        concludes = len(parts) > 1 and cues.CONCLUSION.match(sentence.text)
        if claim and claim.reading is None:
            said = sentence.text.removeprefix(claim.before)
        elif concludes and not claim and chosen.rank is Rank.STATED:
            said = parts[-1]
        else:
            continue
        if not cues.COMMENT.match(said.strip()):
            raise NoFinalAnswer("no_answer", UNREADABLE)


def _is_provisional(claim: Claim, *, last: bool) -> bool:
    before = cues.MOVED_ON.split(claim.before)[-1]
    closing_box = claim.boxed and last
    return bool(cues.PROVISIONAL.search(cues.PREMISE.sub("", before) if closing_box else before))


def _is_aside(claim: Claim, key: Key) -> bool:
    """A check, or a count beside a word: "Length: 13"."""
    count = claim.reading and re.match(r"\d", claim.reading.text)
    wants_words = key.kind == "text" and not re.search(r"\d", key.text)
    return bool(cues.ASIDE.search(claim.before) or (count and wants_words))


def _outranks_listings(claims: dict[int, Claim], sentences: Sequence[Sentence]) -> bool:
    """What a program printed counts for more than its source, so it takes a plainer answer."""
    printed = any(sentence.listing and sentence.text.startswith("$ ") for sentence in sentences)
    return any(
        not printed or claim.rank >= Rank.RESULT or claim.alone or _is_named(claim)
        for index, claim in claims.items()
        if claim.reading and claim.rank >= Rank.SET_OFF and not sentences[index].listing
    )


def _in_context(claims: dict[int, Claim], sentences: Sequence[Sentence]) -> dict[int, Claim]:
    """The claims, less a write-up's description of its answer, and with its later notes demoted."""
    named = (
        index
        for index, claim in claims.items()
        if claim.rank and (_is_named(claim) or cues.LABEL.fullmatch(sentences[index - 1].text))
    )
    last_named = max(named, default=0)
    last_boxed = max((i for i, c in claims.items() if c.boxed), default=0)
    kept: dict[int, Claim] = {}
    answered = in_notes = False
    for index, sentence in enumerate(sentences):
        if sentence.heading or (":" in sentence.text[:20] and cues.NOTES.match(sentence.text)):
            in_notes = answered and bool(cues.NOTES.match(sentence.text))
        if not (claim := claims.get(index)):
            continue
        if claim.reading is None:
            if index < last_named and cues.DESCRIPTION.search(sentence.text):
                continue
        elif in_notes and not _is_named(claim):
            closes = index == last_boxed if claim.boxed else cues.TOTAL.search(claim.before)
            if not closes or claim.reading.qualified:
                claim = replace(claim, rank=Rank.STATED, alone=False)
        elif claim.rank >= Rank.ANSWER or (claim.alone and _opens(index, sentences)):
            answered = True
        kept[index] = claim
    return kept


def _concludes(claim: Claim) -> bool:
    return claim.closes or bool(cues.CONCLUSION.match(claim.before))


def _is_named(claim: Claim) -> bool:
    return bool(cues.CONCLUSION.match(claim.before) or cues.LABEL.search(claim.before))


def _opens(index: int, sentences: Sequence[Sentence]) -> bool:
    return index == 0 or (index == 1 and sentences[0].heading)


def _still_standing(
    claims: dict[int, Claim], sentences: Sequence[Sentence]
) -> tuple[dict[int, Claim], int]:
    """The claims from the last retraction on, and where that is."""
    start, latest = 0, None
    for index, sentence in enumerate(sentences):
        if latest is not None and (reading := claims[latest].reading):
            # "That was wrong", after a word on an earlier try, is about that try.
            on_earlier = cues.PROVISIONAL.search(sentences[index - 1].text) and latest < index - 1
            pointed = re.search(_POINTER + cues.REFUTED, sentence.text, re.IGNORECASE)
            value = re.escape(reading.text[:200])
            named = reading.text[:200] in sentence.text and re.search(
                rf"(?<![\w.]){value}{cues.REFUTED}|\bnot {value}(?!\w)", sentence.text
            )
            about_other = pointed and re.search(r"\d", sentence.text[: pointed.start()])
            if (
                named
                or cues.CORRECTION.search(sentence.text)
                or (pointed and not on_earlier and not about_other)
            ):
                start, latest = index, None
        if index in claims:
            latest = index
    return {index: claim for index, claim in claims.items() if index >= start}, start


def _chosen(claims: dict[int, Claim], sentences: Sequence[Sentence]) -> int:
    """The last of the plainest claims. It overrules its equals only by drawing a conclusion."""
    top = max(claim.rank for claim in claims.values())
    equals = [index for index, claim in claims.items() if claim.rank == top]
    equals = [index for index in equals if claims[index].reading] or equals
    last = max(claims)
    concludes = _concludes(claims[last]) and last == len(sentences) - 1
    opens = _opens(equals[0], sentences)
    if top <= Rank.SET_OFF and concludes and not (opens and claims[equals[0]].alone):
        return last
    *earlier, index = equals
    claim = claims[index]
    rivals = [claims[other] for other in earlier if not agree(claims[other].reading, claim.reading)]
    if not rivals:
        exact = [i for i in equals if (r := claims[i].reading) and r.match is Match.SAME]
        if any((r := claims[i].reading) and r.qualified for i in equals):
            raise NoFinalAnswer("ambiguous", _SEVERAL)
        goes_on = not opens or (not claim.alone and cues.ONWARD.search(claims[last].before))
        if top is Rank.SET_OFF and goes_on and not agree(claim.reading, claims[last].reading):
            raise NoFinalAnswer("ambiguous", _SEVERAL)
        return exact[-1] if exact else index
    steps = all(rival.before.strip() not in ("", claim.before.strip()) for rival in rivals)
    listed = sentences[index].item or claim.before.endswith(":")
    closes = index == len(sentences) - 1 and (not listed or cues.TOTAL.search(claim.before))
    if top is Rank.STATED and steps and closes:
        return index
    if steps and _is_named(claim) and all(rival.boxed for rival in rivals):
        return index
    raise NoFinalAnswer("ambiguous", _SEVERAL)


def _is_hedged(
    index: int, claims: dict[int, Claim], sentences: Sequence[Sentence], start: int, key: Key
) -> bool:
    claim = claims[index]
    if cues.HEDGE.search(claim.before) or re.search(r"(?i)\botherwise\b", claim.before):
        return True
    for other, rival in claims.items():
        listed = other == index + 1 or (other == index - 1 and claim.alone and not claim.before)
        if listed and rival.alone and not agree(rival.reading, claim.reading):
            return True
        later_answer = other > index and rival.rank >= Rank.ANSWER and rival.reading
        if later_answer and not agree(rival.reading, claim.reading):
            return True
    # A labelled answer settles the doubts that came before it.
    first = index + 1 if claim.rank >= Rank.RESULT or _concludes(claim) else start
    for position, sentence in enumerate(sentences[first:], first):
        text, other_claim = sentence.text, claims.get(position)
        if position == index or cues.ASIDE.match(text) or cues.AGREEMENT.search(text):
            continue
        if cues.HEDGE.search(text) and (
            key.kind == "text" or re.search(r"\d|π|can't|cannot", text)
        ):
            return True
        if other_claim and cues.CONTRAST.search(text) and _rivals(claim, other_claim):
            return True
    return False


def _rivals(first: Claim, second: Claim) -> bool:
    """Whether two claims give different values that are alike enough to answer one question."""
    if not (first.reading and second.reading) or agree(first.reading, second.reading):
        return False
    few, many = sorted(len(re.findall(r"\d", r.text)) for r in (first.reading, second.reading))
    return many <= 2 * few + 1
