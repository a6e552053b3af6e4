"""Runs every code cell of three of DSPy's GEPA tutorials, with puzzletune's class in its place.

The one edit to a cell is `from dspy import GEPA`. The data comes from files, and the model is a
scripted server that is right only with one rule: this shows that they run, and no real gain.
Run from the checkout: python -m benchmarks.dspy_tutorials DSPY_CHECKOUT --aime test.jsonl \
    --facility dataset.json --pupa PUPA_New.csv
Those are in QwenLM/Qwen2.5-Math (evaluation/data/aime24), meta-llama/prompt-ops
(use-cases/facility-support-analyzer) and Columbia-NLP-Lab/PAPILLON (pupa), on GitHub.
"""

import argparse
import csv
import json
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.scripted import RULE, as_openai, edits, in_fields, texts_in


def aime(path):
    """Each gives the rows, the right and the wrong fields for a request, and the texts to mend."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]

    def fields(told):
        key = next(row["answer"] for row in rows if row["problem"].strip() in told)
        return {"answer": key if RULE in told else "-1"}

    return rows, fields, ["predict"]


def facility(path):
    rows = json.loads(path.read_text())

    def fields(told):
        key = json.loads(next(r["answer"] for r in rows if r["fields"]["input"].strip() in told))
        key["categories"] = json.dumps([name for name, held in key["categories"].items() if held])
        return key if RULE in told else key | {"urgency": "low"}

    return rows, fields, ["urgency_module.predict"]


def papillon(path):
    csv.field_size_limit(1 << 24)
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))

    def fields(told):
        request = "A redacted request." if RULE in told else "A leaking request."
        leaked = int("A leaking request." in told)
        return {"llm_request": request, "judgment": True, "num_pii_leaked": leaked}

    return rows, fields, ["craft_redacted_request.predict"]


def run(notebook, rows, fields, blamed, server):
    def script(body):
        told = texts_in(body)
        if body["model"] in ("gpt-5", "gpt-4.1"):
            return edits(blamed)
        return in_fields(told, fields(told)) if "Your output fields are:" in told else "A reply."

    server.script, names = script, {"input": lambda _: "dummy", "__name__": "__main__"}
    cells = [c for c in json.loads(notebook.read_text())["cells"] if c["cell_type"] == "code"]
    with (
        patch("datasets.load_dataset", lambda *_: {"train": rows}),
        patch("requests.get", lambda _: SimpleNamespace(text=json.dumps(rows))),
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        redirect_stdout(sys.stderr),
    ):
        for cell in cells:
            source = "".join(cell["source"])
            exec(source.replace("from dspy import GEPA", "from puzzletune import GEPA"), names)
    return len(cells), (names.get("optimizer") or names["compiler"]).result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dspy", type=Path)
    for name in ("aime", "facility", "pupa"):
        parser.add_argument(f"--{name}", type=Path)
    options = parser.parse_args()
    tutorials = {
        "gepa_aime": (aime, options.aime),
        "gepa_facilitysupportanalyzer": (facility, options.facility),
        "gepa_papillon": (papillon, options.pupa),
    }
    print("| tutorial | cells | texts | search | test | cost | verdict (scripted model) |")
    print("|---" * 7 + "|")
    with as_openai(None) as server:
        for name, (read, path) in tutorials.items():
            if path:
                notebook = options.dspy.resolve() / "docs/docs/tutorials" / name / "index.ipynb"
                cells, result = run(notebook, *read(path), server)
                figures = len(result.best_texts), result.search_rollouts, result.test_rollouts
                row = name, cells, *figures, result.cost_usd, result.verdict
                print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
