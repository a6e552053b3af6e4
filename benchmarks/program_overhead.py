"""The processor time of a DSPy program's rollout under puzzletune, beside `dspy.Evaluate`.

All call one scripted server in another process, which answers at once. Each is timed on a few rows
and on many, and the difference is divided by the added rows, so that fixed costs stand apart.
Our time includes the stored rollouts and the reports. No question is asked twice, so DSPy's cache,
which is on by default, only stores the replies.
Run from the checkout: python -m benchmarks.program_overhead
"""

import argparse
import gc
import io
import itertools
import multiprocessing
import os
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from statistics import median

from benchmarks.scripted import as_openai, in_fields, texts_in

_FEW_ROWS = 20


def serve(addresses, seconds):
    def script(body):
        time.sleep(seconds)
        return in_fields(texts_in(body), {"answer": "yes"})

    with as_openai(script):
        addresses.put(os.environ["OPENAI_BASE_URL"])
        time.sleep(3600)


def milliseconds(run, *arguments):
    began = time.process_time()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        run(*arguments)
    return 1000 * (time.process_time() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=8)
    parser.add_argument("--latency", type=float, default=0, help="of the model, in seconds")
    options = parser.parse_args()
    addresses = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(addresses, options.latency), daemon=True).start()
    folder = tempfile.TemporaryDirectory()
    os.environ["DSPY_CACHEDIR"] = folder.name
    import dspy

    import puzzletune
    from puzzletune.teleprompter.examples import tasks_of
    from puzzletune.teleprompter.metric import Metric, ScoredModule

    class TwoSteps(dspy.Module):
        def __init__(self):
            self.plan = dspy.Predict("question -> plan")
            self.solve = dspy.ChainOfThought("question, plan -> answer")

        def forward(self, question):
            return self.solve(question=question, plan=self.plan(question=question).plan)

    def metric(gold, pred, trace=None):
        return gold.answer == pred.answer

    def theirs(program, rows):
        evaluate = dspy.Evaluate(devset=rows, metric=metric, num_threads=options.threads)
        assert evaluate(program).score == 100

    def ours(program, rows):
        scored, (tasks, _) = ScoredModule(program, Metric(metric, 0, 1)), tasks_of(rows, None)
        out = tempfile.mkdtemp(dir=folder.name)
        job = {"program": scored, "puzzles": tasks, "parallel": options.threads, "out": out}
        assert puzzletune.evaluate(**job).pass_rate == 1

    def timed(run, cache, program, count):
        rows = [
            dspy.Example(question=f"Is {n} a number?", answer="yes").with_inputs("question")
            for n in itertools.islice(numbers, count)
        ]
        with dspy.context(lm=dspy.LM("openai/gpt-4.1-mini", cache=cache, **server)):
            return milliseconds(run, program, rows)

    server, numbers = {"api_base": addresses.get(), "api_key": "dummy"}, itertools.count()
    ways = {
        "puzzletune": (ours, True),
        "dspy.Evaluate": (theirs, True),
        "dspy.Evaluate, cache off": (theirs, False),
    }
    print("| predictors | run by | ms a rollout | ms a job | ours over this |\n" + "|---" * 5 + "|")
    with folder:
        for program in (dspy.ChainOfThought("question -> answer"), TwoSteps()):
            slopes, fixed = {name: [] for name in ways}, {name: [] for name in ways}
            for way in ways.values():  # It loads the libraries.
                timed(*way, program, _FEW_ROWS)
            gc.freeze()  # Else one walk of the libraries' objects would fall on whoever runs then.
            for _, (name, way) in itertools.product(range(options.rounds), ways.items()):
                few, many = (timed(*way, program, _FEW_ROWS + n) for n in (0, options.rows))
                slopes[name].append((many - few) / options.rows)
                fixed[name].append(few - _FEW_ROWS * slopes[name][-1])
            for name in ways:
                each, ratio = (
                    median(slopes[name]),
                    median(slopes["puzzletune"]) / median(slopes[name]),
                )
                figures = f"{each:.1f} | {median(fixed[name]):.0f} | {ratio:.2f}"
                print(f"| {len(program.predictors())} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
