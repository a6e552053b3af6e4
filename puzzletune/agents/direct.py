"""The agent that is one model call. Its reply is the submission."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from puzzletune.agents.brief import LOCAL_REPLY_TOKENS, with_images
from puzzletune.agents.trajectory import trajectory_of
from puzzletune.core.arm import Agent, AgentRun, Arm
from puzzletune.core.model import Message, Session
from puzzletune.core.records import Ending
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Task, submission_rule
from puzzletune.errors import InputError
from puzzletune.prompts.examples import split_examples
from puzzletune.prompts.keep import without_markers
from puzzletune.prompts.reading import PROMPT
from puzzletune.text.unicode import decoded

DIRECT = "direct"


@dataclass(frozen=True)
class DirectAgent(Agent):
    needs_sandbox = False
    sends_examples = True
    metered = True

    def describe(self) -> dict[str, Any]:
        return {"agent": DIRECT}

    def check(self, task: Task) -> None:
        if task.verification != "files" or len(task.deliverables) != 1:
            raise InputError(
                f"--agent direct can only reply, and `{task.name}` takes work in a sandbox. "
                "Choose another --agent."
            )
        # Now, and not after the rows before this one have been paid for.
        if assets := getattr(task, "assets", None):
            _as_text({path: assets[path] for path in assets if path not in task.images})

    def filled(self, arm: Arm, task: Task) -> Arm:
        """Leaves the filling to `run`, so that no line of a cell is taken for an example."""
        return arm

    def run(self, task: Task, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
        messages, asked = opening_messages(arm, task.cell), task.statement
        if whole := arm.template.holds_question(arm.prompts[PROMPT]):
            asked = messages.pop()["content"]
        question: Message = {"role": "user", "content": with_images(_question(asked, task), task)}
        messages.append(question)
        limit = {"max_tokens": arm.model.max_tokens or LOCAL_REPLY_TOKENS}
        options: dict[str, Any] = limit if arm.model.is_local else {}
        if any(message["role"] == "assistant" for message in messages):
            options["one_off"] = True
        reply = session.complete("agent", arm.model, messages, **options)
        sandbox.put({task.deliverables[0]: reply.text.encode(errors="replace")})
        ended: Ending = "context_limit" if reply.finish_reason == "length" else "submitted"
        # The examples stay in the prompt here, or they would be read as steps of the agent's.
        prompt = arm.prompts[PROMPT]
        system = _system(prompt if whole else arm.template.filled(prompt, task.cell), arm)
        said = [system, question, {"role": "assistant", **reply.message}]
        return AgentRun(
            ended, 1, trajectory_of(said, ended, arm.model.name, reply.cost_usd or 0, 1)
        )


def opening_messages(arm: Arm, cell: Callable[[str], str] | None = None) -> list[Message]:
    """What comes before each question. A template that holds the question takes its place.

    `cell` gives the text of a row's column. Without it, the placeholders stay.
    """
    instructions, turns = split_examples(without_markers(arm.prompts[PROMPT]))
    system = _system(arm.template.filled(instructions, cell) if cell else instructions, arm)
    if arm.template.holds_question(instructions):
        return [*turns, system | {"role": "user"}]
    return [system, *turns] if system["content"] else turns


def _system(instructions: str, arm: Arm) -> Message:
    return {"role": "system", "content": "\n\n".join([instructions, *_as_text(arm.files)])}


def _question(asked: str, task: Task) -> str:
    """What is asked, with the files that an agent in a sandbox could have read."""
    [file] = task.deliverables
    rules = task.rules.removesuffix(submission_rule(file)).strip()
    if file in rules:
        rules += f"\n\nYou cannot write files: your reply is taken as {file}."
    told = {f"{text}\n".encode() for text in (task.statement, task.rules)}
    files = {path: task.files[path] for path in task.files if path not in task.images}
    others = {path: content for path, content in files.items() if content not in told}
    return "\n\n".join(filter(None, [asked, *_as_text(others), rules]))


def _as_text(files: Mapping[str, bytes]) -> list[str]:
    texts = {path: decoded(content, "replace") for path, content in files.items()}
    if binary := [path for path, text in texts.items() if "\0" in text]:
        raise InputError(f"--agent direct cannot read {binary[0]}. Choose another --agent.")
    return [f"{path}:\n{text}" for path, text in texts.items()]
