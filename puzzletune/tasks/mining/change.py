"""A commit, divided into its tests and the rest."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from puzzletune.tasks.mining.history import Blob, Commit, GitHistory

LARGEST_TREE = 200 << 20
_MOST_FILES = 200
_TEST = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|testdata|test_data)/|^testing/"
    r"|(?:^|/)(?:test_[^/]*|tests?\.\w+|conftest\.py|pytest\.ini)$|[_.](?:tests?\.|spec\.(?!py$))\w+$",
    re.IGNORECASE,
)
_RUNNER_CONFIG = re.compile(
    r"package\.json|Makefile|\.mocharc\.\w+|(?:jest|vitest|ava|karma)\.conf(?:ig)?\.\w+|\.rspec"
    r"|phpunit\.xml(?:\.dist)?"
)
"""Files that say which tests a command runs, where only its exit code counts."""
_PROSE = re.compile(
    r"^(?:docs?|\.github)/|\.(?:md|rst|adoc)$"
    r"|(?:^|/)(?:readme|changelog|changes|history|news|authors|contributors|license)(?:\.txt)?$",
    re.IGNORECASE,
)


class Dropped(Exception):
    """The commit makes no task. The reason is one of a few, so that reasons can be counted."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class Files:
    """Some files of a commit."""

    tree: Mapping[str, Blob]
    contents: Mapping[str, bytes]


@dataclass(frozen=True)
class CodeChange:
    commit: Commit
    before: Files
    """The whole repository, at the commit's parent."""
    tests: Files
    """Every test file after the commit, and the test runner's settings if it left them alone."""
    solution: Files
    """The other files that the commit wrote."""
    test_paths: Sequence[str]
    solution_paths: Sequence[str]
    """Like `test_paths`, what the commit changed, removed files included."""
    test_patch: str
    solution_patch: str
    code_patch: str
    """The solution without its documentation."""


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def read_change(history: GitHistory, commit: Commit, max_lines: int) -> CodeChange:
    """Divides a commit. Raises Dropped if its paths or size already rule it out."""
    if not commit.parent:
        raise Dropped("has no parent")
    lines = history.changed_lines(commit)
    test_paths = list(filter(is_test, lines))
    solution_paths = [path for path in lines if not is_test(path)]
    code_paths = [path for path in solution_paths if not _PROSE.search(path)]
    if not test_paths:
        raise Dropped("changes no test")
    if not code_paths:
        raise Dropped("changes only tests and documents")
    if len(lines) > _MOST_FILES or sum(lines[path] for path in code_paths) > max_lines:
        raise Dropped("is too large (--max-lines)")
    before, after = history.tree(commit.parent), history.tree(commit.id)
    if any(sum(blob.size for blob in tree.values()) > LARGEST_TREE for tree in (before, after)):
        raise Dropped(f"has over {LARGEST_TREE >> 20} MB of files")

    def files(tree: Mapping[str, Blob]) -> Files:
        return Files(tree, history.contents(tree))

    def is_restored(path: str) -> bool:
        return is_test(path) or (bool(_RUNNER_CONFIG.fullmatch(path)) and path not in lines)

    return CodeChange(
        commit,
        before=files(before),
        tests=files({path: blob for path, blob in after.items() if is_restored(path)}),
        solution=files({path: after[path] for path in solution_paths if path in after}),
        test_paths=test_paths,
        solution_paths=solution_paths,
        test_patch=history.patch(commit, test_paths),
        solution_patch=history.patch(commit, solution_paths),
        code_patch=history.patch(commit, code_paths),
    )
