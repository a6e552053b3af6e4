"""Asks a small reflection model for one rule, and finds a whole new prompt in a reply."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from puzzletune.core.model import Reply
from puzzletune.errors import ContextFull, ProviderError
from puzzletune.optimization.feedback import excerpt
from puzzletune.optimization.search import Search

_RULE = """\
An assistant solves puzzles by writing Python code. Its attempts failed for these reasons:
{symptoms}

Write one short rule that tells the assistant what its code must do to avoid this."""
_DIRECT_RULE = """\
An assistant has these instructions:
{prompt}

It failed on this task: {statement}
{outcome}

Write one short, general rule that tells the assistant how to avoid such a mistake."""
_RULE_OPENING = "Rule: Always"
_REFUSAL = re.compile(r"(?:I\W?m |I am )?sorry\b|I (?:can\W?t|cannot|won\W?t)\b", re.IGNORECASE)


@dataclass(frozen=True)
class ReflectionExample:
    """One rollout, as reflection sees it."""

    statement: str
    feedback: str

    @property
    def symptom(self) -> str | None:
        """The digest's first line, without its label; None for a success."""
        found = re.match(r"Failed \(\w+\)\. (.*)", self.feedback)
        return found[1] if found else None


def add_rule(
    search: Search, prompt: str, failures: Sequence[ReflectionExample], *, draw: int
) -> tuple[str, str]:
    """The prompt with one more rule, or nothing if there is none; and the reply."""
    symptoms = Counter(filter(None, (each.symptom for each in failures))).most_common(1)
    symptom = symptoms[0][0] if symptoms else None
    shown = next((each for each in failures if each.symptom == symptom), None)
    request = rule_request(search, prompt, symptom, shown)
    rule, reply = ask_for_a_rule(search.reflect, request, draw)
    return f"{prompt}\n{rule}" if rule else "", reply.text


def rule_request(
    search: Search, prompt: str, symptom: str | None, failure: ReflectionExample | None
) -> str:
    """A small model is lost in whole traces, so it gets one symptom, or one short exchange."""
    if not (search.direct and failure):
        return _RULE.format(symptoms=f"- {symptom}" if symptom else "")
    graded = failure.feedback.partition("\nGrader: ")[2].partition("\nThe agent took")[0]
    several = search.baseline.prompts.values() if prompt == search.baseline.text else [prompt]
    return _DIRECT_RULE.format(
        prompt=excerpt("\n".join(text.partition("\n")[0] for text in several), 400),
        statement=excerpt(failure.statement, 400),
        outcome=excerpt(graded, 600),
    )


def ask_for_a_rule(reflect: Callable[..., Reply], request: str, draw: int) -> tuple[str, Reply]:
    messages = [
        {"role": "user", "content": request},
        {"role": "assistant", "content": _RULE_OPENING},
    ]
    try:
        reply = reflect(messages, draw, max_tokens=80, stop=["\n"])
    except ContextFull:
        raise context_too_small() from None
    return _rule_in(reply.text), reply


def _rule_in(reply: str) -> str:
    """A reply may go on from the opening, or ignore it and be a sentence of its own."""
    line = reply.strip().partition("\n")[0].replace("**", "").strip()
    if line[:1].islower() and not line.startswith(("always ", "rule:")):
        return f"Always {line}"
    rule = re.sub(r"(?i)^[-#>\s]*(?:\d\.\s)?(?:[\w' ]{0,30}\brule\b[\w ]{0,20}:\s*)?", "", line)
    rule = rule[1:-1] if re.fullmatch(r'"[^"]*"', rule) else rule
    is_remark = rule.endswith(":") or _REFUSAL.match(rule) or " " not in rule
    return "" if is_remark else rule[:1].upper() + rule[1:]


def context_too_small() -> ProviderError:
    return ProviderError(
        "The request does not fit the reflection model's context. Choose a larger "
        "--reflection-model, or set `reflection_style: rule`."
    )


def new_instructions(reply: str) -> tuple[str, bool]:
    """The last outermost fenced block, or else the whole reply; and whether it is complete."""
    reply = re.sub(r"(?s)<think>.*?</think>", "", reply)
    blocks: list[list[str]] = []
    fences: list[str] = []
    for line in reply.splitlines():
        fence = re.fullmatch(r"\s*(`{3,})\s*([\w-]*)\s*", line)
        closes = bool(fence and fences and not fence[2] and len(fence[1]) >= len(fences[-1]))
        if closes:
            fences.pop()
        if fences:
            blocks[-1].append(line)
        if fence and not closes:
            if not fences:
                blocks.append([])
            fences.append(fence[1])
    if not blocks:
        text = "" if _REFUSAL.match(reply.strip()) else reply.strip().strip("`")
    elif len(blocks) > 1 and re.fullmatch(r"(?s)```\w*\n.*\n```", reply.strip()):
        text = reply.strip().partition("\n")[2].removesuffix("```")  # It holds blocks of its own.
    else:
        text = "\n".join(blocks[-1])
    try:
        return str(json.loads(text)["new_instruction"]), not fences
    except (ValueError, KeyError, TypeError, RecursionError):
        return text, not fences
