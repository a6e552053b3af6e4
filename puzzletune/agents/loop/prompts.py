"""The prompts of a loop's nodes: the texts that `optimize` evolves, one component each."""

import re
from pathlib import Path

from puzzletune.agents.loop.loopfile import Loopfile
from puzzletune.errors import InputError
from puzzletune.prompts.reading import clean_prompt, read_prompt

_DEFAULTS = {
    "planner": "Write a short numbered plan for the task. Say how the result can be checked.",
    "executor": "Do the task. Check your work before you finish.",
    "critic": "Review the work against the task. Pass it only if the evidence shows it is done.",
    "judge": "Judge the work against the task and any rubric, and give it a score.",
    "synthesizer": "Merge what the others found into one short list, the most important first.",
}
_PLAN_CRITIC = "Review the plan. Fail it if following it would not get the task done."


def prompt_name(node: str) -> str:
    """The name of a node's prompt: an identifier, since DSPy holds it in an attribute."""
    name = re.sub(r"[^a-z0-9]", "_", node.lower())
    return f"{name}_prompt" if name[:1].isalpha() else f"node_{name}_prompt"


def role_prompts(loop: Loopfile, executor_default: str | None) -> dict[str, str]:
    """The prompt of each node but a tester. The members of a panel share theirs."""
    defaults = _DEFAULTS | ({"executor": executor_default} if executor_default else {})
    prompts = {
        prompt_name(name): clean_prompt(node.prompt or "")
        or (_PLAN_CRITIC if node.role == "critic" and loop.plans(name) else defaults[node.role])
        for name, node in loop.graph.items()
        if node.has_agent
    }
    return prompts | (_read_evolved(loop.prompts, list(prompts)) if loop.prompts else {})


def _read_evolved(path: Path, names: list[str]) -> dict[str, str]:
    """Reads prompts as `optimize` writes them: each under `## <name>`, or one bare text."""
    before, *parts = re.split(r"(?m)^## (\w+_prompt)[ \t]*$", read_prompt(path))
    if not parts and len(names) == 1:
        return {names[0]: before}
    evolved = dict(zip(parts[::2], map(clean_prompt, parts[1::2]), strict=True))
    bad = [name for name, text in evolved.items() if name not in names or not text]
    if bad or not evolved:
        problem = f"`## {bad[0]}` is empty or matches no node" if bad else "it has no sections"
        headings = ", ".join(f"`## {name}`" for name in names)
        raise InputError(f"{path}: {problem}. Put each prompt under one of {headings}.")
    return evolved
