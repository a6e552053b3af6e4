"""Skills, as the Agent Skills specification defines them: folders that hold a SKILL.md.

An agent is shown the `description` in each one's front matter, and loads those that it needs.
"""

import re
import sys
import textwrap
from contextlib import suppress

import yaml

SKILL_FILE = "SKILL.md"
LONGEST_DESCRIPTION = 1024
_NAME = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(?:-[a-z0-9]+)*")
_FRONT_MATTER = re.compile(r"(?s)---[ \t]*\n.*?\n---[ \t]*(?=\n|\Z)")
_DESCRIPTION = re.compile(r"(?m)^description:[ \t]*([>|][+-]?)?(.*(?:\n+([ \t]+).*)*)")
_MANUAL = re.compile(r"""(?im)^disable-model-invocation:[ \t]*["']?(?:true|yes|on)\b""")


def is_skill_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def front_matter_of(text: str) -> str:
    """The front matter with its two lines of dashes; empty if the text has none."""
    return found[0] if (found := _FRONT_MATTER.match(text)) else ""


def is_manual(text: str) -> bool:
    """Whether Claude Code hides this skill from the model, so that only a person can call it."""
    return bool(_MANUAL.search(front_matter_of(text)))


def description_entry(text: str) -> str:
    """The lines of the front matter that give the description; empty if there are none."""
    return found[0] if (found := _DESCRIPTION.search(front_matter_of(text))) else ""


def description_in(text: str) -> str:
    """The value of the `description:` in a text. A text without that key is itself the value."""
    if not (found := _DESCRIPTION.search(text)):
        return text.strip()
    typed = textwrap.dedent(found[2]).strip()
    if typed.startswith(("'", '"')) and not found[1]:
        with suppress(yaml.YAMLError):
            if isinstance(unquoted := yaml.load(typed, yaml.BaseLoader), str):
                return unquoted
    return typed


def with_description(front_matter: str, description: str) -> str:
    """The front matter with a new description. One that was a block of lines stays one."""

    def entry(old: re.Match[str]) -> str:
        if old[1]:
            lines = filter(None, map(str.strip, description.splitlines()))
            return f"description: {old[1]}" + "".join(f"\n{old[3] or '  '}{x}" for x in lines)
        value = {"description": " ".join(description.split())}
        return yaml.safe_dump(value, allow_unicode=True, width=sys.maxsize).rstrip()

    return _DESCRIPTION.sub(entry, front_matter, count=1)


def new_front_matter(name: str, description: str) -> str:
    """A skill's front matter with no other keys, since some grant tools or run commands."""
    return with_description(f"---\n{yaml.safe_dump({'name': name})}description:\n---", description)


def fault_of_description(description: str) -> str | None:
    """Why an agent, or a validator of skills, would not take it."""
    if not 0 < len(description) <= LONGEST_DESCRIPTION:
        return f"A skill needs a description of 1 to {LONGEST_DESCRIPTION:,} characters."
    if re.search(r"[<>]|---", description) or not "".join(description.split()).isprintable():
        return "A description may hold no angle bracket, row of dashes or control character."
    return None
