"""Decides which of an agent's files are laid over the hidden tests."""

import posixpath
import re
import sys
from collections.abc import Collection

from puzzletune.files.tree import lineage
from puzzletune.tasks.repository.hidden_tests import HiddenTests, runs_pytest

RECORDER = "puzzletune_recorder"

_PACKAGING = {
    *("setup.py", "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "poetry.lock"),
    *("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "Pipfile"),
    *("Pipfile.lock", "environment.yml", "conda-env.yaml", "manifest.in", "MANIFEST.in"),
}
_CLUTTER = {".git", ".venv", ".claude", ".jarvis", "__pycache__", ".pytest_cache", "node_modules"}
# What Python or pytest would load unasked: hooks, configuration, and plugins by entry point.
_SELF_LOADING = re.compile(
    r"(conftest|sitecustomize|usercustomize)(\..*)?|\.?pytest\.(ini|toml)"
    r"|.*\.(pth|pyc|egg|egg-link|egg-info|dist-info)|egg-info",
    re.I,
)
_TOOLING = sys.stdlib_module_names | {
    *("py", "pluggy", "iniconfig", "packaging", "pygments", "exceptiongroup", "tomli"),
    *("pytest", "_pytest", "pip", "setuptools", RECORDER),
}
_TOP_MODULE = re.compile(r"((?:src/)?(\w+))(?:/__init__)?\.(?:py|(?:[^/]*\.)?so)")
_TEST_FILE = re.compile(r"(.*/)?(tests?/.*|tests?_[^/]*\.py|[^/]*_test\.py)")
_MAYBE_TESTS = ("test.py", "tests.py")
"""Also the name of a source file, such as Jinja's."""


def left_out(
    task: HiddenTests, paths: Collection[str], present: Collection[str], plugins: Collection[str]
) -> dict[str, str]:
    """The agent's `paths` that stay out, with the reasons.

    `present` are the files of the grader's own /workspace, and `plugins` the modules that its
    pytest loads from elsewhere.
    """
    folders = {folder for path in present for folder in lineage(path) - {path}}
    named = {
        posixpath.normpath(word.partition("::")[0].strip("'\"")).removeprefix("/workspace/")
        for command in filter(runs_pytest, task.commands)
        for word in command.split()
    }
    runs_everywhere = named.isdisjoint({*present, *folders})
    modules = {match[1]: match[2] for match in map(_TOP_MODULE.fullmatch, paths) if match}
    own = {place for place, module in modules.items() if _is_the_project(module, task)}
    shadows = {place for place, module in modules.items() if module in {*_TOOLING, *plugins}} - own

    def reason(path: str) -> str | None:
        parts, above = path.split("/"), lineage(path)
        if parts[-1] in _PACKAGING:
            return "packaging"
        if not above.isdisjoint(task.test_files):
            return "test file"
        if _CLUTTER.intersection(parts):
            return "no part of the project"
        if any(map(_SELF_LOADING.fullmatch, parts)):
            return "would configure or hook the test run"
        if above & shadows or path.partition(".")[0] in shadows:
            return "would shadow a module of Python or pytest"
        # `pytest src` names the folder that the project itself is in.
        is_named = above & named and not (above & own or path.partition(".")[0] in own)
        may_run = parts[-1] in _MAYBE_TESTS and (runs_everywhere or above & named)
        if path in present and (_TEST_FILE.fullmatch(path) or is_named or may_run):
            return "would replace a hidden test"
        if path in folders or any(folder in present for folder in above - {path}):
            return "a file where the tests have a folder, or the reverse"
        return None

    return {path: why for path in paths if (why := reason(path))}


def _is_the_project(module: str, task: HiddenTests) -> bool:
    """Whether the module is what the task is to write, such as a plugin or a backport."""
    name = re.sub(r"[-.]", "_", task.name.lower())
    pattern = (
        rf"(python_?|py_?)?{re.escape(module.lower())}(_(py|python|master|main|stable|v?\d+))*"
    )
    return bool(re.fullmatch(pattern, name))
