"""`puzzletune doctor`: tries each thing that a job needs, and says how to mend what fails."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from puzzletune.agents.direct import DIRECT
from puzzletune.config.arms import load_arms
from puzzletune.config.schema import Settings
from puzzletune.core.model import Message, ModelSpec, Reply, Session
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.core.stop import Stop
from puzzletune.errors import ContextFull, InputError, JobStopped
from puzzletune.models.client import Models
from puzzletune.models.failures import FIT_REMEDY
from puzzletune.runner.preflight import check_no_network, python_in
from puzzletune.sandbox.backend import Backend
from puzzletune.sandbox.choose import choose_backend
from puzzletune.sandbox.settings import SandboxSettings
from puzzletune.store.ledger import Ledger
from puzzletune.text.console import show
from puzzletune.text.wording import dollars

ItemStatus = Literal["ok", "warning", "failed", "skipped"]

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": "dim"}
_FAULTS = (JobStopped, InputError, ContextFull)
_REQUEST_SECONDS = 120
_REPLY_TOKENS = 512
_THINKING_TOKENS = 8192
_SETS_THE_LENGTH = re.compile(r"think|reasoning|max_\w*tokens")
_TOOLS = ("numpy", "scipy", "sympy", "mpmath", "PIL")
_LIST_TOOLS = f"import importlib.util as u; print(*filter(u.find_spec, {_TOOLS!r}))"
_QUESTION = {"role": "user", "content": "Call the bash tool with the command `echo ok`."}
_FOLLOW_UP = {"role": "user", "content": "Thank you. Reply with one word."}


class Item(Stored):
    """One thing that the doctor tried, and how that went."""

    name: str
    status: ItemStatus
    detail: str
    remedy: str | None = None
    model: str | None = None


class Checkup(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    ok: bool
    """Whether no check failed."""
    checks: tuple[Item, ...]


def examine(settings: Settings) -> Checkup:
    models = _models(settings)  # Bad input comes before any slow check.
    agents = {arm.get("agent", settings.arm.agent) for arm in settings.conditions.arms or [{}]}
    checks = [] if agents == {DIRECT} else list(_sandbox_checks(settings.sandboxes))
    for spec, needs_tools in models:
        with tempfile.TemporaryDirectory() as folder:
            found = _model_checks(spec, needs_tools, Path(folder))
            checks += [check.model_copy(update={"model": spec.name}) for check in found]
    if not models:
        remedy = "Pass --model to check its key, two cheap calls, tool calling and pricing."
        checks.append(Item(name="model", status="skipped", detail="none is named", remedy=remedy))
    return Checkup(ok=all(check.status != "failed" for check in checks), checks=tuple(checks))


def show_checkup(checkup: Checkup) -> None:
    model = None
    for check in checkup.checks:
        if check.model != model:
            show(f"\n{(model := check.model)}", "bold")
        show(f"{check.status:8} {check.name:8} {check.detail}", _STYLES[check.status])
        if check.remedy:
            show(f"{'':17} {check.remedy}")


def _models(settings: Settings) -> list[tuple[ModelSpec, bool]]:
    """Each distinct model, and whether an agent would offer it tools."""
    if not (settings.arm.model or settings.conditions.arms):
        return []
    arms = load_arms(settings)
    uses = [(s, arm.actions in ("auto", "tools")) for arm in arms for s in arm.agent.models(arm)]
    for role in (settings.reflection.connection, settings.judging.connection):
        if role.model or role.api_base:
            uses.append((arms[0].model.for_role(role), False))
    distinct: dict[object, tuple[ModelSpec, bool]] = {}
    for spec, tools in sorted(uses, key=lambda use: not use[1]):
        distinct.setdefault((spec.name, spec.api_base, spec.api_key_env), (spec, tools))
    return list(distinct.values())


def _sandbox_checks(settings: SandboxSettings) -> Iterator[Item]:
    try:
        backend = choose_backend(settings.sandbox, settings.image)
    except JobStopped as error:
        yield _failed("sandbox", error, "Try another --sandbox or --image.")
        yield from _skipped("network", "image")
        return
    yield Item(name="sandbox", status="ok", detail=f"{backend.name} starts and runs commands")
    try:
        check_no_network(backend)
        yield Item(name="network", status="ok", detail="off: loopback is the only interface up")
    except JobStopped as error:
        yield _failed("network", error, "Run no job in this sandbox.")
    yield _image_check(backend)


def _image_check(backend: Backend) -> Item:
    image = getattr(backend, "image", None)
    try:
        present = python_in(backend, _LIST_TOOLS).split()
    except JobStopped as error:
        return _failed("image", error, "Try another --image.")
    where = image or "none is needed; this machine's Python"
    if missing := [tool for tool in _TOOLS if tool not in present]:
        remedy = "Add them to the image, or drop --image." if image else "Install them with pip."
        detail = f"{where} lacks {', '.join(missing)}"
        return Item(name="image", status="warning", detail=detail, remedy=remedy)
    return Item(name="image", status="ok", detail=f"{where} has {', '.join(_TOOLS)}")


def _model_checks(spec: ModelSpec, needs_tools: bool, folder: Path) -> Iterator[Item]:
    from puzzletune.agents.mini.model import BASH_TOOL  # type: ignore[attr-defined]

    models = Models(Ledger(folder), Stop(), _REQUEST_SECONDS, retries=0)
    try:
        provider = models.provider(spec)
        provider.check()
    except _FAULTS as error:
        yield _failed("key", error, "Check --model.")
        yield from _skipped("call", "tools", "history", "pricing")
        return
    yield Item(name="key", status="ok", detail="none is missing")

    session = models.session(folder / "calls.jsonl")
    offered, refused = needs_tools and provider.calls_tools, False
    tools = {"tools": [BASH_TOOL]} if offered else {}
    try:
        try:
            reply = _ask(session, spec, [_QUESTION], tools)
        except _FAULTS as error:
            if not (offered and "--actions text" in str(error)):
                raise
            # If this works, it was the tools that were refused.
            reply, refused, tools = _ask(session, spec, [_QUESTION], {}), True, {}
    except _FAULTS as error:
        yield _failed("call", error, "If the provider is busy or down, try again later.")
        yield from _skipped("tools", "history", "pricing")
        return
    yield _call_check(reply, provider.slowest_reply)
    yield _tools_check(reply, offered=offered, refused=refused)
    yield _history_check(session, spec, reply, tools)
    yield _pricing_check(reply)


def _ask(session: Session, spec: ModelSpec, messages: list[Message], tools: Message) -> Reply:
    """Asks for a short, cheap reply. A model that is set up to think gets a job's room."""
    if spec.max_tokens or _SETS_THE_LENGTH.search(str(spec.options)):
        return session.complete("doctor", spec, messages, **tools)
    reply = session.complete("doctor", spec, messages, max_tokens=_REPLY_TOKENS, **tools)
    if _only_thought(reply):
        reply = session.complete("doctor", spec, messages, max_tokens=_THINKING_TOKENS, **tools)
    return reply


def _only_thought(reply: Reply) -> bool:
    return reply.finish_reason == "length" and not (reply.text or reply.message.get("tool_calls"))


def _call_check(reply: Reply, seconds: float) -> Item:
    if _only_thought(reply):
        detail = "the reply was cut off while the model was still thinking"
        remedy = "Raise `max_tokens`, or lower `reasoning_effort` in `model_options`."
        return Item(name="call", status="warning", detail=detail, remedy=remedy)
    return Item(name="call", status="ok", detail=f"answered in {seconds:.1f}s")


def _tools_check(reply: Reply, *, offered: bool, refused: bool) -> Item:
    if not offered:
        return Item(name="tools", status="skipped", detail="this model is offered none")
    if refused:
        detail = "the server refuses requests with tools"
        return Item(name="tools", status="failed", detail=detail, remedy="Use --actions text.")
    if reply.message.get("tool_calls"):
        return Item(name="tools", status="ok", detail="it called the bash tool")
    why = " before its reply was cut off" * (reply.finish_reason == "length")
    remedy = "If its rollouts end in format errors, use --actions text."
    return Item(name="tools", status="warning", detail=f"it called no tool{why}", remedy=remedy)


def _history_check(session: Session, spec: ModelSpec, first: Reply, tools: Message) -> Item:
    """Sends the first reply back, as each step of a rollout does."""
    calls = first.message.get("tool_calls") or []
    said = first.message | {"content": first.message.get("content") or (None if calls else "ok")}
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in calls]
    try:
        _ask(session, spec, [_QUESTION, said, *(results or [_FOLLOW_UP])], tools)
    except _FAULTS as error:
        remedy = "A rollout would fail at its second step. Name the model with its own provider."
        return Item(name="history", status="failed", detail=str(error), remedy=remedy)
    detail = "a second turn was accepted" + ", with the model's reasoning" * bool(first.reasoning)
    return Item(name="history", status="ok", detail=detail)


def _pricing_check(reply: Reply) -> Item:
    if reply.cost_usd is not None:
        return Item(name="pricing", status="ok", detail=f"the call cost {dollars(reply.cost_usd)}")
    return Item(
        name="pricing",
        status="warning",
        detail="its cost is unknown, so --max-cost is refused",
        remedy="In a --config file, give dollars per million tokens: "
        "`prices: {input: 3, output: 15}`.",
    )


def _failed(name: str, error: BaseException, fallback: str) -> Item:
    """A failed item. The remedy is the error's last line or later sentences, or `fallback`."""
    text = f"{error}\n{FIT_REMEDY}" if isinstance(error, ContextFull) else str(error)
    detail, _, remedy = text.rpartition("\n") if "\n" in text else text.partition(". ")
    return Item(name=name, status="failed", detail=detail, remedy=remedy or fallback)


def _skipped(*names: str) -> Iterator[Item]:
    for name in names:
        yield Item(name=name, status="skipped", detail="needs the check above")
