"""Finds the files that `--instructions` and `--evolve` name."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from puzzletune.config.imports import imported_files
from puzzletune.config.schema import Settings
from puzzletune.core.arm import Arm
from puzzletune.errors import InputError
from puzzletune.files.tree import lineage, read_tree
from puzzletune.prompts.instructions import (
    Delivery,
    files_under,
    is_advice,
    plain_text,
    text_paths,
)
from puzzletune.prompts.skills import SKILL_FILE
from puzzletune.text.console import say, warn
from puzzletune.text.secrets import holds_own_key, is_secret_file
from puzzletune.text.wording import shorten, suggestion

MOST_FILES, MOST_TEXT_BYTES = 200, 400_000
"""The limits on evolving files, since each candidate of a search stores all of its texts."""
LARGEST_FILE = 100_000
"""The limit on one file, since reflection reads a file whole."""
LARGEST_QUOTED_FOLDER = 30_000
"""The largest folder that a prompt quotes. A larger one is listed, as every step pays for it."""
_CLUTTER = {".git", ".venv", "node_modules", "__pycache__", ".DS_Store", "Thumbs.db"}


def with_instructions(arm: Arm, names: Sequence[str], sources: Mapping[str, Path]) -> Arm:
    """The arm with the named files as instructions. `sources` is its `files` setting."""
    return _following(arm, "--instructions", names, sources)[0]


def with_evolving_files(arm: Arm, settings: Settings) -> Arm:
    if not settings.search.evolve:
        return arm
    if settings.search.strategy != "gepa":
        raise InputError(
            f"--strategy {settings.search.strategy} rewrites a text whole, so it cannot keep the "
            "rest of a file as it is. With --evolve, use --strategy gepa."
        )
    own = next(iter(settings.conditions.arms), {})
    arm, roots = _following(
        arm, "--evolve", settings.search.evolve, own.get("files", settings.arm.files)
    )
    arm = replace(arm, evolving=roots)
    return _within_limits(_without_manual_skills(arm))


def _without_manual_skills(arm: Arm) -> Arm:
    """Keeps the search off skills that the agent hides from its model: no rollout tests them."""
    unasked = [root for root, delivery in arm.instructions.items() if delivery == "nothing"]
    texts = arm.texts
    skills = [
        path
        for path in files_under(unasked, arm.files)
        if path.endswith(f"/{SKILL_FILE}") and path in texts
        if arm.agent.hides(plain_text(arm.files[path]))
    ]
    folders = [os.path.dirname(path) for path in skills]
    if hidden := [root for root in arm.evolving if lineage(root).intersection(folders)]:
        raise InputError(
            f"--evolve: {hidden[0]} has `disable-model-invocation: true`, so the model never "
            "loads it. Take that line out for the search, or name another skill."
        )
    if folders:
        say(f"Left as they are, having `disable-model-invocation`: {_listed(folders)}.")
    return replace(arm, fixed=frozenset(files_under(folders, arm.files)))


def _within_limits(arm: Arm) -> Arm:
    """Leaves the largest files of its folders as they are, and each SKILL.md only after those."""
    sizes = {path: len(arm.files[path]) for path in arm.texts}
    loose = [path for path in sizes if path not in arm.evolving]
    loose.sort(key=lambda p: (sizes[p] > LARGEST_FILE, not p.endswith(SKILL_FILE), sizes[p]))
    left, total = list[str](), sum(sizes.values())

    def too_many() -> bool:
        return len(sizes) - len(left) > MOST_FILES or total > MOST_TEXT_BYTES

    while loose and (too_many() or sizes[loose[-1]] > LARGEST_FILE):
        left.append(loose.pop())
        total -= sizes[left[-1]]
    limits = f"{MOST_FILES} files, {LARGEST_FILE:,} bytes in one and {MOST_TEXT_BYTES:,} in all"
    if too_many() or (len(left) == len(sizes) and not arm.agent.finds_files):
        raise InputError(f"--evolve takes {limits}. Name fewer or smaller files.")
    if left:
        warn(f"A search takes {limits}. The agent gets these as they are: {_listed(left)}.")
    return replace(arm, fixed=arm.fixed.union(left))


def _listed(paths: Sequence[str]) -> str:
    return shorten(", ".join(paths), 400)


def _following(
    arm: Arm, flag: str, names: Sequence[str], sources: Mapping[str, Path]
) -> tuple[Arm, tuple[str, ...]]:
    """The arm with these as instructions too, and their paths in the workspace."""
    files, roots = dict(arm.files), set[str]()
    for name in names:
        root = _workspace_path(flag, name, files, sources)
        seeded = files_under([root], files)
        if not seeded or (os.path.isdir(root) and not text_paths(root, seeded)):
            files = _read(flag, root, files) | files
        _check_texts(flag, root, files, may_be_empty=flag == "--evolve" and arm.agent.finds_files)
        roots.add(root)
    everything = _outermost({*arm.instructions, *roots})
    instructions = {root: _delivery(arm, root, files) for root in everything}
    arm = replace(arm, files=files, instructions=instructions)
    return _with_imports(arm, roots), _outermost(roots)


def _with_imports(arm: Arm, roots: set[str]) -> Arm:
    """Adds the files named after an `@`, for an agent that loads its instructions itself."""
    imported = {path: x for path, x in arm.imported.items() if path not in arm.files}
    for root in sorted(roots) if arm.agent.needs_sandbox else ():
        texts = {path: arm.files[path] for path in text_paths(root, arm.files)}
        if not (found := imported_files(texts, {*arm.files, *imported})):
            continue
        names, is_loaded = _listed(list(found)), arm.agent.delivery_of(root) == "nothing"
        if is_loaded:
            imported |= (found := without_credentials(Path(), found))
        if is_loaded and found:
            say(f"{root} imports {_listed(list(found))}: given unchanged where a task has none.")
        elif found:
            warn(
                f"{root} imports {names}, which the agent gets only if a task has it. "
                "Name it with --evolve, or with --instructions to give it unchanged."
            )
    return replace(arm, imported=imported)


def _outermost(roots: set[str]) -> tuple[str, ...]:
    return tuple(sorted(root for root in roots if lineage(root) & roots == {root}))


def _workspace_path(
    flag: str, name: str, files: Mapping[str, bytes], sources: Mapping[str, Path]
) -> str:
    """A name's path in the workspace. It may also name what `files` copies there."""
    path = Path(os.path.normpath(os.path.expanduser(name)))
    if files_under([path.as_posix()], files):
        return path.as_posix()
    path = Path(os.path.normpath(Path.cwd() / path))
    for inside, source in [*sources.items(), (".", Path.cwd())]:
        folder = Path(os.path.normpath(Path.cwd() / source))
        if path.is_relative_to(folder):
            root = Path(inside, path.relative_to(folder)).as_posix()
            if root == ".":
                raise InputError(f"{flag} cannot be the whole workspace. Name a file or folder.")
            return root
    raise InputError(
        f"{flag} {name} is outside the current folder. Run the command from the project's "
        f"folder, or put `files: {{{path.name}: {name}}}` in a config."
    )


def _read(flag: str, root: str, seeded: Mapping[str, bytes]) -> dict[str, bytes]:
    source = Path(root)
    if not os.path.exists(source):
        near = [path.as_posix() for path in source.parent.glob("*")] + list(seeded)
        hint = next((f" Did you mean `{p}`?" for p in near if p.lower() == root.lower()), "")
        raise InputError(
            f"{flag}: there is no {root} in the current folder or in `files`."
            f"{hint or suggestion(root, near)} Check the path, or create it; it may be empty."
        )
    found = without_credentials(source, _read_linked(source))
    return {Path(root, path).as_posix(): content for path, content in found.items()}


def without_credentials(source: Path, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """A folder's files, less those that hold keys. A model may be shown any file that it is given.

    A file that is named by itself stays, unless it holds a key from the user's environment.
    """
    left_out = []
    for path, content in files.items():
        if path == "." or is_advice(path):
            if holds_own_key(content.decode(errors="replace")):
                raise InputError(
                    f"{source / path} holds a key from your environment, which would be sent to "
                    "the model and saved with the results. Take the key out of the file."
                )
        elif is_secret_file(path, content):
            left_out.append(path)
    if left_out:
        warn(
            f"Left out of {source if source.parts else 'the imports'}, since they seem to hold "
            f"credentials: {_listed(left_out)}. If the agent needs one, and the model may see "
            "it, name it by itself in `files`."
        )
    return {path: content for path, content in files.items() if path not in left_out}


def _read_linked(source: Path) -> dict[str, bytes]:
    """Reads a tree and the folders that it links to, since agents often share skills so."""
    found = read_tree(source, skip=_CLUTTER.__contains__)
    for child in sorted(source.iterdir()) if source.is_dir() else ():
        if child.is_symlink() and child.is_dir() and child.name not in _CLUTTER:
            linked = read_tree(child, skip=_CLUTTER.__contains__)
            found |= {f"{child.name}/{path}": content for path, content in linked.items()}
    return found


def _check_texts(flag: str, root: str, files: Mapping[str, bytes], *, may_be_empty: bool) -> None:
    """Refuses unusable instructions. A folder with only such files as `.gitkeep` is empty."""
    is_empty = all(Path(path).name.startswith(".") for path in files_under([root], files))
    if not ((paths := text_paths(root, files)) or (may_be_empty and is_empty)):
        raise InputError(f"{flag}: {root} holds no Markdown file. Add one, or name a file in it.")
    if not paths and Path(root).parent.name == "skills":
        raise InputError(
            f"{flag}: {root} is no skill yet. Put a {SKILL_FILE} with a name and a description "
            f"in it, or name {Path(root).parent}."
        )
    for path in paths:
        if path == root and len(files[path]) > LARGEST_FILE:
            raise InputError(
                f"{flag}: {path} is over the limit of {LARGEST_FILE:,} bytes. Split it."
            )
        if b"\0" in files[path] or files[path].decode(errors="ignore").encode() != files[path]:
            raise InputError(f"{flag}: {path} is not UTF-8 text. Save it again as UTF-8.")


def _delivery(arm: Arm, root: str, files: Mapping[str, bytes]) -> Delivery:
    """How a prompt gives these instructions. All candidates of a search are told in this way."""
    delivery = arm.agent.delivery_of(root)
    size = sum(len(files[path]) for path in text_paths(root, files))
    too_large = root not in files and size > LARGEST_QUOTED_FOLDER
    return "path" if delivery == "text" and too_large else delivery
