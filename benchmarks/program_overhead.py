"""The time of a DSPy program's rollout under puzzletune, beside `dspy.Evaluate`.

The model is a scripted server in another process, which answers at once. DSPy's cache is off.
Our time includes the stored rollouts and the reports.
Run from the checkout: python -m benchmarks.program_overhead
"""

import argparse
import io
import multiprocessing
import os
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from statistics import median

from benchmarks.scripted import as_openai, in_fields, texts_in


def serve(addresses, seconds):
    def script(body):
        time.sleep(seconds)
        return in_fields(texts_in(body), {"answer": "yes"})

    with as_openai(script):
        addresses.put(os.environ["OPENAI_BASE_URL"])
        time.sleep(3600)


def timed(work):
    began = time.process_time(), time.perf_counter()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        work()
    return time.process_time() - began[0], time.perf_counter() - began[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=8)
    parser.add_argument("--latency", type=float, default=0, help="of the model, in seconds")
    options = parser.parse_args()
    addresses = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(addresses, options.latency), daemon=True).start()
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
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
        out = tempfile.mkdtemp(dir=folder)
        job = {"program": scored, "puzzles": tasks, "parallel": options.threads, "out": out}
        assert puzzletune.evaluate(**job).pass_rate == 1

    lm = dspy.LM("openai/gpt-4.1-mini", api_base=addresses.get(), api_key="dummy", cache=False)
    dspy.configure(lm=lm)
    rows = [
        dspy.Example(question=f"Is {n} a number?", answer="yes").with_inputs("question")
        for n in range(options.rows)
    ]
    print(
        "| predictors | clock | dspy.Evaluate, ms | puzzletune, ms | ratio |\n" + "|---" * 5 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for program in (dspy.ChainOfThought("question -> answer"), TwoSteps()):
            times = {theirs: [], ours: []}
            for some in (rows[:10], *[rows] * options.rounds):  # The first loads the libraries.
                for run, found in times.items():
                    found.append(timed(lambda: run(program, some)))  # noqa: B023
            for index, clock in enumerate(("CPU", "wall")):
                a, b = (
                    1000 * median(t[index] for t in each[1:]) / len(rows) for each in times.values()
                )
                print(
                    f"| {len(program.predictors())} | {clock} | {a:.1f} | {b:.1f} | {b / a:.2f} |"
                )


if __name__ == "__main__":
    main()
