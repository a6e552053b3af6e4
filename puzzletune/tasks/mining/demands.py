"""Reads from a commit's tests what they demand: the titles of their cases, and exact texts."""

import re
from collections.abc import Iterator, Sequence

from puzzletune.tasks.harbor.folders import added_lines
from puzzletune.tasks.mining.change import CodeChange

_MOST = 20
_TITLE = re.compile(
    r"(?P<indent>\s*)(?:"
    r"(?:async |pub )?(?:def|func|fn|function|(?:public )?void) (?P<name>[Tt]est\w+)"
    r"|(?:\w+\.)?(?:describe|context|it|test|Run)[( ]\s*(?P<quote>['\"`])(?P<text>.+?)(?P=quote)"
    r")"
)
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_STRING = re.compile(r"(['\"`])((?:(?!\1)[^\\\n]|\\.){1,200})\1")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%[sdrvq]")


def tested_titles(change: CodeChange, fixed: Sequence[str]) -> list[str]:
    """The titles of the tests that the commit adds to, in words, each after those of its groups."""
    mended = {re.split(r"\[", test.rpartition("::")[2])[0] for test in fixed if "::" in test}
    titles: dict[str, None] = {}
    for path, added in _added_line_numbers(change.test_patch):
        groups: list[tuple[int, str, str]] = []
        source = change.tests.contents.get(path, b"").decode(errors="replace")
        for number, line in enumerate(source.split("\n"), 1):
            indent = len(line) - len(line.lstrip())
            if title := _TITLE.match(line):
                groups = [group for group in groups if group[0] < indent]
                groups.append((indent, title["name"], title["text"] or _in_words(title["name"])))
            elif re.match(r"\s*[\w@]", line):
                groups = [group for group in groups if group[0] < indent]
                if number in added and groups and (not mended or groups[-1][1] in mended):
                    titles[": ".join(group[2] for group in groups)[:200]] = None
    return [title for title in titles if title][:_MOST]


def new_texts(change: CodeChange) -> list[str]:
    """The texts that the change brings in and its tests look for, such as an error's message."""
    expected = [match[2] for match in _STRING.finditer(added_lines(change.test_patch))]
    tests = added_lines(change.test_patch).replace("\\", "")
    earlier = b"\n".join(change.before.contents.values())
    pieces = (
        piece.strip()
        for match in _STRING.finditer(added_lines(change.code_patch))
        for piece in _PLACEHOLDER.split(match[2])
    )

    def is_demanded(text: str) -> bool:
        word = re.compile(rf"(?<![A-Za-z]){re.escape(text)}(?![A-Za-z])")
        looked_for = text in tests if " " in text else any(map(word.search, expected))
        return looked_for and not re.search(word.pattern.encode(), earlier)

    texts = dict.fromkeys(piece for piece in pieces if re.search(r"[A-Za-z]{2}", piece))
    return [text for text in texts if "`" not in text and is_demanded(text)][:_MOST]


def _added_line_numbers(patch: str) -> Iterator[tuple[str, set[int]]]:
    """The lines that a patch adds to each file, by the numbers that they have afterwards."""
    for part in re.split(r"^diff --git .*\n", patch, flags=re.MULTILINE):
        if path := re.search(r"^\+\+\+ b/([^\t\n]+)", part, re.MULTILINE):
            added, number = set(), 0
            for line in part[path.end() :].split("\n"):
                if hunk := _HUNK.match(line):
                    number = int(hunk[1])
                elif line.startswith(("+", " ")):
                    added |= {number} if line.startswith("+") else set()
                    number += 1
            yield path[1], added


def _in_words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_+", " ", name[len("test") :])
    return spaced.strip().lower()
