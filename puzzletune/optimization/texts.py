"""What a search's texts are, prompts or files, and all that depends on which."""

import os
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from puzzletune.config.imports import names_after_at
from puzzletune.core.arm import Arm
from puzzletune.core.records import Step
from puzzletune.files.tree import lineage
from puzzletune.optimization.best_files import write_best_files, write_best_prompts
from puzzletune.prompts.instructions import is_advice
from puzzletune.prompts.skills import (
    SKILL_FILE,
    description_entry,
    description_in,
    fault_of_description,
    front_matter_of,
    is_skill_name,
    new_front_matter,
)
from puzzletune.text.console import say
from puzzletune.text.wording import shorten

_PLAIN_PATH = re.compile(r"(?:\w[\w.-]*/){0,5}\w[\w.-]*")
_LONGEST_PATH = 200
"""The most bytes in a new file's path. A file system takes 255 for a name."""
_OUTSIDE = ("/", "~", ".")
_RUN_ON_LOADING = re.compile(r"(?<!\S)!`[^`\n]+`|(?m:^[ \t]*```!(?s:.*))")
"""Claude Code runs such a command when it loads a skill."""
_TITLE = re.compile(r"# [^\n]*(?=\n|\Z)")
_CLAUDE_SKILLS = ".claude/skills"
_NOTES = "project-notes"
_NOTES_DESCRIPTION = "Lessons from earlier tasks in this project. Use at the start of every task."
_PROMPTS = ' The agent has several prompts. Name the one at fault with "file": "<its name>".'
_FILES = ' The instructions are files in the agent\'s workspace. Name one with "file": "<path>".'
_NEW_FILE = (
    ' To start a Markdown file in {}, give its path as "file" and all its content as "text".'
)
_NEW_SKILL = (
    ' To start a skill for a kind of task that none covers, give "{}/<name>/SKILL.md" as "file", '
    "with a name of lower-case letters, digits and hyphens. Its text is the whole file: front "
    "matter with that `name` and a `description` of what it is for and when to use it, a title, "
    "and its rules, with a heading for each topic that has more than two lines."
)
_LOADING = (
    " The agent sees only a skill's description until it chooses to load the skill. If it did not "
    "load one that it needed, replace that description: give the new value as the text, and "
    "keep the words that are right."
)


class UnusablePathError(Exception):
    """Says why a search may not make the file that an edit names."""


class NewFile(NamedTuple):
    path: str
    frame: str
    """Its front matter and title, which any candidate that has the file holds."""
    body: str


class PromptTexts:
    """The prompts of an agent. Each instructs its own part of it, and none can be added."""

    roots: Sequence[str] = ()
    """The files and folders that `--evolve` named."""
    are_templates = True
    """Whether a placeholder in a text may get filled."""
    hold_examples = True
    """Whether an agent that sends example lines as turns of the chat finds them in these texts."""
    share_a_reader = False
    """Whether a rule may move from one text to another."""
    spare_files: Mapping[str, str] = {}
    """The file for rules that name none, with its frame, if there is no text to start from."""

    def are_named(self, count: int) -> bool:
        """Whether a request shows each text's name."""
        return count > 1

    def default(self, shown: Collection[str], own_turn: str) -> str:
        """The text that an addition goes to, if nothing says where."""
        return own_turn

    def guidance(self, count: int) -> str:
        """What a request for edits says of where they can go."""
        return _PROMPTS * (count > 1)

    def description(self, part: str) -> str:
        """The lines of a front matter that an edit may replace; empty for any other part."""
        return ""

    def objection(self, text: str) -> str | None:
        """Why a search may not write this into a text of this kind."""
        return None

    def new_file(self, name: str, text: str, known: Collection[str]) -> NewFile | None:
        """For an addition that may be a whole file. None if only the `known` texts can be named."""
        return None

    def loaded(self, names: Collection[str], steps: Sequence[Step]) -> dict[str, bool]:
        """For each skill among these texts that the agent had to load: whether it did."""
        return {}

    def write_winner(self, out: Path, baseline: Arm, best: Arm) -> None:
        write_best_prompts(out, baseline, best)

    def announce_start(self, source: str) -> None:
        """Tells the user what it means that a search starts from the winner in another folder."""

    def limit_in_version_1(self, limit: int, size: int) -> int:
        """The length that `max_prompt_chars` allowed texts of this size in a plan of version 1."""
        return limit if limit >= size else 2 * size


class FileTexts(PromptTexts):
    """The files that `--evolve` names. A search may add to their folders."""

    are_templates = hold_examples = False

    def __init__(self, arm: Arm) -> None:
        self.roots, self._taken = arm.evolving, set(arm.files)
        self._typed = "\n".join(arm.texts.values())
        self._reading_from = {"", *self.roots, *map(posixpath.dirname, [*self.roots, *arm.texts])}
        # A program reads only the files that its code names.
        self.share_a_reader = arm.agent.finds_files
        self._folders = [r for r in self.roots if r not in arm.files and self.share_a_reader]
        homes = {posixpath.dirname(posixpath.dirname(p)) for p in arm.files if _is_skill(p)}
        self._skill_homes = [
            home
            for root in self._folders
            for home in (root, f"{root}/skills")
            if home in homes or home == _CLAUDE_SKILLS or (home == root and home.endswith("skills"))
        ]
        self._on_demand = tuple(f"{r}/" for r, told in arm.instructions.items() if told != "text")
        if not arm.texts and self._skill_homes:
            frame = f"{new_front_matter(_NOTES, _NOTES_DESCRIPTION)}\n\n# Project notes\n"
            self.spare_files = {f"{self._skill_homes[0]}/{_NOTES}/{SKILL_FILE}": frame}
        elif not arm.texts:
            self.spare_files = {f"{self._folders[0]}/{_NOTES}.md": "# Project notes\n"}

    def are_named(self, count: int) -> bool:
        return True

    def default(self, shown: Collection[str], own_turn: str) -> str:
        return min(shown, key=lambda path: path.count("/"), default=own_turn)

    def guidance(self, count: int) -> str:
        others = [root for root in self._folders if root not in self._skill_homes]
        return (
            _FILES
            + "".join(map(_NEW_SKILL.format, self._skill_homes[:1]))
            + _NEW_FILE.format(" or ".join(others)) * bool(others)
            + _LOADING * any(f"{home}/".startswith(self._on_demand) for home in self._skill_homes)
        )

    def description(self, part: str) -> str:
        return description_entry(part)

    def objection(self, text: str) -> str | None:
        """On its owner's machine, the file would bring in what no test has seen."""
        imports = (
            f"@{name}"
            for name in names_after_at(text)
            if name.startswith(_OUTSIDE)
            or any(os.path.isfile(os.path.join(folder, name)) for folder in self._reading_from)
        )
        if any(each not in self._typed for each in (*imports, *_RUN_ON_LOADING.findall(text))):
            return "It would import a file, or run a command, whenever it is loaded."
        return None

    def new_file(self, name: str, text: str, known: Collection[str]) -> NewFile:
        path = name if name in known else self._new_path(name, known)
        front_matter = front_matter_of(text)
        body = text.removeprefix(front_matter).strip()
        title = found[0] if (found := _TITLE.match(body)) else ""
        if path in known:
            front_matter = ""
        elif _is_skill(path):
            description = description_in(description_entry(text))
            if fault := fault_of_description(description):
                raise UnusablePathError(fault)
            front_matter = new_front_matter(_skill_name(path), description)
        elif front_matter:
            raise UnusablePathError("Only a new skill may have front matter.")
        else:  # Without a title, its first rule could pose as front matter.
            title = title or f"# {PurePosixPath(path).stem.replace('-', ' ').capitalize()}"
        frame = "\n".join(f"{each}\n" for each in (front_matter, title) if each)
        return NewFile(path, frame, body.removeprefix(title).strip())

    def _new_path(self, name: str, known: Collection[str]) -> str:
        """A reply may give the path from the sandbox's root, or only from the skills' folder."""
        path = posixpath.normpath(name.replace("\\", "/"))
        if self._skill_homes and re.fullmatch(rf"(?:skills/)?[^/]+/{SKILL_FILE}", path):
            path = f"{self._skill_homes[0]}/{_skill_name(path)}/{SKILL_FILE}"
        root = next((root for root in self._folders if f"/{root}/" in f"/{path}"), None)
        inner = f"/{path}".partition(f"/{root}/")[2]
        is_plain = len(inner.encode()) <= _LONGEST_PATH and _PLAIN_PATH.fullmatch(inner)
        if not (root and is_plain and is_advice(inner)):
            raise UnusablePathError("It names no Markdown file in a folder that --evolve names.")
        if (path := f"{root}/{inner}") in known:
            return path
        taken = {*self._taken, *known}
        folded = {each.casefold() for each in taken}
        above = {folder for each in folded for folder in lineage(each)}
        if path.casefold() in above or lineage(path.casefold()) & folded or os.path.lexists(path):
            raise UnusablePathError("It names a file that is left as it is, or a folder.")
        read = lineage(root).union(*map(lineage, self._taken))
        if any(map(os.path.islink, lineage(path) - read)):
            raise UnusablePathError("It leads through a link, out of the folder that was named.")
        # A candidate could have a new skill's other file without its SKILL.md, so it gets none.
        skills = tuple(f"{posixpath.dirname(each)}/" for each in self._taken if _is_skill(each))
        home = posixpath.dirname(posixpath.dirname(path))
        if posixpath.basename(path).casefold() == SKILL_FILE.casefold():
            fits = _is_skill(path) and is_skill_name(_skill_name(path))
            fits &= home in self._skill_homes or (home == root and not path.startswith(skills))
        else:
            homes = tuple(f"{each}/" for each in self._skill_homes)
            fits = path.startswith(skills) or not path.startswith(homes)
        if not fits:
            raise UnusablePathError(
                f"A skill is NAME/{SKILL_FILE}, with a name of lower-case letters, digits and "
                "hyphens, directly in the folder of skills. A new one has no other file."
            )
        return path

    def loaded(self, names: Collection[str], steps: Sequence[Step]) -> dict[str, bool]:
        skills = (path for path in names if _is_skill(path) and path.startswith(self._on_demand))
        return {path: any(_loads(step, _skill_name(path)) for step in steps) for path in skills}

    def write_winner(self, out: Path, baseline: Arm, best: Arm) -> None:
        write_best_files(out, baseline, best)

    def announce_start(self, source: str) -> None:
        say(
            f"The search starts from the files that won in {source}, not from your copies. "
            "Its patch goes on top of those."
        )

    def limit_in_version_1(self, limit: int, size: int) -> int:
        return size + limit


def texts_of(arm: Arm) -> PromptTexts:
    return FileTexts(arm) if arm.evolving else PromptTexts()


def note_on_skills(loaded: Mapping[str, bool]) -> str:
    """What reflection is told of one rollout. Empty if the agent had no skill to load."""

    def listed(wanted: bool) -> str:
        names = (_skill_name(path) for path in loaded if loaded[path] == wanted)
        return shorten(", ".join(names), 1000) or "none"

    return f"Skills that it loaded: {listed(True)}. Not loaded: {listed(False)}." * bool(loaded)


def _is_skill(path: str) -> bool:
    return posixpath.basename(path) == SKILL_FILE


def _skill_name(path: str) -> str:
    return posixpath.basename(posixpath.dirname(path))


def _loads(step: Step, skill: str) -> bool:
    """Whether the step loads the skill, by a tool with "skill" in its name or by reading it."""
    name, command = re.escape(skill), step.command or ""
    if re.match(rf'(?i)\w*skill\w* \{{.*"/?{name}"', command):
        return not step.returncode
    printed = re.search(rf"(?m)\bname: ['\"]?{name}['\"]?\s*$", step.output)
    named = re.search(rf"(?<![\w-]){name}/{SKILL_FILE}", command) and not step.returncode
    return bool(named or (printed and SKILL_FILE in command))
