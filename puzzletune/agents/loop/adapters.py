"""What stands behind a loop's agents: a real model, a program or a script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from puzzletune.agents.brief import with_images
from puzzletune.agents.loop import verdicts
from puzzletune.agents.loop.graph import NodeInstance
from puzzletune.agents.mini.loop import run_mini
from puzzletune.agents.mini.model import observation
from puzzletune.agents.trajectory import action
from puzzletune.core.arm import Arm
from puzzletune.core.model import Message, Session
from puzzletune.core.sandbox import CommandResult, Sandbox
from puzzletune.errors import ContextFull
from puzzletune.prompts.reading import PROMPT
from puzzletune.text.digest import digest

_LOCAL_REPLY_TOKENS = 100


@dataclass(frozen=True)
class NodeBrief:
    """What one node is asked. As a Brief, it can be given to mini-swe-agent."""

    instance: NodeInstance
    prompt: str
    statement: str
    rules: str
    files: Mapping[str, bytes]
    images: Sequence[str]

    @property
    def text(self) -> str:
        return f"{self.statement}\n\n{self.rules}".strip()

    @property
    def wants_verdict(self) -> bool:
        return self.instance.node.role in ("critic", "judge")

    @property
    def messages(self) -> list[Message]:
        return [{"role": "system", "content": self.prompt}, {"role": "user", "content": self.text}]


@dataclass(frozen=True)
class Answer:
    text: str
    cost_usd: float | None
    steps: Sequence[Message] = ()
    """What a command-line agent did before it answered."""


@dataclass(frozen=True)
class Work:
    messages: list[Message]
    """What the executor said and did, in mini-swe-agent's format."""
    cost_usd: float | None


class Adapter(Protocol):
    def answer(self, request: NodeBrief) -> Answer:
        """One reply in words. It may be called from several threads at once."""

    def work(self, request: NodeBrief, dollars_left: float) -> Work:
        """An executor's turn in the sandbox. Nothing else runs meanwhile."""


@dataclass(frozen=True)
class ModelAdapter:
    arm: Arm
    """The loop's arm, with this agent's model."""
    sandbox: Sandbox
    session: Session

    def answer(self, request: NodeBrief) -> Answer:
        model = self.arm.model
        options: dict[str, Any] = {}
        if model.is_local:
            options["max_tokens"] = min(model.max_tokens or 1 << 30, _LOCAL_REPLY_TOKENS)
            if request.wants_verdict:
                options["extra_body"] = {"grammar": verdicts.GRAMMAR}
        system, user = request.messages
        messages = [system, user | {"content": with_images(request.text, request)}]
        draw = int(digest(request.instance.id), 16)  # The members of a panel may ask the very same.
        try:
            reply = self.session.complete("agent", model, messages, draw=draw, **options)
        except ContextFull:
            return Answer("The request did not fit the model's context.", 0.0)
        return Answer(reply.text, reply.cost_usd)

    def work(self, request: NodeBrief, dollars_left: float) -> Work:
        spend = self.session.spend
        before = replace(spend)
        arm = replace(
            self.arm,
            prompts={PROMPT: request.prompt},
            rollout_cost_limit=spend.known_usd + dollars_left,
        )
        messages = run_mini(request, arm, self.sandbox, self.session).trajectory["messages"]
        priced = spend.unpriced_calls == before.unpriced_calls
        return Work(
            [message for message in messages if message["role"] != "exit"],
            round(spend.known_usd - before.known_usd, 10) if priced else None,
        )


def run_command(
    sandbox: Sandbox, session: Session, words: str, command: str, timeout: float
) -> tuple[CommandResult, list[Message]]:
    """Run a command that no model chose, and give the messages that record it."""
    result = sandbox.run(command, max(0.0, min(timeout, session.seconds_left)))
    return result, [action(words, command), {"role": "user"} | observation(vars(result))]
