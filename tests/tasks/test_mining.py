"""`puzzles mine`, and the path from a git history to an evolved AGENTS.md (scripted model)."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from puzzletune.core.stop import Stop
from puzzletune.files.disk import read_lines
from puzzletune.sandbox.settings import SandboxSettings
from puzzletune.tasks.harbor.task import load_harbor
from puzzletune.tasks.mining.change import Dropped, read_change
from puzzletune.tasks.mining.drops import DROPPED, Drops
from puzzletune.tasks.mining.history import open_history
from puzzletune.tasks.mining.statement import message_of, plain_request, without_leaks
from puzzletune.tasks.mining.wording import UNFAIR, Writer
from testbed.puzzles import HABIT, REFLECTION_MODEL
from testbed.server import SUBMIT, Run, Say
from tests.conftest import read
from tests.support.harbor import commit

FACTORS = {"double": 2, "triple": 3, "quadruple": 4, "quintuple": 5}


def source(name):
    return f"def {name}(amount):\n    return amount * {FACTORS[name]}\n"


def check(name):
    return f"assert {name}(sample_amount + 17) == {FACTORS[name] * 20}"


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "Calc"
    commit(folder, 1, "Begin the project", {"calc.py": "", "AGENTS.md": "The old notes.\n"})
    for day, name in enumerate(FACTORS, 2):
        test = f"from calc import *\nsample_amount = 3\ndef test_{name}():\n    {check(name)}\n"
        code = (folder / "calc.py").read_text() + source(name)
        files = {"calc.py": code, f"tests/test_{name}.py": test}
        commit(folder, day, f"Let callers {name} an amount (#{day})", files)
    commit(folder, 9, "Describe the project", {"README.md": "Sums.\n"})
    return folder


def test_from_a_history_to_an_evolved_file(cli, job, server, repository, docker_backend, tmp_path):
    options = {"base_image": docker_backend.image, "setup": "true", "repeats": 2}
    first = cli("puzzles", "mine", repository, count=1, **options)
    mined = cli("puzzles", "mine", repository, **options)
    assert (first.code, mined.code) == (0, 0), first.stderr + mined.stderr
    assert mined.stderr.count("Kept.") == 3
    assert "1  changes no test" in mined.stderr
    assert "No model has checked 4 of the statements" in " ".join(mined.stderr.split())
    latest, second, _, _ = mined.stdout.split()
    task = load_harbor(tmp_path / "my-tasks" / latest)
    assert "Let callers quintuple an amount\n" in task.statement
    assert "+    return amount * 5" in task.explanation

    copies = [f"Make sure of `{check('triple')}`.", "Begin with `def triple(amount):`."]

    def script(request):
        if request.model == "reflector":
            edits = [{"op": "add", "text": text} for text in [*copies, HABIT]]
            return Say(json.dumps({"edits": edits}))
        if not request.step:
            return Run("cat AGENTS.md; grep -r sample_amount tests; ls /tests /solution")
        code = source(re.search(r"Let callers (\w+)", request.text)[1])
        return Run(f"echo '{code}' >> calc.py; {SUBMIT}" if HABIT in request.text else SUBMIT)

    server.script = script
    (tmp_path / "AGENTS.md").write_text("# Notes\n\n- Be brief.\n")
    done = cli(
        "optimize",
        "--split-by-date",
        **job | {"puzzles": "my-tasks", "sandbox": "docker"},
        evolve="AGENTS.md",
        reflection_model=REFLECTION_MODEL,
        max_rollouts=6,
        test_runs=1,
    )

    assert done.code == 0, done.stderr
    out = job["out"]
    assert (out / "best/AGENTS.md").read_text() == f"# Notes\n\n- Be brief.\n- {HABIT}\n"
    result = read(out / "result.json")
    assert (result["baseline_rate"], result["best_rate"]) == (0, 1)
    assert {path.parents[1].name for path in out.glob("test/**/grade.json")} == {latest, second}
    rejected = read(out / "search.json")["rejected"]
    assert ["copies a line" in entry["reason"] for entry in rejected[:2]] == [True, True]
    assert f"+- {HABIT}" in (out / "report.md").read_text()
    assert "AGENTS.md: best against baseline" in (out / "report.html").read_text()
    for request in server.requests:
        if request.model == "reflector":
            assert not re.search("quadruple|quintuple", request.text)
        else:
            assert check(re.search(r"Let callers (\w+)", request.text)[1]) not in request.text
            assert "old notes" not in request.text


def score_of(task, backend, command):
    """Of the task's own solution, followed by the command."""
    limits = SandboxSettings().limits
    with backend.open(replace(limits, **task.environment), Stop()) as sandbox:
        box = task.container.set_up(sandbox)
        task.steps[0].solve(box)
        box.run(command, 60)
        return task.steps[0].verifier().grade(box, None, None)


def test_a_model_writes_the_statement_and_damage_elsewhere_fails(
    cli, job, server, repository, docker_backend, tmp_path
):
    commit(repository, 10, "Note a known fault", {"tests/test_old.py": "def test_old(): assert 0"})
    halve = "from calc import *\ndef test_it():\n    assert halve(8) == 4\n"
    code = (
        repository / "calc.py"
    ).read_text() + "def halve(amount):\n    return amount / 2 + 0 * amount\n"
    commit(repository, 11, "Fix #7", {"calc.py": code, "tests/test_halve.py": halve})
    replies = [
        "<request>Write `return amount / 2 + 0 * amount`.</request>",
        "<request>Let callers halve.</request>",
        '{"missing": ["the name"], "gives_away": []}',
        "<request>Add `halve(amount)`, which gives half.</request>",
        'Fair.\n```json\n{"missing": [], "gives_away": []}\n```',
    ]
    server.script = lambda request: Say(replies[len(server.requests) - 1])
    options = {"base_image": docker_backend.image, "setup": "true", "repeats": 2, "count": 1}
    model = {key: job[key] for key in ("model", "api_base")}
    done = cli("puzzles", "mine", repository, **options, **model)

    assert (done.code, "No model has checked" in done.stderr) == (0, False), done.stderr
    assert "Missing: the name" in server.requests[3].text
    task = load_harbor(tmp_path / "my-tasks" / done.stdout.strip())
    assert "\nAdd `halve(amount)`, which gives half.\n" in task.statement
    scratch = "echo 'raise SystemExit' > test_scratch.py; touch test_double.py"
    assert score_of(task, docker_backend, scratch).score == 1
    damaged = score_of(task, docker_backend, "echo 'def double(x): 1 / 0' >> calc.py")
    assert (damaged.score, "Other tests: 3 of 4 passed" in damaged.feedback) == (0, True)


def test_a_statement_that_never_passes_the_check_drops_its_commit(repository, tmp_path):
    class Reviewer:
        def session(self, journal):
            return self

        def complete(self, role, model, messages):
            return SimpleNamespace(text='<request>Do it.</request> {"missing": ["all"]}')

    with open_history(str(repository)) as history:
        change = read_change(history, history.commits()[1], 400)
    with pytest.raises(Dropped, match=UNFAIR):
        Writer(Reviewer(), None).request_for(change, [], tmp_path)


def test_a_model_whose_checks_cannot_be_read_is_named_and_asked_anew(
    cli, job, server, docker_backend, tmp_path
):
    folder = tmp_path / "shell"
    commit(folder, 1, "Begin the project", {"state": "old", "tests/o.sh": "true"})
    commit(folder, 2, "Bring in the new state", {"state": "new", "tests/a.sh": "grep new state"})
    options = {"base_image": docker_backend.image, "test_command": "bash {tests}", "repeats": 2}
    options |= {key: job[key] for key in ("model", "api_base")}

    server.script = lambda request: Say("The weather is nice.")
    broken = cli("puzzles", "mine", folder, **options)
    server.script = lambda request: Say('<request>Renew the state.</request> {"missing": []}')
    mended = cli("puzzles", "mine", folder, **options)

    assert (broken.code, "Check --model." in broken.stderr) == (2, True), broken.stderr
    task = load_harbor(tmp_path / "my-tasks" / mended.stdout.strip())
    assert "Renew the state." in task.statement


def test_any_command_counts_by_its_exit_code_and_covers_the_suite(cli, tmp_path, docker_backend):
    folder = tmp_path / "shell"
    files = {
        "state": "old",
        "other": "fine",
        "tests/o.sh": "grep fine other",
        "tests/x.sh": "false",
    }
    commit(folder, 1, "Begin the project", files)
    commit(folder, 2, "Bring in the new state", {"state": "new", "tests/a.sh": "grep new state"})
    commit(folder, 3, "Change the state again", {"state": "newer", "tests/b.sh": "echo Oh; false"})
    options = {"base_image": docker_backend.image, "test_command": "bash {tests}", "repeats": 2}
    done = cli("puzzles", "mine", folder, **options)

    assert done.code == 0, done.stderr
    assert "1  has tests that fail after the change" in done.stderr
    assert [path.read_text() for path in (tmp_path / "my-tasks/dropped").iterdir()] == ["Oh\n"]
    task = load_harbor(tmp_path / "my-tasks" / done.stdout.strip())
    assert "new state" in task.statement
    assert score_of(task, docker_backend, "echo false | tee tests/mine.sh tests/o.sh").score == 1
    assert "Did not pass: tests/o.sh" in score_of(task, docker_backend, ": > other").feedback
    again = cli("puzzles", "mine", folder, **options)
    assert (again.stdout, "[commit" in again.stderr) == (done.stdout, False)


def test_a_set_up_that_always_fails_stops_early_and_says_why(cli, repository, docker_backend):
    setup = "echo No such package: $((6 * 7)); false"
    done = cli("puzzles", "mine", repository, base_image=docker_backend.image, setup=setup)
    assert (done.code, done.stderr.count("Dropped:")) == (2, 3)
    assert "No such package: 42" in done.stderr


def test_without_a_model_a_statement_lists_what_the_tests_demand(repository):
    before = (
        "describe('format', () => {\n  it('shows days', () => {\n    is(f(1), '1d')\n  })\n})\n"
    )
    commit(repository, 10, "Begin in JavaScript", {"f.js": "d = '1d'", "f.test.js": before})
    years = "  it('shows years', () => {\n    is(f(365), '1yr')\n  })\n})\n"
    files = {"f.js": "d = '1d'; y = `${n}yr`; z = 'unseen'", "f.test.js": before[:-3] + years}
    commit(repository, 11, "Add support for months", files)
    with open_history(str(repository)) as history:
        request = plain_request(read_change(history, history.commits()[0], 400), [])
    assert request.split("\n\n")[1:] == [
        "It must cover these cases:\n- format: shows years",
        "Use these new texts: `yr`.",
    ]


def test_a_statement_names_what_the_tests_must_find(repository):
    files = {
        "calc.py": "def scale(amount, *, by_factor=1, local_only=0):\n    return by_factor",
        "tests/test_scale.py": "def test_it(local_only):\n    assert scale(1, by_factor=2) == 2",
    }
    commit(repository, 10, "Multiply by any number", files)
    commit(repository, 11, "Fix #7", {"calc.py": "", "tests/test_scale.py": ""})
    with open_history(str(repository)) as history:
        terse, wordy = (read_change(history, each, 400) for each in history.commits()[:2])
        with pytest.raises(Dropped, match="too large"):
            read_change(history, history.commits()[1], 2)
    assert "Use these new names: `scale`, `by_factor`." in plain_request(wordy, [])
    assert "tests/test_scale.py" not in wordy.before.tree
    with pytest.raises(Dropped, match="says too little"):
        message_of(terse)


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("It crashed. Use `max(size, 1)` there.", "\n\nIt crashed."),
        ("It crashed. Covered by test_empty_list.", "\n\nIt crashed."),
        ("- Keep the order\n- Add tests", "\n\n- Keep the order"),
        ("Fixes #12 and #13\n\nSigned-off-by: someone", ""),
        ("It has been broken since 1a2b3c4d.", "\n\nIt has been broken since [link]."),
        ("Now `split()` gives [] for it.", "\n\nNow `split()` gives [] for it."),
    ],
)
def test_a_message_loses_what_gives_the_change_away(body, kept):
    message = f"Allow an empty list (#5)\n\n{body}"
    cleaned = without_leaks(message, "    size = max(size, 1)", {"test_empty_list"})
    assert cleaned == f"Allow an empty list{kept}"


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("Fix Ed25519 keys drawn in #336699", "Fix Ed25519 keys drawn in #336699"),
        ("Shorten the output for wide rows", "Shorten the output for wide rows"),
        ("修复空列表时的崩溃问题", "修复空列表时的崩溃问题"),
        ("Give the sum back\n\n    return grand_total", "Give the sum back"),
    ],
)
def test_a_statement_keeps_the_request_and_no_line_of_code(repository, message, kept):
    code = "def draw_ed25519(colour='#336699'):\n    return grand_total\n"
    commit(repository, 10, message, {"calc.py": code, "tests/golden/output": "1"})
    with open_history(str(repository)) as history:
        assert plain_request(read_change(history, history.commits()[0], 400), []) == kept


@pytest.mark.parametrize(("name", "message"), [("missing", "no folder"), (".", "git says")])
def test_what_is_no_repository_is_refused(cli, name, message):
    done = cli("puzzles", "mine", name)
    assert (done.code, message in done.stderr) == (2, True)


def test_a_commit_that_is_kept_after_all_leaves_the_list_of_dropped_ones(tmp_path):
    first, second = (SimpleNamespace(id=name * 40) for name in "ab")
    drops = Drops(tmp_path, "old options")
    for each in (first, second):
        drops.note_untested(each, SimpleNamespace(reason="cannot be set up", detail=""))

    Drops(tmp_path, "new options").note_kept(first)
    assert [entry["commit"] for entry in read_lines(tmp_path / DROPPED)] == [second.id]
