"""The words with which a reply states a choice, in English and a few in Chinese.

Most lists say what may stand around a choice. Any other wording makes it a mere mention.
"""

import re

from puzzletune.answers.cues import any_of

_NOUNS = (
    "answer|label|class|classification|category|sentiment|intent|verdict|prediction|rating|decision"
)
_BEST = "correct|right|best|better|final|closest|(?:most )?(?:likely|appropriate|accurate|suitable)"
_SO = "so|therefore|thus|hence|finally|overall|in conclusion|in summary|consequently"
_BECAUSE = "because|since|as|given|due|based|according|which|where|while|but|rather|and (?:it|not)"

SENTENCE_END = re.compile(r"\n|(?<=[^\W_]{2}[.!?])\s|(?<=[)*$%°\d\"][.!?])\s|(?<=[。！？])")
CLAUSE_BREAK = any_of(rf"[,;:—，；：。\n]|[.!?] | - |\b(?:{_SO}|because|since|but|which)\b")
CONCLUSION = any_of(rf"\b(?:{_SO})\b|所以|因此|故")
CONCLUDING_SENTENCE = any_of(rf"(?:\n|[.!?] )\W?(?:{_SO})\b")
NEXT_QUESTION = re.compile(r"\n[#*]* ?(?:Q|Question) ?:")
"""A model that was shown examples may go on to invent one."""

FIELD = re.compile(rf"(?:final|predicted|correct)?(?:{_NOUNS}|choice|option|result|output)")
"""The name of a JSON field or a tag that holds the answer, without its spaces."""

# Before a choice.
ANSWER_LINE = any_of(
    rf"(?:\b(?:{_NOUNS}|(?:{_BEST}|my) (?:choice|option|response)|(?:choice|option)(?=\W*:))"
    r"(?: (?:letter|choice|option))?"
    r"(?: \([^()\n]{0,40}\)| (?:to|for|of|from|among|in|that|here|based)\b[^\n.:]{0,200}?)??"
    r"[*_\" ]*+(?:(?P<colon>[:=]|- |\n)|(?:is|(?:would|should|must|will|seems to|appears to) be)\b)"
    r"|\bi(?: would|'d| will|'ll)? (?:choose|pick|select|go with)\b"
    r"|答案(?:选项)?[是为為：:]|故选|故選)"
)
LINK = any_of(
    r"\b(?:is|are|was|were|be|it's|that's|seems|(?:looks|sounds) like|will|would|say|call it"
    r"|expresses|conveys|has(?=[\w ]{1,40} (?:sentiment|tone)\b)|falls (?:under|into)"
    r"|belongs (?:to|in)|corresponds to|match(?:es|ing)"
    rf"|(?:classif|categori[sz]|label|rat|mark)\w*(?: \w+){{0,3}}? as|{_SO})\b",
    r"[是为為选]|=(?=[ *]*\([A-Z]\))|(?=\(option [A-Z]\))",
)
"""In prose, it says what something is."""
FILLER = any_of(
    r"\W*?(?:(?P<article>an?)|the|options?|choices?|letter|about|(?:related|equal|closest) to"
    r"|approximately|therefore|thus|indeed|still|clearly|definitely|most|mostly|mainly|likely"
    r"|probably|very|i think|i believe|either|written|in|for)\b|选项|非常|很|一[个条]"
)
"""Words that may stand between an answer line or a link and the choice."""
DOUBT = any_of(r"\b(?:maybe|perhaps|possibl[ey]|might|may|could|either)\b")
"""In the words that lead up to a choice: it is one of several."""
NOT_MEANT = any_of(
    r"\b(?:not|no|never|n?either|nor|nothing|none|nobody|cannot|hardly|unlikely|doubt|wrong"
    r"|incorrect|opposite|least|if|whether|unless|suppose|assum\w+|there|avoid"
    r"|(?:al)?though|while|at first)\b|n't|[不没无]",
    r"(?<!\bi )(?<!\bwe )(?<!\bi'd )(?<!\bi would )\b(?:says?|said|thinks?|thought|claims)\b",
)
"""In the words around a choice: it is denied, supposed or someone else's."""
ANOTHER = any_of(
    r"\b(?:common|tempting|obvious|naive|(?:an)?other|alternat|second|runner|first|initial|previous"
    r"|original|possible|each|whose|reject|exclud|ruled|eliminat)[a-z]*(?: \w+)?\W*\Z",
    r"\b(?:this|that) \Z",
)
"""Before a word such as "answer": it is not the reply's own."""

# After a choice.
JOINT = any_of(r"\A(?:[ ,;./(&]|(?:or|and|nor|maybe|perhaps|possibly|also)\b|[或和、])++")
"""Between two choices that are given together."""
STOP = any_of(rf" *(?:\Z|[.,;:!(—。，；的☀-🫿]|-+ (?!\d)|<[/|]|因为|(?:{_BECAUSE})\b)")
KIND = any_of(rf"(?: in)? (?:{_NOUNS}|tone|overall)\W*\Z")
"""As in "the billing category"."""
PRONOUN = any_of(r" (?:it|they|he|she|we|i|you|there|this|the)\b")
VERB = any_of(r" ?(?:is|are|was|does|do|has|would|can|seems)\b")
WITHDRAWN = any_of(r" ?\?|[:=][\"'* ]*+(?:no|false|wrong|incorrect)\b(?! \w)|,? \(?(?:or|unless)\b")
APPROVED = any_of(
    rf" (?:is|would be|seems) (?:therefore )?(?:the answer|(?:the )?(?:{_BEST})(?<!likely))\b",
    r" (?:is the most likely|fits best|makes the most sense)\b|: yes\b",
)

# After an answer.
CORRECTION = any_of(
    r"(?:\A|(?<=[\n.!?,;—]))\W{0,4}(?:(?:but|hmm+|oh|no),? )?(?:wait|actually|correction|oops"
    r"|sorry(?! (?:to|for|about)\b)|on (?:second thought|reflection))\b"
)
"""A different answer after this replaces the one before."""
RETRACTION = any_of(
    r"\b(?:scratch that|never mind|i take (?:that|it) back|i was wrong|i made a mistake)\b",
    r"\A\W*(?:(?:but|no|hmm+|wait|actually|however)\W+)*(?:that|this)(?: answer)?(?: is|'s| was) "
    r"(?:wrong|incorrect|not (?:right|correct))\b",
    r"\banswer(?: \([^()]{0,40}\))?(?: is|:)? (?:impossible|unknown|unclear|cannot be \w+ed)\b",
)
"""The answer before no longer stands, even if no other follows."""
