"""Finds lines that were copied from a task's solution or tests, and passes ordinary ones."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from puzzletune.core.task import Task

Tokens = tuple[str, ...]

_TOKEN = re.compile(r"\w+|[^\w\s`'\"\\]")
"""Spacing and the kind of quotes do not make a line another."""
_LONG_RUN = 12
"""So many tokens in a row are a copy, even if they are only a part of a line."""
_PROSE_WORDS = 9
"""A shorter comment could be anybody's advice."""
_LONGEST_LINE = 2000
_CODE = re.compile(r"[=(\[{<>|_\d]")
_HUNK = re.compile(r"@@ -\d")
_LEAD = re.compile(r"[\s#*/-]*(?:(?:assert|return|if|elif|while|def|class)\b)?")
_ORDINARY_LINE = re.compile(
    r"\s*(?:#!|#include\b|diff --git |index \w+\.\.|(?:---|\+\+\+) [ab/]"
    r"|(?:from \S+ )?import\b|(?:use|using|package) [\w:.{}, *]+;?\s*$|set [-+]|cd [^&;]*$"
    r"|(?!.*::)(?:\w+=\S* +)*(?:cd \S+ && )?(?:(?:uv|poetry) run |npx |python[\d.]* -m )?"
    r"(?:pytest|unittest|tox|nox|pip3?|uv|apt-get|npm|pnpm|yarn|cargo|go|make|ruff|mypy) (?![=(]))"
)
"""Imports, and the commands that install and test: an instructions file rightly gives those."""
_ORDINARY_WORDS = frozenset(
    """and as assert async await break case catch class const continue def del do done elif else
    except false fi finally fn for from func function if in is lambda let new nil none not null of
    or pass raise return self cls then this throw true try var while with yield
    __name__ __main__ __init__ __file__ __future__ main args kwargs argv sys os path pathlib parent
    parents resolve join exists exit open read write read_text write_text encoding utf strip split
    splitlines print echo cat len range enumerate isinstance str int float bool list dict set tuple
    bytes json load loads dump dumps exception valueerror typeerror keyerror super error err
    pytest mark parametrize fixture raises approx tmp_path monkeypatch capsys unittest testcase
    assertequal asserttrue assertraises expect tobe subprocess run check capture_output text stdout
    stderr returncode result results expected actual value data line lines name file key item
    output input test tests 0 1 8""".split()  # noqa: SIM905
)


class CopiedLines:
    def __init__(self, own_text: str) -> None:
        """`own_text` is what the user wrote, which is no copy."""
        self._own = _joined(own_text)
        self._hidden: list[_Hidden] = []
        self._source = lru_cache(4096)(self._find_source)

    def protect(self, task: Task) -> None:
        if task.hidden_texts:
            self._hidden.append(_Hidden(task))
            self._source.cache_clear()

    def source_of(self, text: str) -> str | None:
        """The name of a task that the text copies from."""
        return next(
            filter(None, map(self._source, text.splitlines() if self._hidden else ())), None
        )

    def _find_source(self, line: str) -> str | None:
        tokens = _tokens(line)
        spans = range(2, _LONG_RUN + 1)
        runs = {tokens[i : i + size] for size in spans for i in range(len(tokens) - size + 1)}
        telling = {_spaced(run): len(run) for run in runs if _is_telling(run)}
        spaced = _spaced(tokens)
        for hidden in self._hidden:
            whole = {each: 0 for each in hidden.long_lines if each in spaced}
            for run, size in (telling | whole).items():
                found = run in hidden.lines or (size == _LONG_RUN and run in hidden.text)
                if found and run not in self._own and not hidden.is_visible(run):
                    return hidden.task.name
        return None


class _Hidden:
    def __init__(self, task: Task) -> None:
        self.task = task
        lines = {line for text in task.hidden_texts for line in _particular_lines(text)}
        self.lines = frozenset(map(_spaced, lines))
        self.long_lines = [_spaced(x) for x in lines if len(x) > _LONG_RUN and _is_telling(x)]
        """Such a line can be particular as a whole, though no part of it is."""
        self.text = "\n".join(self.lines)

    def is_visible(self, run: str) -> bool:
        """Whether the agent is given it anyway."""
        return run in self._visible

    @cached_property
    def _visible(self) -> str:
        files = (content.decode(errors="ignore") for content in self.task.files.values())
        return "\n".join(map(_joined, [self.task.statement, *files]))


def _particular_lines(text: str) -> Iterator[Tokens]:
    """The lines to look for: each whole, and without its first keyword or comment sign."""
    for line in _written_lines(text):
        if not _ORDINARY_LINE.match(line):
            code = re.sub(r"\s\s(?:#|//) .*", "", line[:_LONGEST_LINE]).rstrip(" \t:;,{.")
            yield _tokens(line[:_LONGEST_LINE])
            yield _tokens(_LEAD.sub("", code, count=1))


def _written_lines(text: str) -> Iterator[str]:
    """A solution's lines. A patch gives only those that it adds, as the agent sees the rest."""
    in_hunk = False
    for line in text.splitlines():
        in_hunk = bool(_HUNK.match(line)) or (in_hunk and line[:1] in " +-\\")
        if not in_hunk:
            yield line
        elif line.startswith("+") and not line.startswith("+++ "):
            yield line[1:]


def _is_telling(run: Tokens) -> bool:
    """Whether it is too particular to be written twice by chance."""
    words = [token for token in run if token[0].isalnum() or token[0] == "_"]
    if not _CODE.search("".join(run)):
        return len(words) >= _PROSE_WORDS
    own = {w for w in words if w not in _ORDINARY_WORDS and (len(w) > 1 or w.isdigit())}
    long_name = any(len(word) >= 16 for word in own) and len(words) > 1
    return len(own) >= 3 or (len(own) == 2 and sum(map(len, own)) >= 8) or long_name


def _tokens(text: str) -> Tokens:
    return tuple(_TOKEN.findall(text.lower()))


def _spaced(tokens: Sequence[str]) -> str:
    """The tokens as one text, with a space at each end so that only whole tokens match."""
    return f" {' '.join(tokens)} "


def _joined(text: str) -> str:
    return _spaced(_tokens(text))
