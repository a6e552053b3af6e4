"""Tunes the airline agents of OpenAI's Agents SDK, which are imported from its examples unedited.

The model is a scripted server whose triage agent hands a question over only with one rule, so
this shows that the SDK runs, is metered and is traced, and no real gain.
Run from the checkout, with `openai-agents` installed: python -m benchmarks.agents_sdk SDK_CHECKOUT
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.scripted import RULE, as_openai, edits, texts_in

FACTS = {"bag": "50 pounds", "seat": "120 seats", "wifi": "Airline-Wifi"}
ROWS = [
    {"question": f"On flight {100 + n}, what should I know about {topic}s?", "answer": fact}
    for n in range(10)
    for topic, fact in FACTS.items()
]


def script(body):
    if body["model"] == "gpt-5":
        return edits(["triage"])
    tools, last = [tool["name"] for tool in body["tools"]], body["input"][-1]
    if "faq_lookup_tool" not in tools:
        return ("transfer_to_faq_agent", {}) if RULE in texts_in(body) else "I do not know."
    if last.get("call_id") == "call_faq_lookup_tool":
        return last["output"]
    return "faq_lookup_tool", {"question": body["input"][0]["content"]}


def tune(out):
    from agents import RunConfig, Runner, handoff
    from examples.customer_service import main as airline

    import puzzletune

    async def app(texts, row):
        faq = airline.faq_agent.clone(instructions=texts["faq"])
        handoffs = [handoff(faq, tool_name_override="transfer_to_faq_agent")]
        handoffs += airline.triage_agent.handoffs[1:]
        triage = airline.triage_agent.clone(instructions=texts["triage"], handoffs=handoffs)
        context, config = airline.AirlineAgentContext(), RunConfig(model="gpt-4.1-mini")
        run = await Runner.run(triage, row["question"], context=context, run_config=config)
        return run.final_output

    return puzzletune.optimize(
        program=app,
        texts={"triage": airline.triage_agent.instructions, "faq": airline.faq_agent.instructions},
        puzzles=ROWS,
        scorer=lambda submission, row: row["answer"] in submission,
        reflection_model="openai/gpt-5",
        max_rollouts=40,
        max_cost=1,
        parallel=4,
        out=out,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sdk", type=Path)
    parser.add_argument("--out", type=Path, default=Path(tempfile.mkdtemp()))
    options = parser.parse_args()
    sys.path.append(str(options.sdk))
    os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
    with as_openai(script) as server:
        result = tune(options.out)
    booked = (options.out / "ledger.jsonl").read_text().count("cost_usd")
    edited = [
        name for name, text in result.best_texts.items() if text != result.baseline_texts[name]
    ]
    print(f"Scripted model. {result.sentence}\nEdited: {', '.join(edited)}.")
    print(f"{server.requests} calls served, {booked} booked, for ${result.cost_usd}.")


if __name__ == "__main__":
    main()
