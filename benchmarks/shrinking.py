"""How much score does a padded prompt lose when it must shrink by half? All is simulated.

    python -m benchmarks.shrinking

Six of the prompt's 46 sentences matter. The simulated reflection model only proposes cuts, so no
lost sentence can be written anew.
"""

import argparse
import json
import random
import re
from statistics import fmean

from puzzletune.core.model import Message, Reply
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.engine import run_gepa
from testbed.worlds import HABITS, Kind, World, reply_to, simulated_search

MISTAKES = {"careful": 0.0, "errs on 1 in 4": 0.25, "gives no advice": None}
"""The chance that the reflection model proposes to cut a sentence that matters."""
_PADDING, _FOUND = 40, 0.8
_MANNERS = ("calm", "kind", "neat", "fair", "keen", "wise", "bold", "open")
_TIMES = ("today", "as a rule", "always", "at work", "all along")


class PaddedWorld(World):
    def __init__(self, seed: int, mistakes: float | None) -> None:
        super().__init__(Kind(0.5, 0.95, milestones=False), seed)
        luck = random.Random(f"{seed} prompt")
        vital = [f"Mind the {habit}." for habit in HABITS]
        padding = [f"Stay {manner} {time}." for manner in _MANNERS for time in _TIMES][:_PADDING]
        self.sentences = luck.sample(vital + padding, len(vital) + _PADDING)
        self.prompt = "\n".join(self.sentences)
        self.limit = len(self.prompt) // 2
        self.proposed = [
            each
            for each in self.sentences
            if mistakes is not None and luck.random() < (mistakes if each in vital else _FOUND)
        ]

    def reflect(self, messages: list[Message], draw: int, **options: object) -> Reply:
        request = messages[-1]["content"]
        lines = re.findall(r"(?m)^(\d+)\. (.*)", request) * request.startswith("You are shortening")
        edits = [{"op": "delete", "rule": int(n)} for n, text in lines if text in self.proposed]
        return reply_to(request, json.dumps({"edits": edits}))

    def by_advice_alone(self) -> str:
        """The rival with no rollouts: take the proposed cuts, and then cut from the end."""
        kept = list(self.sentences)
        for sentence in dict.fromkeys([*self.proposed, *reversed(self.sentences)]):
            if len("\n".join(kept)) > self.limit:
                kept.remove(sentence)
        return "\n".join(kept)


def shortened(world: PaddedWorld, rollouts: int) -> str:
    search = simulated_search(world, rollouts)
    search.baseline = Candidate({"prompt": world.prompt})
    search.settings = search.settings.model_copy(update={"max_prompt_chars": world.limit})
    search.entries.clear()
    search.__post_init__()
    run_gepa(search)
    assert search.best.size <= world.limit
    return search.best.text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 130), metavar=("FIRST", "END"))
    parser.add_argument("--rollouts", type=int, default=100)
    arguments = parser.parse_args()
    print("| Reflection | Baseline | Search | No loss | Advice alone | No loss |")
    print("|---|---|---|---|---|---|")
    for name, mistakes in MISTAKES.items():
        worlds = [PaddedWorld(seed, mistakes) for seed in range(*arguments.seeds)]
        whole = [world.truth(world.prompt) for world in worlds]
        row = [name, f"{fmean(whole):.0%}"]
        for method in (lambda w: shortened(w, arguments.rollouts), PaddedWorld.by_advice_alone):
            rates = [world.truth(method(world)) for world in worlds]
            lossless = sum(rate >= before for rate, before in zip(rates, whole, strict=True))
            row += [f"{fmean(rates):.0%}", f"{lossless} of {len(worlds)}"]
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
