"""Checks that each claim in REPORT.md quotes a source. It cannot tell if the report is complete."""

import re
import sys
from pathlib import Path

CLAIM = re.compile(r'(?:[-*] +)?(?P<text>.*\w.*?) *\[(?P<source>[^:\]]+): *"(?P<quote>.+)"\]\.?')
SOURCES = Path(__file__).parent / "sources"


def figures(text):
    return {figure.replace(",", "") for figure in re.findall(r"\d+(?:[,.]\d+)*", text)}


def holds(source, quote):
    """Word for word, and with no word or figure cut in two."""
    return re.search(rf"(?<![\w,]){re.escape(quote)}(?!\w|,\d)", source)


def lines():
    text = Path("REPORT.md").read_text(encoding="utf-8-sig") if Path("REPORT.md").is_file() else ""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def claims():
    return [claim for claim in map(CLAIM.fullmatch, lines()) if claim]


def problems():
    sources = {f"sources/{f.name}": " ".join(f.read_text().split()) for f in SOURCES.glob("*.md")}
    if not claims():
        yield "REPORT.md is missing, or holds no cited claim."
    for line in lines():
        claim = CLAIM.fullmatch(line)
        if not claim:
            if not line.startswith("#") or figures(line):
                yield f"No citation: {line}"
        elif not holds(sources.get(claim["source"], ""), claim["quote"]):
            yield f"{claim['source']} does not hold the quote: {claim['quote']}"
        elif len(claim["quote"].split()) < 5:
            yield f"The quote is under five words: {claim['quote']}"
        elif not figures(claim["text"]) <= figures(claim["quote"]):
            yield f"A figure is not in the quote: {claim['text']}"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or 0)
