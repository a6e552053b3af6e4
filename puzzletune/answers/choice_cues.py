"""The words by which a reply states, denies or doubts a choice, in English and a few in Chinese."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# What tells a choice's letter, or a label, from an ordinary word.
LETTER_KEY = re.compile(r"\(?([A-Za-z])[).]?")
BRACKET_BEFORE = re.compile(r"(?<![A-Za-z\d])[(\[]\**\Z")
NOTHING_BEFORE = re.compile(r"(?:\A|\n|:)\W*\Z")
OPTION_BEFORE = _any(r"(?:\b(?:options?|choices?|answers?|letter)|选项|選項)[ *\"'(]*\Z")
VERB_BEFORE = _any(
    r"(?:\A|[\n,;:(]|[.!?] |\b[A-Z]/|[是为為选選择擇案或和得。，：、]"
    r"|\b(?:is|are|be|was|it's|so|thus"
    r"|hence|therefore|think|believe|say|choose|pick|select|with|or|and|nor|not|but|than|as|either"
    r"|neither|both|only|maybe|perhaps|possibly|probably|likely|definitely|clearly|actually))"
    r"[ *_`\"'${#>-]*\Z"
)
"""A letter after any other word is a name, as in "vitamin C"."""
VARIABLE_AFTER = re.compile(r" ?[=<>+^_]|['/-][a-z]|\.\w|\([A-Za-z]\)")
WORD_AFTER = {
    "A": re.compile(r" (?!(?:is|or|and|as|because|since|would|could|[a-z]+[^\Wsui]s)\b)[a-z\d]"),
    "I": re.compile(r" (?!(?:is|or|and)\b)[a-z]"),
}
"""The letter is the article or the pronoun."""
COMMON_WORDS = frozenset({"no", "true", "false", "none", "other"})
NOUN_AFTER = _any(
    r"[ -](?!(?:or|and|but|because|since|as|is|it|it's|they|he|she|we|i|you|there|this|that|the"
    r"|an?|not|for|based|according)\b)\w"
)

# What introduces a stated answer.
_NOUNS = (
    "answer|label|class|classification|category|sentiment|intent|verdict|prediction|rating|decision"
)
_BEST = r"correct|right|best|final|closest|nearest|most \w+|appropriate"
FIELD = re.compile(rf"(?:final|predicted|correct)?(?:{_NOUNS}|choice|option|result|output)")
"""The name of a JSON field or a tag, without its spaces."""
SIDE_FIELD = _any(r"alternat|second|runner|closest|reject|exclud|other")
"""In the name of a JSON field: its choice is not the answer."""
ANSWER_LINE = _any(
    rf"(?:\b(?:{_NOUNS}|(?:{_BEST}|my) (?:choice|option|response)|(?:choice|option)(?=\W*:))"
    r"(?: (?:letter|choice|option))?"
    r"(?: \([^()\n]{0,40}\)| (?:to|for|of|from|among|in|that|here|based)\b[^\n.:]{0,200}?)??"
    r"[*_\" ]*+(?:(?P<colon>[:=]|- |\n)|(?:is|(?:would|should|must|will|seems to|appears to) be)\b)"
    r"|\bi(?: would|'d| will|'ll)? (?:choose|pick|select|go with"
    r"|(?:classify|categori[sz]e|label) (?:it|this)(?: \w+)? as)\b"
    r"|答案(?:选项)?[是为為：:]|故选|故選)"
)
SHORT_ANSWER = re.compile(r"[:>][*\s]*+(?:[^\s<]++ ?){1,3}(?:</|\Z)")
"""A stated answer of a few words, as opposed to an explanation after "Answer:"."""
REJECTED = _any(
    r"\** (?:is|does)(?: (?:wrong|incorrect)|(?: not|n't) (?:the )?(?:right|correct|apply|fit))\b",
    r"\? no\b",
)
"""Straight after a stated choice: "Answer: billing does not apply"."""
APPROVED = _any(
    r"\A[^\n.,;:]{0,6}?\b(?:is|would be) (?:therefore |thus )?"
    rf"(?:correct|right|the (?:answer|{_BEST})\b)"
)
"""After a choice: "B is correct"."""
NOT_OURS = _any(
    r"\b(?:wrong|incorrect|common|tempting|obvious|naive|other|another|alternative|second(?:ary)?"
    r"|first|initial|previous|original|possible|each|whose)(?: \w+)? \W*\Z",
    r"\b(?:if|whether|unless|suppose|assume|assuming|might (?:think|say)|(?:not|n't) (?:think|say"
    r"|sure|mean|believe)|(?:people|you|some|many) (?:think|say|said))\b[^,;:]*\Z",
)
"""Before "answer is": that answer is only spoken of."""
POINTS_BACK = _any(r"\b(?:this|that) \Z")
"""Before "answer is": what follows may describe the answer."""
JOINED = _any(
    r"[^\w\n]*+(?:(?:or|and|nor|maybe|perhaps|possibly|also|options?|choices?|或|和)\b[^\w\n]*+)*+"
)
"""Between two choices that are given together."""
LEAD_IN = _any(
    r"(?:\W|_|(?:options?|choices?|letter|therefore|thus|probably|clearly|most likely)\b|选项)*+"
)
NEXT_QUESTION = re.compile(r"\n[#*]* ?(?:Q|Question) ?:")
"""A model that was shown examples may go on to invent one."""

# What weighs on a choice in prose.
SENTENCE_END = re.compile(r"\n|(?<=[^\W_]{2}[.!?])\s|(?<=[)*\d\"][.!?])\s|(?<=[。！？])")
CLAUSE_BREAK = _any(
    r"[,;:—，；：]|\. | - |\b(?:but|because|since|so|therefore|thus|hence|while|whereas|although"
    r"|though|which|where|who|when|and (?=it|is|the|this|i\b))\b|\bas(?= it| the| they| there)"
)
DENIED_BEFORE = _any(
    r"\b(?:not(?! only)|no(?! doubt| or\b)|never|neither|nor|nothing|none|cannot|without|unlike"
    r"|unrelated|than|instead of|except|hardly|far from|unable|impossible|unlikely"
    r"|doubt(?<!no doubt)|rules? out|rul(?:ed|ing) out|eliminat\w+|exclud\w+|reject\w*"
    r"|opposite|free (?:of|from))\b|n't\b|\bnon\W?\Z",
    r"[不没沒无無]\w{0,6}\Z|非\Z",
)
DENIED_AFTER = _any(
    r"\A\W*(?:(?!it\b|they\b|s?he\b|there\b)\w+\W+){0,6}?"
    r"(?:(?:is|are|was|does|do|would|can|could|seems?) ?(?:not|n't|never)\b"
    r"|can't|(?:is|are|was|be|seems?|looks?) (?:\w+ )?(?:wrong|incorrect|unlikely|irrelevant|out"
    r"|excluded|eliminated|a distractor)\b|has nothing)",
    r"\A\W*(?:no|wrong|incorrect)\W*\Z",
)
MARKED_NO = _any(r"[\"'*]*+ ?[:=?][\"'* ]*+(?:no|false|wrong|incorrect)[\"'*]*+ ?(?:[,.;(}-]|\Z)")
"""After a choice: `Spam: no`, or `"spam": false`."""
OWNED = _any(r"\b(?:your|my) \Z")
"""Before a label: it is an ordinary word, as in "Thank you for your request"."""
DECLINED = _any(r"\bi(?: cannot| can't| won't|(?:'m| am) unable to) (?:help|assist|answer)\b")
DOUBTED = _any(
    r"\b(?:maybe|perhaps|possibl[ey]|might|may|could(?! not)|if|whether|either|unless|suppose"
    r"|unsure|unclear|let me|let's|consider|check|tempting|at first)\b"
)
HAS_VERB = _any(r"\A\W{0,3} ?(?:is|are|was|has|have|can|would|[a-z]+[^\Wsui]s)\b")
OPERATOR = re.compile(r" ?[+*×/^=]| - \d")
"""After a number: it is part of the working."""
PRAISED = _any(r"\b(?:best|right|correct|fits|most|closest|matches|answer|works|one)\b")
CONCLUSION = _any(
    r"\b(?:so|therefore|thus|hence|finally|overall|in conclusion|in summary|consequently)\b",
    "所以|因此|故",
)
CORRECTION = _any(
    r"(?:\A|(?<=[\n.!?,;—]))\W{0,4}(?:(?:but|hmm+|oh|no),? )?(?:wait|actually|correction|oops"
    r"|sorry(?! (?:to|for|about)\b)"
    r"|on (?:second thought|reflection))\b"
)
"""A different answer after this replaces the one before."""
ADDITION = _any(r"\b(?:also|too|as well)\b")
"""In a sentence that adds to the answer, and replaces nothing."""
RETRACTION = _any(
    r"\b(?:scratch that|never mind|i take (?:that|it) back|i was wrong|i made a mistake)\b",
    r"\A\W*(?:(?:but|no|hmm+|wait|actually|however)\W+)*(?:that|this)(?: answer)?(?: is|'s| was) "
    r"(?:wrong|incorrect|not (?:right|correct))\b",
    r"\banswer(?: \([^()]{0,40}\))? (?:is (?:impossible|unknown|unclear)|cannot be determined)\b",
    r"\bfinal answer\W+(?:unknown|unclear|unsure)\b",
)
"""The answer before no longer stands, even if no other follows."""
