"""`puzzletune.GEPA` beside `dspy.GEPA`, on a two-predictor program and a real local model.

The task is AG News (see `classification.py`), cut to each article's first 14 words. One predictor
names the subject, and the other labels that name. Both optimizers get the same rows, feedback,
reflection model and number of metric calls. Each seed has rows of its own, and each tuned program
meets held-out ones at temperature 0. The run of `puzzletune` also tests the untuned program.
Run from the checkout:
python -m benchmarks.program_trial EVOPROMPT/data/cls puzzletune --reflection-model NAME --out DIR
"""

import argparse
import json
from pathlib import Path

import dspy
from dspy.adapters.base import Prompt

import puzzletune
from benchmarks.classification import TASKS, read_rows
from puzzletune.models.local import Endpoint, serve

NEWS = TASKS["agnews"]
MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
WORDS, TRAINING_ROWS, TEST_ROWS, BUDGET = 14, 60, 40, 40
VALIDATION_ROWS = 8
"""DSPy advises a small validation set, since each candidate that it keeps is run on all of it."""
ADVICE = "The model is small and slow, so keep each predictor's whole instruction under 60 words."


class PlainText(dspy.Adapter):
    """Instructions, inputs and a bare reply, since so small a model cannot keep to DSPy's tags."""

    def format(self, signature, demos, inputs):
        lines = [f"{name.capitalize()}: {inputs[name]}" for name in signature.input_fields]
        lines += [f"{name.capitalize()}:" for name in signature.output_fields]
        asked = dspy.lm15.Message.user("\n".join(lines))
        return Prompt(messages=(asked,), system=signature.instructions)

    def parse(self, signature, completion):
        return dict.fromkeys(signature.output_fields, completion.strip())


class Classifier(dspy.Module):
    def __init__(self):
        gist = "Say in a few words what the article is about."
        self.gist = dspy.Predict(dspy.Signature("article -> subject", gist), max_tokens=8)
        self.label = dspy.Predict(dspy.Signature("subject -> label", NEWS.prompt), max_tokens=4)

    def forward(self, article):
        with dspy.context(adapter=PlainText()):
            return self.label(subject=self.gist(article=article).subject)


def metric(gold, pred, trace=None, pred_name=None, pred_trace=None):
    named = [label for label in NEWS.labels if label.lower() in pred.label.lower()]
    feedback = f"The program said {pred.label!r}, and the right label is {gold.label}. {ADVICE}"
    return dspy.Prediction(score=float(named == [gold.label]), feedback=feedback)


def examples(rows, count, seed):
    chosen = rows[seed * count :][:count]
    texts = (row["question"].split('"', 1)[1].rpartition('"')[0].split() for row in chosen)
    return [
        dspy.Example(article=" ".join(words[:WORDS]), label=row["answer"]).with_inputs("article")
        for words, row in zip(texts, chosen, strict=True)
    ]


def with_puzzletune(train, test, out, shared):
    optimizer = puzzletune.GEPA(log_dir=out, request_timeout=1800, **shared)
    optimizer.compile(Classifier(), trainset=train, valset=test)
    result = optimizer.result
    return {
        "untuned": result.baseline_rate,
        "tuned": result.best_rate,
        "metric_calls": result.search_rollouts,
        "reflections": result.reflection_calls,
        "verdict": result.sentence,
        "texts": result.challenger_texts or result.best_texts,
    }


def with_dspy(train, test, out, shared):
    optimizer = dspy.GEPA(log_dir=str(out), track_stats=True, **shared)
    sets = {"trainset": train[VALIDATION_ROWS:], "valset": train[:VALIDATION_ROWS]}
    tuned = optimizer.compile(Classifier(), **sets)
    evaluate = dspy.Evaluate(devset=test, metric=shared["metric"], num_threads=1)
    return {
        "tuned": evaluate(tuned).score / 100 if tuned.detailed_results.best_idx else "unchanged",
        "metric_calls": tuned.detailed_results.total_metric_calls,
        "reflections": len(shared["reflection_lm"].history),
        "texts": {name: each.signature.instructions for name, each in tuned.named_predictors()},
    }


def main():
    optimizers = {"puzzletune": with_puzzletune, "dspy": with_dspy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("optimizer", choices=optimizers)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--reflection-model", required=True)
    parser.add_argument("--reflection-api-base")
    parser.add_argument("--server", nargs=2, metavar=("URL", "KEY"), help=f"one that has {MODEL}")
    options = parser.parse_args()
    rows = read_rows(options.data, "agnews")
    train = examples(rows.training, TRAINING_ROWS, options.seed)
    test = examples(rows.held_out, TEST_ROWS, options.seed)
    server = Endpoint(*options.server) if options.server else serve(MODEL)
    usual = {"model_type": "chat", "cache": False, "timeout": 1800}
    local = {"api_base": server.url, "api_key": server.key, "temperature": 0}
    dspy.configure(lm=dspy.LM("openai/local", **local, **usual))
    reflection = dspy.LM(options.reflection_model, api_base=options.reflection_api_base, **usual)
    shared = {
        "metric": metric,
        "reflection_lm": reflection,
        "max_metric_calls": BUDGET,
        "num_threads": 1,
        "seed": options.seed,
    }
    print(json.dumps(optimizers[options.optimizer](train, test, options.out, shared), indent=2))


if __name__ == "__main__":
    main()
