"""What a large table costs the harness, beside `dspy.Evaluate`, on one scripted server.

    python -m benchmarks.tables [list] [rollouts] [search] [--size N]

The server and each measured side run in processes of their own. Imports are part of the time.
"""

import argparse
import json
import multiprocessing
import os
import random
import re
import string
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from testbed.server import ScriptedServer
from testbed.tables import ADVICE, differences, subtractor, write_csv

THREADS = "8"
EVALUATE = """
import csv, sys, dspy
table, url, threads = sys.argv[1:]
dspy.configure(lm=dspy.LM("openai/scripted", "chat", api_base=url, api_key="dummy", cache={cache}))
rows = [dspy.Example(**row).with_inputs("question") for row in csv.DictReader(open(table))]
same = lambda row, reply: row.answer == reply.answer
result = dspy.Evaluate(devset=rows, metric=same, num_threads=int(threads))(
    dspy.Predict("question -> answer")
)
assert result.score == 50
"""


def never_done(request):
    """A third of the replies stay wrong, and half of the failures get a new rule of their own."""
    reply, draw = subtractor(request), random.Random(request.text)
    if ADVICE in reply.text and ADVICE in request.text:
        numbers = re.findall(r"Task: What is (\d+)", request.text)[::2]
        words = ("".join(draw.choices(string.ascii_lowercase, k=7)) for _ in numbers)
        rules = map("With {}, mind the {}.".format, numbers, words)
        reply.text = json.dumps({"edits": [{"op": "add", "text": rule} for rule in rules]})
    elif request.model != "reflector" and draw.random() < 1 / 3:
        reply.text = "The answer is 0."
    return reply


@contextmanager
def scripted(model=subtractor):
    def script(request):
        server.requests.clear()
        reply = model(request)
        if "<question>" in request.text:  # In any other form, DSPy would ask a second time.
            reply.text = f"<answer>\n{reply.text.split()[-1].rstrip('.')}\n</answer>"
        return reply

    server = ScriptedServer(script)
    process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
    process.start()
    try:
        yield server.url
    finally:
        process.kill()
        server.server_close()


def measured(folder, *arguments):
    environment = os.environ | {"DSPY_CACHEDIR": str(folder / "dspy")}
    began = time.monotonic()
    with (folder / "log").open("w") as log:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, (folder / "log").read_text()[-2000:]
    seconds, processor = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s, {processor:.1f} s of processor time, {usage.ru_maxrss >> 10} MB"


def listing(folder, table):
    command = ["-m", "puzzletune", "puzzles", "list", "--puzzles", table]
    yield f"all: {measured(folder, *command)}"
    yield f"a sample: {measured(folder, *command, '--sample', 100)}"


def direct(folder, table, url):
    model = ["--model", "openai/scripted", "--api-base", url, "--agent", "direct"]
    return [*model, "--puzzles", table, "--parallel", THREADS, "--out", folder / "out"]


def rollouts(folder, table):
    with scripted() as url:
        yield f"ours: {measured(folder, '-m', 'puzzletune', 'run', *direct(folder, table, url))}"
        for cache in (True, False):
            code = EVALUATE.format(cache=cache)
            yield f"dspy, cache={cache}: {measured(folder, '-c', code, table, url, THREADS)}"


def search(folder, table):
    with scripted(never_done) as url:
        flags = [*direct(folder, table, url), "--reflection-model", "openai/reflector"]
        cost = measured(folder, "-m", "puzzletune", "optimize", *flags, "--max-rollouts", 3000)
    result = json.loads((folder / "out" / "result.json").read_text())
    rollouts, rules = result["search_rollouts"], len(result["rules"])
    yield f"{rollouts:,} rollouts of search with {rules} rules, and the test: {cost}"


MEASURES = {"list": (listing, 100_000), "rollouts": (rollouts, 10_000), "search": (search, 100_000)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MEASURES))
    parser.add_argument("--size", type=int, help="rows")
    options = parser.parse_args()
    for name in options.names:
        measure, usual = MEASURES[name]
        with tempfile.TemporaryDirectory() as temporary:
            size = options.size or usual
            rows = write_csv(Path(temporary, "rows.csv"), differences(size))
            for figure in measure(Path(temporary), rows):
                print(f"{name}, {size:,} rows: {figure} (scripted model)", flush=True)
