"""A task's statement, made from the commit's message less all that shows the patch."""

import keyword
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from puzzletune.tasks.harbor.folders import added_lines
from puzzletune.tasks.mining.change import CodeChange, Dropped
from puzzletune.tasks.mining.demands import new_texts, tested_titles
from puzzletune.tasks.mining.history import Commit

_LONGEST_MESSAGE = 10_000
_FEWEST_WORDS = 3
_SHORTEST_COPY, _SHORTEST_LOGIC = 8, 16
_LOGIC = re.compile(r"^\s*(?:return|if|elif|for|while)\b.*[(\[=<>+*]|^[^(]* [-+|]?= ")
_LINK = "[link]"
_TRAILER = re.compile(r"^(?:[\w-]+-by|change-id|cc|git-svn-id):.*|^\(cherry picked .*", re.I | re.M)
_REFERENCE = re.compile(
    r"(?:\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|see|refs?):? +)?"
    r"((?:\b(?:issue|pr|gh) ?[#-]?|(?<!\w)#)\d+\b"
    r"|https?://\S{0,200}/(?:commits?|pull|issues|discussions|merge_requests|compare)/[^\s)]+"
    r"|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b)",
    re.IGNORECASE,
)
_VALUE = re.compile(r"#\d{6}|[0-9a-f]{7,}")
"""A colour, or a name such as Ed25519, looks like a reference."""
_WORD = re.compile(r"[\u3040-\u9fff]{2}|[^\W\d\u3040-\u9fff]{2,}")
"""Chinese and Japanese have no spaces, so two characters count as one."""
_ABOUT_TESTS = re.compile(r"\b(?:unit ?)?test(?:s|case|cases)?\b", re.IGNORECASE)
_STRING_OR_COMMENT = re.compile(r"\"[^\"\n]*\"|'[^'\n]*'|(?:#|//).*")
_DECLARATION = r"\b(?:def|class|function|func|fn|struct) +"
_DEFINITION = re.compile(
    rf"{_DECLARATION}(\w+)"
    r"|(?:^(?:\w+ ){0,2}|\b(?:self|this)\.)(\w+) *[=:]",
    re.MULTILINE,
)
_KEYWORD = re.compile(r"[(,]\s*(\w+)=(?!=)")
_NAME = re.compile(r"[A-Za-z_]\w{2,}")


def as_statement(request: str) -> str:
    opening = "Make this change to the repository in your working folder:"
    closing = "Tests that you cannot see will check it, and that nothing else breaks."
    return f"{opening}\n\n{request}\n\n{closing}\n"


def topic_of(commit: Commit) -> str | None:
    """What a commit shares with its backports; None if its message says too little to tell."""
    message = without_leaks(commit.message, "", set())
    return message if _words(message) >= _FEWEST_WORDS else None


def message_of(change: CodeChange) -> str:
    """The commit's message without leaks. Raises Dropped if too little is left to work from."""
    code, tests = added_lines(change.code_patch), added_lines(change.test_patch)
    paths = map(PurePosixPath, change.test_paths)
    # A fixture may be named like a word of the message, such as `output`.
    test_names = {path.name if path.suffix else str(path) for path in paths}
    test_names |= set(re.findall(r"\b[Tt]est_?[A-Z_]\w+|\btest_\w+", tests))
    message = without_leaks(change.commit.message, f"{code}\n{tests}", test_names)
    if _words(message) < _FEWEST_WORDS:
        raise Dropped("has a message that says too little")
    return message


def plain_request(change: CodeChange, fixed: Sequence[str]) -> str:
    """The message, and what the tests demand beyond it, as far as that can be told with no model.

    `fixed` names the tests that the change mends.
    """
    code, tests = added_lines(change.code_patch), added_lines(change.test_patch)
    parts = [message_of(change)]
    if titles := tested_titles(change, fixed):
        parts.append("\n".join(["It must cover these cases:", *(f"- {each}" for each in titles)]))
    for label, items in (("names", _new_names(change, code, tests)), ("texts", new_texts(change))):
        if items:
            parts.append(f"Use these new {label}: {', '.join(f'`{item}`' for item in items)}.")
    return "\n\n".join(parts)


def copied_lines(request: str, change: CodeChange) -> list[str]:
    """The change's lines of logic that a request quotes. A signature or a message is no logic."""
    tests, text = _squeezed(added_lines(change.test_patch)), _squeezed(request)
    return [
        line.strip()
        for line in added_lines(change.code_patch).splitlines()
        if len(bare := _squeezed(_STRING_OR_COMMENT.sub("", line))) >= _SHORTEST_LOGIC
        if _LOGIC.search(line) and _is_expression(bare)
        if _squeezed(line) in text and _squeezed(line) not in tests
    ]


def without_leaks(message: str, added: str, test_names: set[str]) -> str:
    """Drops each sentence or line that quotes the `added` code or speaks of the tests."""
    lines = {_squeezed(line) for line in added.splitlines()}
    copies = [x for x in lines if len(x) >= _SHORTEST_COPY and not x.isidentifier()]
    whole = _squeezed(added)

    def leaks(text: str, *, is_subject: bool) -> bool:
        quoted = map(_squeezed, [text, *re.findall(r"`([^`]+)`", text)])
        return (
            any(copy in _squeezed(text) for copy in copies)
            or any(len(x) >= _SHORTEST_COPY and _is_expression(x) and x in whole for x in quoted)
            or any(name in text for name in test_names)
            or (_LINK in text and _words(text) < _FEWEST_WORDS)
            or (not is_subject and bool(_ABOUT_TESTS.search(text)))
            or (not is_subject and _squeezed(text) in lines)
        )

    def unlinked(match: re.Match[str]) -> str:
        word = match[1].lower()
        return match[0] if _VALUE.fullmatch(word) and word in added.lower() else _LINK

    message = message[:_LONGEST_MESSAGE].encode(errors="replace").decode().replace("\r", "")
    message = _REFERENCE.sub(unlinked, _TRAILER.sub("", message))
    message = re.sub(rf" ?[(\[](?:{re.escape(_LINK)}[ ,;]*)+(?:by \S+?)?[)\]]", "", message)
    message = re.sub(rf"^{re.escape(_LINK)}: +|, {re.escape(_LINK)}$", "", message, flags=re.M)
    paragraphs = []
    for number, (pieces, joint) in enumerate(_paragraphs(message)):
        kept = [piece for piece in pieces if not leaks(piece, is_subject=number == 0)]
        if re.search(r"\w", text := joint.join(kept)):
            paragraphs.append(text)
    return "\n\n".join(paragraphs)


def _paragraphs(message: str) -> Iterator[tuple[list[str], str]]:
    """Each paragraph as lines if it is a list or code, else as sentences, with what joins them."""
    for paragraph in re.split(r"\n[ \t]*\n", message.strip()):
        if re.search(r"^(?:[ \t]|[-*+>] |```)", paragraph, re.MULTILINE):
            yield paragraph.splitlines(), "\n"
        else:
            yield re.split(r"(?<=[.!?])\s+", paragraph), " "


def _words(text: str) -> int:
    return len(_WORD.findall(text.replace(_LINK, "")))


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _is_expression(text: str) -> bool:
    """Whether the text is more than a name, which a request may well give."""
    return not re.fullmatch(r"[\w.-]+(?:\(\))?", text)


def _new_names(change: CodeChange, code: str, tests: str) -> list[str]:
    """What the change defines and its tests use. No agent could pass without being told these."""
    code, tests = _STRING_OR_COMMENT.sub("", code), _STRING_OR_COMMENT.sub("", tests)
    used = set(_NAME.findall(tests))
    offered = {*map("".join, _DEFINITION.findall(code)), *_KEYWORD.findall(tests)}
    earlier = b"\n".join(change.before.contents.values())
    declared = {keyworded for keyworded, _ in _DEFINITION.findall(code)}

    def is_new(name: str) -> bool:
        """Whether a name is new. A new function's may be a word that the repository has."""
        defined = rf"{_DECLARATION}{name}\b|\.{name} *=(?!=)"
        before = defined if name in declared else rf"\b{name}\b"
        return not re.search(before.encode(), earlier)

    names = [
        name
        for name in dict.fromkeys(_NAME.findall(code))
        if name in used and name in offered and not keyword.iskeyword(name)
        if is_new(name)
    ]
    new_files = [path for path in change.solution.tree if path not in change.before.tree]
    return [path for path in new_files if PurePosixPath(path).stem in used] + names
