"""Reads a critic's verdict, and decides from all the verdicts whether the work is verified."""

import re
from collections.abc import Sequence

from puzzletune.agents.loop.loopfile import Policy
from puzzletune.agents.loop.record import Verdict

FORMAT = (
    "End your reply with these lines:\n"
    "VERDICT: pass|fail\n"
    "EVIDENCE: what you saw that decides it\n"
    "SCORE: a number from 0 to 1 (optional)"
)
GRAMMAR = r'root ::= "VERDICT: " ("pass" | "fail") "\nEVIDENCE: " [^\n]{1,200}'
"""Holds a local model to the format, in llama.cpp's notation."""
EVIDENCE_CHARS = 1000

_FIELD = re.compile(r"[\s>#*_`+.)\d-]*(verdict|evidence|score)[\s*_`]*:[\s*_`]*(.*)", re.I)
# A copy of the format's own line, `pass|fail`, is no verdict.
_STATUS = re.compile(r"(pass|fail)(?:ed)?(?![a-z])(?![\s*_`]*(?:[|/]|or\s+(?:pass|fail)))", re.I)
# Nor is a copy of its range, `0..1`, a score.
_SCORE = re.compile(r"(?!0\.\.1)(\d*[.,]?\d+)\s*(?:(%)|(?:/|out of)\s*(\d+))?")


def parse_verdict(reply: str, threshold: float) -> Verdict | None:
    """The last verdict in the reply. A pass that scores below `threshold` is a failure."""
    passed, score = None, None
    evidence: list[str] = []
    in_evidence = False
    for line in reply.splitlines():
        if not (found := _FIELD.fullmatch(line)):
            if in_evidence:
                evidence.append(line)
            continue
        field, value = found[1].lower(), found[2]
        if in_evidence := field == "evidence":
            evidence = [value]
        elif field == "score":
            score = _read_score(value)
        elif status := _STATUS.match(value):
            passed = status[1].lower() == "pass"
    if passed is None:
        return None
    # With no EVIDENCE line, the reasons are in the prose.
    text = " ".join(" ".join(evidence or [reply]).split())[:EVIDENCE_CHARS]
    if passed and score is not None and score < threshold:
        passed, text = False, f"Scored {score:g}, below the threshold of {threshold:g}. {text}"
    return Verdict(passed=passed, evidence=text, score=score)


def _read_score(value: str) -> float | None:
    if not (found := _SCORE.match(value[:40])):
        return None
    score = float(found[1].replace(",", ".")) / (100 if found[2] else int(found[3] or 1) or 1)
    return score if score <= 1 else None


def satisfied(policy: Policy, votes: Sequence[tuple[bool, float]]) -> bool:
    """Whether the votes meet the policy. Each says if a node passed the work, and its weight."""
    passing = [weight for passed, weight in votes if passed]
    if not passing:
        return False
    if policy.quorum:
        return len(passing) >= policy.quorum
    if policy.weighted:
        return sum(passing) / sum(weight for _, weight in votes) >= policy.weighted - 1e-9
    return len(passing) == len(votes)
