"""Writes a change as a folder in Harbor's format."""

import gzip
import io
import json
import os
import re
import shlex
import stat
import tarfile
import tomllib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from puzzletune.core.files import write_atomically
from puzzletune.tasks.harbor.rewards import LOGS
from puzzletune.tasks.mining.change import Change, Files
from puzzletune.tasks.mining.settings import CHANGED_TESTS, MiningSettings

PASSED = f"{LOGS}/passed.json"
_FILE_TIME = 1_600_000_000
"""The same for every file, so that equal files give an equal image."""
_TEST_MODULE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests?)\.py$")
_REQUIREMENTS = re.compile(
    r"(?:tests?[-_/])?requirements(?:[-_/](?:base|tests?|testing))?\.txt", re.IGNORECASE
)
_TOOLS = """\
RUN apt-get update \\
 && apt-get install -y --no-install-recommends ca-certificates git python3 python3-venv \\
 && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir pytest
ENV PATH=/opt/venv/bin:$PATH
"""
_NEW_HISTORY = (
    "if command -v git; then git init -q && git add -A -f && "
    "git -c user.name=start -c user.email=start@localhost commit -qm Start; fi"
)


def write_task(folder: Path, change: Change, statement: str, settings: MiningSettings) -> None:
    files: dict[str, str | bytes] = {
        "task.toml": _config(change, settings),
        "instruction.md": statement,
        "environment/Dockerfile": _dockerfile(change, settings),
        "environment/repository.tar.gz": _archive(change.before),
        "solution/solve.sh": _script(
            _replace_files(change.solution, change.solution_paths, "/solution/files.tar.gz")
        ),
        "solution/files.tar.gz": _archive(change.solution),
        "solution/change.patch": change.solution_patch,
        "tests/test.sh": _verifier(change, settings),
        "tests/files.tar.gz": _archive(change.tests),
        "tests/tests.patch": change.test_patch,
    }
    if settings.uses_pytest:
        files["tests/grade_tests.py"] = Path(__file__).with_name("grade_tests.py").read_bytes()
        write_expected(folder, (), ())
    for path, content in files.items():
        write_atomically(folder / path, content)
        if path.endswith(".sh"):
            (folder / path).chmod(0o755)


def write_expected(folder: Path, fixed: Collection[str], kept: Collection[str]) -> None:
    expected = {"fail_to_pass": sorted(fixed), "pass_to_pass": sorted(kept)}
    write_atomically(folder / "tests" / "expected.json", json.dumps(expected, indent=2) + "\n")


def _config(change: Change, settings: MiningSettings) -> str:
    return f"""\
schema_version = "1.1"

[metadata]
commit = "{change.commit.id}"
date = "{change.commit.date}"

[verifier]
timeout_sec = {settings.test_timeout + 60:.0f}

[environment]
build_timeout_sec = 1800
network_mode = "no-network"
"""


def _dockerfile(change: Change, settings: MiningSettings) -> str:
    """The layers before the repository's own are shared by all tasks."""
    usual_base = os.environ.get("PUZZLETUNE_BASE_IMAGE") or "debian:bookworm-slim"
    setup = _usual_setup(change.before, settings) if settings.setup is None else settings.setup
    command = ["bash", "-ec", f"{_NEW_HISTORY}\n{setup}"]
    return (
        f"FROM {settings.base_image or usual_base}\n{'' if settings.base_image else _TOOLS}"
        "USER root\nWORKDIR /app\nADD repository.tar.gz /app/\n"
        f"RUN {json.dumps(command)}\n"
    )


def _usual_setup(files: Files, settings: MiningSettings) -> str:
    """Installs a Python project so that edits count, with what its tests need."""
    if not settings.uses_pytest:
        return ""
    wanted = [*dict.fromkeys(["pytest", *_test_group(files.contents.get("pyproject.toml", b""))])]
    for path in filter(_REQUIREMENTS.fullmatch, files.tree):
        wanted += ["-r", path]
    if files.tree.keys() & {"pyproject.toml", "setup.py"}:
        wanted += ["-e", ".[test,tests,testing]"]  # pip only warns of those that do not exist.
    return shlex.join(["python3", "-m", "pip", "install", "--no-cache-dir", *wanted])


def _test_group(pyproject: bytes) -> list[str]:
    with suppress(ValueError, AttributeError, TypeError):
        groups = tomllib.loads(pyproject.decode()).get("dependency-groups", {})
        entries = [entry for name in ("test", "tests", "testing") for entry in groups.get(name, [])]
        return [entry for entry in entries if isinstance(entry, str)]
    return []


def _verifier(change: Change, settings: MiningSettings) -> bytes:
    tests = [path for path in change.test_paths if path in change.tests.tree]
    restore = _replace_files(change.tests, change.test_paths, "/tests/files.tar.gz")
    if settings.uses_pytest:
        tests = list(filter(_TEST_MODULE.search, tests))
    command = settings.test_command.replace(CHANGED_TESTS, shlex.join(tests))
    run = [f"timeout -k 5 {settings.test_timeout:g} bash -c {shlex.quote(command)}"]
    if settings.uses_pytest:
        report = f"{LOGS}/junit.xml"
        options = f"--junitxml={report} --continue-on-collection-errors --tb=short --maxfail=0"
        restore.insert(0, "find . -name conftest.py -not -path './.*' -delete")
        run = [
            f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS {options}"',
            *run,
            f"python3 -I /tests/grade_tests.py {report}",
        ]
    return _script([*restore, *run, f"echo $(($? == 0)) > {LOGS}/reward.txt"])


def _replace_files(files: Files, changed: Sequence[str], archive: str) -> list[str]:
    removed = [path for path in changed if path not in files.tree]
    removal = [shlex.join(["rm", "-rf", "--", *removed])] if removed else []
    return [*removal, f"tar -xmzf {archive}"]


def _script(lines: Sequence[str]) -> bytes:
    return "\n".join(["#!/bin/bash", "cd /app", *lines, ""]).encode(errors="surrogateescape")


def _archive(files: Files) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, blob in files.tree.items():
            member, content = tarfile.TarInfo(path), files.contents[path]
            member.mtime, member.mode = _FILE_TIME, 0o755 if blob.mode & 0o100 else 0o644
            if stat.S_ISLNK(blob.mode):
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(content)
            else:
                member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), compresslevel=6, mtime=0)
