"""Command-line agents as a loop's agents. They take turns in the sandbox, behind one socket."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel

from puzzletune.agents.command.agent import CommandAgent, with_budget
from puzzletune.agents.loop.adapters import Answer, NodeBrief, Work
from puzzletune.core.arm import Arm
from puzzletune.core.model import Message, Session
from puzzletune.core.sandbox import Sandbox
from puzzletune.text.digest import digest


class _ProgramRun(BaseModel):
    messages: list[Message]
    reply: str
    cost_usd: float | None


@dataclass
class ProgramAdapter:
    program: CommandAgent
    arm: Arm
    sandbox: Sandbox
    dollars_left: Callable[[], float]
    turns: int = 0

    def answer(self, request: NodeBrief) -> Answer:
        turn = self._take_turn(request, self.dollars_left())
        steps = [message for message in turn.messages[1:] if message["role"] != "exit"]
        return Answer(turn.reply, turn.cost_usd, steps)

    def work(self, request: NodeBrief, dollars_left: float) -> Work:
        turn = self._take_turn(request, dollars_left)
        # Its last words are what a reviewer most needs, and the loop goes on after them.
        messages = [m | {"role": "assistant"} if m["role"] == "exit" else m for m in turn.messages]
        return Work(messages, turn.cost_usd)

    def _take_turn(self, request: NodeBrief, dollars_left: float) -> _ProgramRun:
        self.turns += 1
        draw = int(digest(f"{request.instance.id} {self.turns}"), 16)
        program, arm = self.program, with_budget(self.arm, dollars_left)

        def work(sandbox: Sandbox, session: Session) -> str:
            prompt = f"{request.prompt}\n\n{request.text}\n"
            run = program.run_prompt(prompt, arm, sandbox, session, draw)
            turn = _ProgramRun(
                messages=run.trajectory["messages"],
                reply=program.reply(program.printed(sandbox)),
                cost_usd=session.spend.cost_usd,
            )
            return json.dumps(dict(turn))

        return _ProgramRun(**json.loads(program.take_turn(self.sandbox, work)))
