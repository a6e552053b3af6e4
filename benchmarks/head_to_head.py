"""Our default search against its peers, on a real local model.

    python -m benchmarks.head_to_head DATA OUT [--task NAME] [--seed N] [--method NAME]

DATA is described in benchmarks/classification.py. OUT keeps every reply, so the same command
resumes. The model is served as `local/` models are, unless `--api-base` names a llama-server that
has the same file.
"""

import argparse
import json
import os
import random
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from sys import stderr
from typing import NamedTuple

import dspy
from dspy.lm15 import Config, Message, Request
from scipy import stats

import puzzletune
from benchmarks.classification import TASKS, read_rows
from benchmarks.search import table
from puzzletune.answers.choice import chosen_in
from puzzletune.answers.options import labelled
from puzzletune.models.local import Endpoint, serve
from puzzletune.prompts.examples import split_examples

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
BUDGET, VALIDATION, EXAMPLES, HELD_OUT = 60, 15, 20, 100
REPLY_TOKENS, REFLECTION_TOKENS = 16, 512
BASELINE = "one-line prompt"


class Program(NamedTuple):
    instructions: str
    demos: list[tuple[str, str]]
    rollouts: int = 0


class LlamaCpp(dspy.LM):
    """It can hold a reply to a JSON schema. DSPy must know, or it would lose proposals to form."""

    supports_response_schema = True
    supported_params = frozenset({"response_format"})


@cache
def local_lm(**options):
    return LlamaCpp(f"openai/{MODEL}", "chat", timeout=3600, **options)


def only_a_label(task):
    """The server lets the model say nothing else, so no gain can come from the reply's form."""
    words = (word for label in TASKS[task].labels for word in (label.lower(), label.capitalize()))
    return {"grammar": f"root ::= {' | '.join(map(json.dumps, words))}"}


def reply_to(task, program, question):
    """The request of `--agent direct`, with any demonstrations as earlier turns."""
    lm = local_lm()
    turns = [
        turn
        for asked, answered in program.demos
        for turn in (Message.user(asked), Message.assistant(answered))
    ]
    config = Config(temperature=0, max_tokens=REPLY_TOKENS, extensions=only_a_label(task))
    messages = [*turns, Message.user(question)]
    return lm(Request(lm.model, messages, program.instructions, config=config)).text


def grade(task, reply, row):
    """As `--scorer choice` reads it. Our search is told the right label too."""
    chosen = chosen_in(reply or "", labelled(tuple(TASKS[task].labels)))
    said = f"The reply says {' and '.join(chosen) or 'no label'}"
    return float(chosen == [row["answer"]]), f"{said}. The right label is {row['answer']}."


def scores(task, program, rows):
    return [grade(task, reply_to(task, program, row["question"]), row)[0] for row in rows]


class PlainAdapter(dspy.Adapter):
    """A small model cannot keep to DSPy's field markers, so they would cost it its score."""

    def __init__(self, task):
        super().__init__()
        self.task, self.calls = task, set()
        """The different requests. DSPy answers a repeated one from its cache, for nothing."""

    def __call__(self, lm, lm_kwargs, signature, demos, inputs):
        program = Program(signature.instructions, [(d["question"], d["answer"]) for d in demos])
        self.calls.add((program.instructions, *program.demos, inputs["question"]))
        return [{"answer": reply_to(self.task, program, inputs["question"])}]


def with_dspy(optimize, task, rows, seed, out):
    adapter = PlainAdapter(task)

    class Classify(dspy.Module):
        def __init__(self):
            self.predict = dspy.Predict(dspy.Signature("question -> answer", TASKS[task].prompt))

        def forward(self, question):
            with dspy.context(adapter=adapter):
                return self.predict(question=question)

    examples = [dspy.Example(**row).with_inputs("question") for row in rows]
    validation = random.Random(seed).sample(examples, VALIDATION)
    sets = {"trainset": [row for row in examples if row not in validation], "valset": validation}
    reflection = local_lm(temperature=1.0, max_tokens=REFLECTION_TOKENS)
    with dspy.context(lm=local_lm(), adapter=dspy.JSONAdapter()), redirect_stdout(stderr):
        best = optimize(task, Classify(), reflection, seed, sets).predict
    demos = [(demo["question"], demo["answer"]) for demo in best.demos]
    return Program(best.signature.instructions, demos, len(adapter.calls))


def stock_gepa(task, program, reflection, seed, sets):
    def metric(gold, pred, trace=None, pred_name=None, pred_trace=None):
        score, feedback = grade(task, pred.answer, gold)
        return dspy.Prediction(score=score, feedback=feedback)

    optimizer = dspy.GEPA(
        metric, max_metric_calls=BUDGET, reflection_lm=reflection, num_threads=1, seed=seed
    )
    return optimizer.compile(program, **sets)


def mipro(task, program, reflection, seed, sets):
    """Its lightest preset, which sets its own number of rollouts."""
    optimizer = dspy.MIPROv2(
        lambda gold, pred, trace=None: grade(task, pred.answer, gold)[0],
        prompt_model=reflection,
        num_threads=1,
        seed=seed,
    )
    return optimizer.compile(program, **sets)


def ours(task, rows, seed, out):
    out.mkdir(parents=True, exist_ok=True)
    (out / "prompt.md").write_text(TASKS[task].prompt)
    result = puzzletune.optimize(
        puzzles=rows,
        agent="direct",
        prompt=out / "prompt.md",
        model=f"openai/{MODEL}",
        # Under the agent's name it would get the agent's grammar. The server ignores the name.
        reflection_model="openai/reflection",
        reflection_style="rule",  # The default for `local/` models.
        temperature=0,
        max_tokens=REPLY_TOKENS,
        model_options={"extra_body": only_a_label(task)},
        max_rollouts=BUDGET,
        examples=EXAMPLES,
        parallel=1,
        test_fraction=0,
        seed=seed,
        out=out / "job",
    )
    instructions, turns = split_examples(result.best_prompt)
    texts = [turn["content"] for turn in turns]
    demos = list(zip(texts[::2], texts[1::2], strict=True))
    return Program(instructions, demos, result.search_rollouts)


def random_examples(task, rows, seed, out):
    chosen = random.Random(seed).sample(rows, EXAMPLES)
    return Program(TASKS[task].prompt, [(row["question"], row["answer"]) for row in chosen])


def failed_examples(task, rows, seed, out):
    """Goes through the rows, and adds each that fails as an example, as many as ours may."""
    program = Program(TASKS[task].prompt, [])
    for row in random.Random(seed).sample(rows, BUDGET):
        if len(program.demos) < EXAMPLES:
            failed = [] if scores(task, program, [row])[0] else [(row["question"], row["answer"])]
            program = Program(program.instructions, program.demos + failed, program.rollouts + 1)
    return program


METHODS = {
    BASELINE: lambda task, rows, seed, out: Program(TASKS[task].prompt, []),
    "ours": ours,
    "random examples": random_examples,
    "failed examples": failed_examples,
    "dspy.GEPA": partial(with_dspy, stock_gepa),
    "MIPROv2": partial(with_dspy, mipro),
}


def measure(options, task, method, seed):
    """The program that a method finds, and its score on each held-out row."""
    rows = read_rows(options.data, task, held_out_set=2)  # Development used sets 0 and 1.
    folder = options.out / task / f"{method.replace(' ', '-')}-{seed}"
    if not (stored := folder / "program.json").exists():
        program = METHODS[method](task, rows.training, seed, folder)
        folder.mkdir(parents=True, exist_ok=True)
        stored.write_text(json.dumps(program._asdict(), indent=2))
    program = Program(**json.loads(stored.read_text()))
    by_row = scores(task, program, rows.held_out[:HELD_OUT])
    print(f"{task}, {method}, seed {seed}: done", file=stderr, flush=True)
    return program, by_row


def paired(one, other):
    """The difference in points, with its 95% interval over the rows. Seeds are averaged first.

    So it holds for the prompts that were found, and not for those of other seeds.
    """
    means = [[fmean(row) for row in zip(*runs, strict=True)] for runs in (one, other)]
    if means[0] == means[1]:
        return "0"
    test = stats.ttest_rel(*means)
    low, high = test.confidence_interval()
    return f"{50 * (low + high):+.0f} ({100 * low:+.0f} to {100 * high:+.0f})"


def print_table(results):
    """`results[method][task]` has a program and its scores for each seed."""
    pooled = {}
    for method, by_task in results.items():
        by_seed = zip(*by_task.values(), strict=True)
        pooled[method] = [[score for _, by_row in runs for score in by_row] for runs in by_seed]
    rows = []
    for method, own in pooled.items():
        tasks = results[method].values()
        rows.append(
            [
                method,
                f"{fmean(program.rollouts for runs in tasks for program, _ in runs):.0f}",
                *(", ".join(f"{fmean(by_row):.0%}" for _, by_row in runs) for runs in tasks),
                paired(own, pooled[BASELINE]) if method != BASELINE else "",
                paired(pooled["ours"], own) if "ours" in pooled and method != "ours" else "",
            ]
        )
    table(["Method", "Rollouts", *results[BASELINE], "Gain", "Our lead"], *rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--task", action="append", choices=list(TASKS))
    parser.add_argument("--method", action="append", choices=list(METHODS))
    parser.add_argument("--seed", action="append", type=int)
    parser.add_argument("--api-base")
    options = parser.parse_args()
    endpoint = Endpoint(options.api_base, "none") if options.api_base else serve(MODEL)
    os.environ.update(OPENAI_API_BASE=endpoint.url, OPENAI_API_KEY=endpoint.key)
    dspy.configure_cache(disk_cache_dir=str(options.out / "replies"))
    results = {method: {} for method in [BASELINE, *(options.method or METHODS)]}
    for task in options.task or TASKS:
        for method, by_task in results.items():
            by_task[task] = [measure(options, task, method, seed) for seed in options.seed or [0]]
    print_table(results)


if __name__ == "__main__":
    main()
