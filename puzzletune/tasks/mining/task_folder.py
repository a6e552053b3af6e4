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
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from puzzletune.files.disk import write_atomically
from puzzletune.tasks.layout import HARBOR_CONFIG, INSTRUCTION
from puzzletune.tasks.mining.change import CodeChange, Files
from puzzletune.tasks.mining.commands import replace_files, shell_script
from puzzletune.tasks.mining.settings import MiningSettings

STATEMENT_CHECKED = "statement_checked"
_FILE_TIME = 1_600_000_000
"""The same for every file, so that equal files give an equal image."""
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


def write_task(folder: Path, change: CodeChange, settings: MiningSettings) -> None:
    """All that its tests need to be tried. The verifier and the statement are still to come."""
    solve = replace_files(change.solution, change.solution_paths, "/solution/files.tar.gz")
    files: dict[str, str | bytes] = {
        "environment/Dockerfile": _dockerfile(change, settings),
        "environment/repository.tar.gz": _archive(change.before),
        "solution/solve.sh": shell_script(solve),
        "solution/files.tar.gz": _archive(change.solution),
        "solution/change.patch": change.solution_patch,
        "tests/test.sh": "",
        "tests/runner.sh": Path(__file__).with_name("runner.sh").read_bytes(),
        "tests/files.tar.gz": _archive(change.tests),
        "tests/tests.patch": change.test_patch,
    }
    if settings.uses_pytest:
        files["tests/passed_tests.py"] = Path(__file__).with_name("passed_tests.py").read_bytes()
        # A doctest in a changed file may be part of the change, which no agent could repeat.
        files["tests/changed_code.txt"] = _lines(change.solution_paths)
    _write(folder, files)
    write_statement(folder, change, settings, "(to come)", checked=False)


def write_verifier(
    folder: Path, script: str, fixed: Collection[str], others: Collection[str]
) -> None:
    lists = {"fail_to_pass.txt": _lines(fixed), "pass_to_pass.txt": _lines(others)}
    _write(folder / "tests", {"test.sh": script, **lists})


def write_statement(
    folder: Path, change: CodeChange, settings: MiningSettings, statement: str, *, checked: bool
) -> None:
    _write(folder, {INSTRUCTION: statement, HARBOR_CONFIG: _config(change, settings, checked)})


def _write(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for path, content in files.items():
        data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
        write_atomically(folder / path, data)
        if path.endswith(".sh"):
            (folder / path).chmod(0o755)


def _lines(items: Collection[str]) -> str:
    return "".join(f"{item}\n" for item in sorted(items))


def _config(change: CodeChange, settings: MiningSettings, checked: bool) -> str:
    return f"""\
schema_version = "1.1"

[metadata]
commit = "{change.commit.id}"
date = "{change.commit.date}"
{STATEMENT_CHECKED} = {json.dumps(checked)}

[verifier]
timeout_sec = {2 * settings.test_timeout + 60:.0f}

[environment]
build_timeout_sec = 1800
network_mode = "no-network"
"""


def _dockerfile(change: CodeChange, settings: MiningSettings) -> str:
    """The task's Dockerfile. The layers before the repository's own are shared by all tasks."""
    usual_base = os.environ.get("PUZZLETUNE_BASE_IMAGE") or "debian:bookworm-slim"
    setup = _usual_setup(change.before, settings) if settings.setup is None else settings.setup
    command = ["bash", "-ec", f"{_NEW_HISTORY}\n{setup}"]
    return (
        f"FROM {settings.base_image or usual_base}\n{'' if settings.base_image else _TOOLS}"
        "USER root\nWORKDIR /app\nADD repository.tar.gz /app/\n"
        f"RUN {json.dumps(command)}\nRUN touch /.set-up\n"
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
