import subprocess
import sys

import pytest
from buildorder import load


def test_load():
    text = "# plan\n\napp: lib  docs # both\nlib:\n"
    assert load(text).order() == ["docs", "lib", "app"]


@pytest.mark.parametrize("line", ["app lib", ": lib", "two words: lib"])
def test_a_bad_line_is_named(line):
    with pytest.raises(ValueError, match="line 3"):
        load(f"a:\n\n{line}\n")


@pytest.mark.parametrize(
    ("text", "flags", "code", "printed"),
    [
        ("a: b c", [], 0, "b\nc\na\n"),
        ("a: b c", ["--stages"], 0, "b c\na\n"),
        ("a: b\nb: a", [], 1, ""),
    ],
)
def test_command_line(tmp_path, text, flags, code, printed):
    (tmp_path / "plan").write_text(text)
    command = [sys.executable, "-m", "buildorder", tmp_path / "plan", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, bool(done.stderr)) == (code, printed, bool(code))
