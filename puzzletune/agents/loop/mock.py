"""The mock adapter: no model, no key and no money. What it yields is never a result."""

from collections.abc import Sequence

from puzzletune.agents.loop.adapters import Answer, NodeBrief, Work, run_command
from puzzletune.agents.loop.loopfile import MockStep
from puzzletune.core.model import Session
from puzzletune.core.sandbox import Sandbox


class MockAdapter:
    """An agent that follows a script. Each rollout has its own, and uses each step once."""

    def __init__(
        self, script: Sequence[MockStep], sandbox: Sandbox, session: Session, command_timeout: float
    ) -> None:
        self._steps = list(script)
        self._sandbox, self._session, self._timeout = sandbox, session, command_timeout
        self.scripted_usd = 0.0

    def answer(self, request: NodeBrief) -> Answer:
        step = self._next_step(request)
        return Answer(step.output, step.cost_usd)

    def work(self, request: NodeBrief, dollars_left: float) -> Work:
        step = self._next_step(request)
        said = [{"role": "assistant", "content": step.output}]
        if step.run:
            _, said = run_command(
                self._sandbox, self._session, step.output, step.run, self._timeout
            )
        return Work([*request.messages, *said], step.cost_usd)

    def _next_step(self, request: NodeBrief) -> MockStep:
        """The first unused step that fits. With none, a reviewer passes and the others echo."""
        asked = f"{request.prompt}\n{request.text}"
        for index, step in enumerate(self._steps):
            if step.role in (None, request.instance.node.role) and step.match in asked:
                self.scripted_usd += step.cost_usd
                return self._steps.pop(index)
        if request.wants_verdict:
            return MockStep(output="VERDICT: pass\nEVIDENCE: [mock] Nothing was read.\nSCORE: 1")
        return MockStep(output=f"[mock] {request.text.splitlines()[0]}")
