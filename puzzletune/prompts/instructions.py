"""Seeded files that an agent is to follow, such as AGENTS.md or a folder of skills."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

from puzzletune.prompts.skills import LONGEST_DESCRIPTION
from puzzletune.text.wording import shorten

Delivery = Literal["text", "path", "nothing"]
"""What an agent's prompt says of such a file or folder."""

_MARKDOWN = re.compile(
    r"(?is)(?:.*/)?(?!(?:licen[cs]e|notice|changelog)\b)[^/]+\.(?:md|mdc|markdown)"
)
_DESCRIPTION = re.compile(r"(?m)^description:[ \t]*[>|+-]*(.*(?:\n[ \t].*)*)")


def files_under(roots: Iterable[str], files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files at or below the roots, each of which is the path of a file or a folder."""
    prefixes = tuple(f"{root}/" for root in roots)
    return {path: files[path] for path in sorted(files) if f"{path}/".startswith(prefixes)}


def is_advice(path: str) -> bool:
    """Whether it is a Markdown file, and no licence or the like."""
    return bool(_MARKDOWN.fullmatch(path))


def text_paths(root: str, files: Mapping[str, bytes]) -> list[str]:
    """The file itself, or the advice in a folder."""
    return [p for p in files_under([root], files) if p == root or is_advice(p)]


def briefing(instructions: Mapping[str, Delivery], files: Mapping[str, bytes]) -> str:
    """What to add to an agent's prompt."""
    parts = []
    for root, delivery in instructions.items():
        texts = {path: plain_text(files[path]) for path in text_paths(root, files)}
        if delivery == "text":
            parts += [
                f'Follow the instructions in this file.\n<file path="{path}">\n{text}\n</file>'
                for path, text in texts.items()
                if text
            ]
        elif delivery == "path" and root in texts:
            parts.append(f"Follow the instructions in {root}. Read it first, unless you have it.")
        elif delivery == "path" and texts:
            parts.append(
                "These files hold instructions. Before you start, read those that bear on the "
                f"task, and follow them.\n{_listing(texts)}"
            )
    return "\n\n".join(parts)


def text_of(content: bytes) -> str:
    """A file's text as `open` gives it: without a byte order mark, and with line feeds."""
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))


def plain_text(content: bytes) -> str:
    return text_of(content).strip()


def _listing(texts: Mapping[str, str]) -> str:
    """Lists the files as agents list skills: each with the description in its front matter."""
    lines = []
    for path, text in texts.items():
        front_matter = text.partition("\n---")[0] if text.startswith("---\n") else ""
        found = _DESCRIPTION.search(front_matter)
        about = " ".join(found[1].split()) if found else ""
        about = shorten(about, LONGEST_DESCRIPTION, mark="…", keep_end=False)
        lines.append(f"- {path}: {about}" if about else f"- {path}")
    return "\n".join(lines)
