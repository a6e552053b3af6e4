"""Kills a job at seeded random points, and checks each resume against a job that was left alone."""

import json
import random
import signal
import time
from dataclasses import dataclass

from puzzletune.core.files import read_lines
from puzzletune.store.ledger import Ledger
from tests.support.forks import wait_until
from tests.support.server import Run
from tests.support.world import learner

_OUTCOME = ("verdict", "best_prompt", "baseline_rate", "best_rate", "pass_rate", "rollouts")
_COUNTS = ("search_rollouts", "test_rollouts", "reflection_calls", "stop_reason")


def two_step_learner(request):
    """Looks around first, so that a kill can fall in the middle of a rollout."""
    first = request.model != "reflector" and not request.step
    return Run("cat PUZZLE.md") if first else learner(request)


@dataclass
class Tally:
    jobs: int = 0
    kills: int = 0
    calls: int = 0
    calls_lost_in_flight: int = 0


@dataclass
class OnDisk:
    grades: dict
    replies: int
    """Those of finished rollouts, of unfinished ones, and of reflection."""
    candidates: set

    @classmethod
    def of(cls, out):
        grades = {path: path.read_bytes() for path in out.rglob("grade.json")}
        unfinished = [
            p for p in out.rglob("calls.jsonl") if p.with_name("grade.json") not in grades
        ]
        journals = [*unfinished, *out.rglob("reflections.jsonl")]
        replies = sum(json.loads(grade)["steps"] for grade in grades.values())
        replies += sum(len(list(read_lines(path))) for path in journals)
        return cls(grades, replies, {path.name for path in out.glob("candidates/*.md")})


def outcome(out):
    """All that a job decided, without times and the cost of calls that a kill cut off."""
    name = "result.json" if (out / "result.json").exists() else "summary.json"
    result = json.loads((out / name).read_text())
    decided = {key: result.get(key) for key in (*_OUTCOME, *_COUNTS)}
    grades = OnDisk.of(out).grades
    decided["grades"] = {p.relative_to(out): json.loads(g)["correct"] for p, g in grades.items()}
    if (out / "search.json").exists():
        decided["candidates"] = json.loads((out / "search.json").read_text())["candidates"]
    return decided


def kill_and_resume(forks, server, arguments, folder, *, parallel, kills, seed):
    """Runs the job in new folders until it has been killed `kills` times, and then to its end."""
    chance, tally = random.Random(seed), Tally()
    arguments = [*arguments, "--parallel", str(parallel), "--out"]
    before = len(server.requests)
    forks.start([*arguments, folder / "left-alone"])
    assert forks.wait() == 0, forks.stderr
    expected, needed = outcome(folder / "left-alone"), len(server.requests) - before

    while tally.kills < kills:
        tally.jobs += 1
        out, first_request = folder / f"killed-{tally.jobs}", len(server.requests)
        while True:
            earlier, asked = OnDisk.of(out), len(server.requests)
            if tally.kills < kills:
                _start_and_kill(forks, server, [*arguments, out], chance, needed, earlier)
            else:
                forks.start([*arguments, out])
            assert forks.wait() in (0, -signal.SIGKILL), forks.stderr
            time.sleep(0.1)  # The server may not have read the last request yet.
            now = OnDisk.of(out)
            assert earlier.grades.items() <= now.grades.items(), "a finished rollout ran again"
            assert earlier.candidates <= now.candidates
            lost = len(server.requests) - asked - (now.replies - earlier.replies)
            assert 0 <= lost <= (parallel if forks.code else 0), f"{lost} calls were not stored"
            tally.calls_lost_in_flight += lost
            if forks.code == 0:
                break
            tally.kills += 1
        assert now.replies == needed, "a stored reply was asked for again"
        assert outcome(out) == expected
        calls = len(server.requests) - first_request
        assert needed <= Ledger(out).total.calls <= calls
        tally.calls += calls
    return tally


def _start_and_kill(forks, server, arguments, chance, needed, stored):
    """Half fall between two file operations, and half at some time after a model call."""
    if chance.random() < 0.5:
        reach = 60 + 3 * needed + 4 * len(stored.grades)
        forks.start(arguments, die_at=(arguments[-1], chance.randint(1, reach)))
        return
    target = len(server.requests) + chance.randint(1, max(2, needed // 4))
    forks.start(arguments)
    wait_until(lambda: len(server.requests) >= target or forks.ended())
    time.sleep(chance.uniform(0, 0.2))
    forks.signal(signal.SIGKILL)
