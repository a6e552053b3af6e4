"""SIGKILLs `run` and `optimize` at seeded random points. The model is a scripted server.

Fails if a stored reply is asked for again, or if a job ends unlike one that was left alone.
Run from the checkout: python -m benchmarks.kills
"""

import argparse
import tempfile
from pathlib import Path

from tests.support.forks import Forks
from tests.support.kills import kill_and_resume, two_step_learner
from tests.support.server import ScriptedServer
from tests.support.world import REFLECTION_MODEL, write_puzzles

SEARCH = ["optimize", "--reflection-model", REFLECTION_MODEL, "--max-rollouts", "16"]
SEARCH += ["--test-runs", "1", "--test-fraction", "0.25", "--sandbox", "namespace"]
JOBS = {
    "run-namespace": ["run", "--sandbox", "namespace"],
    "run-docker": ["run", "--sandbox", "docker"],
    **{name: [*SEARCH, "--strategy", name] for name in ("racing", "stock", "optuna")},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--kills", type=int, default=12, help="for each job")
    parser.add_argument("--parallel", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| job | kills | folders | model calls | lost in flight |\n|---|---|---|---|---|")
    with Forks() as forks, ScriptedServer(two_step_learner) as server:
        for name in options.jobs:
            with tempfile.TemporaryDirectory() as temporary:
                folder = Path(temporary)
                model = ["--model", "openai/scripted", "--api-base", server.url]
                arguments = [*JOBS[name], *model, "--puzzles", write_puzzles(folder / "p", 8)]
                tally = kill_and_resume(
                    *(forks, server, arguments, folder),
                    parallel=options.parallel,
                    kills=options.kills,
                    seed=f"{options.seed} {name}",
                )
            figures = (name, tally.kills, tally.jobs, tally.calls, tally.calls_lost_in_flight)
            print("|", " | ".join(map(str, figures)), "|", flush=True)


if __name__ == "__main__":
    main()
