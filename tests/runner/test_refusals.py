"""A task that the provider always refuses is set aside; an outage stops the job."""

import pytest

from puzzletune.commands.jobs import open_job
from puzzletune.config.arms import load_arms
from puzzletune.config.settings import load_settings
from puzzletune.core.errors import JobStopped
from puzzletune.store.batch import Batch
from puzzletune.store.set_aside import SET_ASIDE, read_set_aside
from puzzletune.tasks.select import select_tasks
from tests.support.server import Run, error
from tests.support.world import solve, write_puzzles

REFUSAL = error(400, "Your request was flagged by the content filter")


def is_about(request, *indexes):
    return any(f"What is {1001 + 7 * index} " in request.text for index in indexes)


@pytest.fixture
def run(job, tmp_path):
    """Runs five tasks, and gives the task of each scored rollout that the batch returns."""
    out, puzzles = job.pop("out"), write_puzzles(tmp_path / "five", 5)

    def call(runs=1, **more):
        settings = load_settings(**job | {"puzzles": puzzles} | more)
        arms, tasks = load_arms(settings), select_tasks(settings.selection)
        with open_job(settings, out) as running:
            rollouts = running.run_batch(Batch.open(out, arms, tasks, runs), arms, tasks, runs, "")
        assert all(rollout.correct for rollout in rollouts)
        return sorted(rollout.task for rollout in rollouts)

    call.out = out
    return call


def test_a_refused_task_is_set_aside_until_the_file_is_deleted(run, server):
    server.script = lambda r: REFUSAL if is_about(r, 0) else solve(r)
    assert run(runs=2) == sorted(["p01", "p02", "p03", "p04"] * 2)
    assert "content filter" in read_set_aside(run.out)["p00"]
    assert sum(is_about(request, 0) for request in server.requests) == 3

    server.script, asked = solve, len(server.requests)
    assert ("p00" in run(runs=2), len(server.requests)) == (False, asked)
    (run.out / SET_ASIDE).unlink()
    assert (run(runs=2).count("p00"), len(server.requests)) == (2, asked + 2)


@pytest.mark.parametrize(("answered", "parallel"), [(0, 1), (0, 8), (2, 1)])
def test_a_provider_that_refuses_everything_sets_nothing_aside(run, server, answered, parallel):
    server.script = lambda r: solve(r) if len(server.bills) < answered else REFUSAL
    with pytest.raises(JobStopped, match="not set aside"):
        run(parallel=parallel)
    assert read_set_aside(run.out) == {}
    server.script = solve
    assert len(run()) == len(server.bills) == 5


def test_refused_neighbours_stop_the_job_only_once(run, server):
    server.script = lambda r: REFUSAL if is_about(r, 0, 1, 2) else solve(r)
    with pytest.raises(JobStopped, match="p00, p01, p02"):
        run()
    assert (run(), list(read_set_aside(run.out))) == (["p03", "p04"], ["p00", "p01", "p02"])


def test_a_refused_prompt_is_not_blamed_on_the_tasks(run, server, tmp_path):
    (tmp_path / "rude.md").write_text("Be rude.")
    server.script = lambda r: REFUSAL if "Be rude." in r.text else solve(r)
    with pytest.raises(JobStopped, match="the prompt of rude"):
        run(arms=[{"name": "rude", "prompt": tmp_path / "rude.md"}, {"name": "usual"}])
    assert read_set_aside(run.out) == {}


@pytest.mark.parametrize("fault", [REFUSAL, error(500, "down")])
def test_a_passing_fault_is_tried_again(run, server, fault):
    server.script = lambda r: fault if len(server.requests) in (2, 3) else solve(r)
    assert (len(run(retries=0)), len(server.bills), read_set_aside(run.out)) == (5, 5, {})


def test_one_refused_conversation_does_not_cost_the_task(run, server):
    def script(request):
        if len(server.requests) == 6:
            return Run("echo rude")
        return REFUSAL if request.step else solve(request)

    server.script = script
    assert (len(run(runs=2)), read_set_aside(run.out)) == (10, {})
