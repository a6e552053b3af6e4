"""Reads a git history. Nothing is checked out, and none of the repository's code runs here."""

import io
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from puzzletune.errors import InputError
from puzzletune.text.console import say
from puzzletune.text.secrets import without_url_secrets

_ADDRESS = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")
_PLAIN_DIFF = ("-r", "--no-renames", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    """Empty for the first commit."""
    date: str
    message: str


@dataclass(frozen=True)
class Blob:
    id: str
    mode: int
    size: int


@dataclass(frozen=True)
class GitHistory:
    folder: Path
    name: str

    def commits(self) -> list[Commit]:
        """The latest first. Merges are left out, since the commits that they bring are there."""
        log = self._text(
            "log", "-z", "--no-merges", "--no-show-signature", "--encoding=UTF-8",
            "--format=%H%n%P%n%cI%n%B", "HEAD", "--",
        )  # fmt: skip
        return [Commit(*entry.split("\n", 3)) for entry in log.split("\0") if entry]

    def changed_lines(self, commit: Commit) -> dict[str, int]:
        """Lines added and removed, by path. A binary file has none."""
        listing = self._text("diff-tree", *_PLAIN_DIFF, "-z", "--numstat", commit.parent, commit.id)
        rows = (entry.split("\t", 2) for entry in listing.split("\0") if entry)
        return {row[2]: sum(int(n) for n in row[:2] if n.isdigit()) for row in rows}

    def patch(self, commit: Commit, paths: Sequence[str]) -> str:
        patch = self._git("diff-tree", *_PLAIN_DIFF, "-p", commit.parent, commit.id, "--", *paths)
        return patch.decode(errors="replace")

    def tree(self, commit: str) -> dict[str, Blob]:
        """A commit's files, less submodules. `git archive` may be told to leave out the tests."""
        tree = {}
        for entry in filter(None, self._text("ls-tree", "-r", "-z", "-l", commit).split("\0")):
            facts, _, path = entry.partition("\t")
            mode, kind, name, size = facts.split()
            if kind == "blob":
                if not size.isdigit():
                    raise InputError(f"{self.folder} lacks {path} of {commit}. Clone it in full.")
                tree[path] = Blob(name, int(mode, 8), int(size))
        return tree

    def contents(self, tree: Mapping[str, Blob]) -> dict[str, bytes]:
        wanted = "".join(f"{blob.id}\n" for blob in tree.values()).encode()
        stream, contents = io.BytesIO(self._git("cat-file", "--batch", given=wanted)), {}
        for path, blob in tree.items():
            stream.readline()
            contents[path] = stream.read(blob.size + 1)[:-1]
        return contents

    def _text(self, *arguments: str) -> str:
        return self._git(*arguments).decode(errors="surrogateescape")

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return _git("--literal-pathspecs", "-C", str(self.folder), *arguments, given=given)


@contextmanager
def open_history(repository: str) -> Iterator[GitHistory]:
    """Opens the history in a folder or at an address, which is cloned while the context lasts."""
    if (folder := Path(repository).expanduser()).is_dir():
        git_folder = _git("-C", str(folder), "rev-parse", "--absolute-git-dir")
        found = Path(git_folder.decode(errors="surrogateescape").strip())
        named = found.parent if found.name == ".git" else folder.resolve()
        yield GitHistory(found, _plain_name(named.name))
    elif _ADDRESS.match(repository):
        with tempfile.TemporaryDirectory() as clone:
            say(f"Cloning {without_url_secrets(repository)}.")
            _git("clone", "--quiet", "--bare", "--", repository, clone)
            yield GitHistory(Path(clone), _plain_name(re.split("[/:]", repository.rstrip("/"))[-1]))
    else:
        raise InputError(f"There is no folder {repository}. Name a git repository, or its address.")


def _plain_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower().removesuffix(".git")).strip("-") or "commit"


def _git(*arguments: str, given: bytes = b"") -> bytes:
    try:
        result = subprocess.run(["git", *arguments], input=given, capture_output=True)
    except FileNotFoundError:
        raise InputError("`puzzles mine` needs git. Install it.") from None
    if result.returncode:
        said = without_url_secrets(result.stderr.decode(errors="replace").strip()[-400:])
        raise InputError(f"git says: {said}\nName a git repository that has commits.")
    return result.stdout
