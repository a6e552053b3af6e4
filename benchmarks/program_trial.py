"""`puzzletune.GEPA` beside `dspy.GEPA`, on a two-predictor program and a real local model.

The task is TREC's six types of question (see `classification.py`). Both optimizers get the same
rows, the same model for the task and for reflection, and the same number of metric calls. Each
tuned program then meets rows that neither optimizer saw, at temperature 0.
Run from the checkout: python -m benchmarks.program_trial EVOPROMPT/data/cls --out runs/trial
"""

import argparse
import json
import os
import time
from pathlib import Path

from benchmarks.classification import TASKS, read_rows

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import dspy
from dspy.adapters.base import Prompt

import puzzletune
from puzzletune.models.local import serve

TREC = TASKS["trec"]


class PlainText(dspy.Adapter):
    """Instructions, inputs and a bare reply, since so small a model cannot keep to DSPy's tags."""

    def format(self, signature, demos, inputs):
        asked = "\n".join(f"{name.capitalize()}: {inputs[name]}" for name in signature.input_fields)
        return Prompt(messages=(dspy.lm15.Message.user(asked),), system=signature.instructions)

    def parse(self, signature, completion):
        return dict.fromkeys(signature.output_fields, completion.strip())


class Classifier(dspy.Module):
    def __init__(self):
        hint = "Say in a few words what kind of thing the question asks for."
        self.hint = dspy.Predict(dspy.Signature("question -> hint", hint))
        self.label = dspy.Predict(dspy.Signature("question, hint -> label", TREC.prompt))

    def forward(self, question):
        with dspy.context(adapter=PlainText()):
            return self.label(question=question, hint=self.hint(question=question).hint)


def metric(gold, pred, trace=None, pred_name=None, pred_trace=None):
    named = [label for label in TREC.labels if label.lower() in pred.label.lower()]
    feedback = f"The right type is {gold.label}." + " Name exactly one type." * (len(named) != 1)
    return dspy.Prediction(score=float(named == [gold.label]), feedback=feedback)


def examples(rows):
    asked = (row["question"].split('"', 1)[1].rpartition('"')[0] for row in rows)
    return [
        dspy.Example(question=question, label=row["answer"]).with_inputs("question")
        for question, row in zip(asked, rows, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--budget", type=int, default=40)
    parser.add_argument("--test", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rows, server = read_rows(options.data, "trec"), serve(options.model)
    train, test = examples(rows.training[:60]), examples(rows.held_out[: options.test])
    local = {"model_type": "chat", "api_base": server.url, "api_key": server.key, "cache": False}
    dspy.configure(lm=dspy.LM("openai/local", temperature=0, max_tokens=10, **local))
    shared = {
        "reflection_lm": dspy.LM("openai/local", temperature=0.7, max_tokens=150, **local),
        "max_metric_calls": options.budget,
        "num_threads": 1,
        "seed": options.seed,
    }

    def report(name, score, program, began):
        texts = {key: each.signature.instructions for key, each in program.named_predictors()}
        seconds = round(time.process_time() - began)
        print(json.dumps({"program": name, "score": score, "cpu": seconds, **texts}), flush=True)

    began = time.process_time()
    ours = puzzletune.GEPA(metric, log_dir=options.out, reflection_style="rule", **shared)
    tuned = ours.compile(Classifier(), trainset=train, valset=test)
    report("baseline", ours.result.baseline_rate, Classifier(), time.process_time())
    report("puzzletune.GEPA's winner", ours.result.best_rate, tuned, began)
    print(ours.result.sentence, f"({ours.result.search_rollouts} metric calls)", flush=True)

    # DSPy advises a small validation set, since each candidate that it keeps is run on all of it.
    began, theirs = time.process_time(), dspy.GEPA(metric, track_stats=True, **shared)
    tuned = theirs.compile(Classifier(), trainset=train[8:], valset=train[:8])
    score = ours.result.baseline_rate
    if tuned.detailed_results.best_idx:
        score = dspy.Evaluate(devset=test, metric=metric, num_threads=1)(tuned).score / 100
    report("dspy.GEPA", score, tuned, began)
    print(f"({tuned.detailed_results.total_metric_calls} metric calls)")


if __name__ == "__main__":
    main()
