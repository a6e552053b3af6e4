"""What a command-line agent said and did, put together from the events that it printed."""

import json
from dataclasses import dataclass, field
from typing import Any

from puzzletune.agents.trajectory import action
from puzzletune.core.model import Message


@dataclass
class Transcript:
    steps: list[list[Message]] = field(default_factory=list)
    """The steps, each a tool call and then its result if that came."""
    unanswered: dict[str, list[Message]] = field(default_factory=dict)
    """The steps that wait for a result, by the id of their call."""
    thought: str = ""
    """What it has said since its last tool call."""
    details: dict[str, Any] = field(default_factory=dict)
    failed: bool = False
    fault: str = ""
    """Why the run says nothing of the model or its instructions, with the remedy."""

    def say(self, text: str) -> None:
        self.thought += text

    def run(self, call: str, command: str) -> None:
        """Begins a step that runs a shell command."""
        step = self.unanswered[call] = [action(self.thought.strip(), command)]
        self.steps.append(step)
        self.thought = ""

    def use(self, call: str, tool: str, arguments: object) -> None:
        """Begins a step that uses another tool. Its command is the tool's name and arguments."""
        self.run(call, f"{tool} {json.dumps(arguments, ensure_ascii=False)}")
        self.steps[-1][0]["extra"]["actions"][0]["tool"] = tool

    def answer(self, call: str, output: object, returncode: object) -> None:
        """Ends a step. `returncode` is an exit code, or else says whether the call failed."""
        if step := self.unanswered.pop(call, None):
            text = output if isinstance(output, str) else ""
            code = int(returncode if isinstance(returncode, int) else bool(returncode))
            extra = {"raw_output": text, "returncode": code}
            step.append({"role": "user", "content": text, "extra": extra})

    def report_tokens(self, usage: object) -> None:
        counts = usage.items() if isinstance(usage, dict) else ()
        self.details["reported_tokens"] = {k: v for k, v in counts if k.endswith("_tokens")}

    @property
    def messages(self) -> list[Message]:
        """The steps in mini-swe-agent's format. Last words are an exit, and no format error."""
        last_words = [{"role": "exit", "content": self.thought.strip()}] if self.thought else []
        return [message for step in self.steps for message in step] + last_words
