"""A text as its words, without letter case, spacing or punctuation."""

import re
import unicodedata

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
"""Thai, Lao, Japanese and Chinese have no spaces, so each character counts as a word."""
_PUNCTUATION = ".,:;!?¿¡'\"`«»。、،؟।\\-\u2010-\u2027"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[^\s_{_PUNCTUATION}]")


def words_of(text: str) -> list[str]:
    """The words in lower case. A bracket or `+` is one too, since in a formula it has a meaning."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
