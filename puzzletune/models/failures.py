"""What a failed model call means: try again, give up on the rollout, or stop the job."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from puzzletune.errors import ContextFull, ProviderError, ProviderRefusal
from puzzletune.text.secrets import SHORTEST_SECRET

BAD_REQUESTS = (400, 413, 422)
"""The statuses that go back to an agent that writes its own requests."""
USUAL_PATH = ", which most servers want to end in /v1"
FIT_REMEDY = (
    "Lower `max_tokens`, which counts against the context, or give the model a larger context "
    "(llama-server: --ctx-size; vLLM: --max-model-len; Ollama: `num_ctx` in `model_options`)."
)

# Providers word a full context in many ways, but each names the input and says that it is too much.
_CONTEXT = re.compile(r"context[ _](length|window|size|limit)|maximum context|max_model_len", re.I)
_INPUT = re.compile(
    r"input|prompt|context|conversation|token|messages\b(?![.\[])|request[ _](entity )?too", re.I
)
_TOO_MUCH = re.compile(
    r"exceed|too[ _](long|large|big|many)|(longer|larger|greater|more) than|overflow|not fit"
    r"|reduce the|must be <|range of input length|token limit|maximum (prompt|input) length",
    re.I,
)
_OTHER_LIMIT = re.compile(r"image|tool_|function\.|budget|credit|time[ d]*out|deadline", re.I)
_OUTPUT_LIMIT = re.compile(r"max\w*tokens|output tokens|completion tokens", re.I)
_NAMES_THE_INPUT = re.compile(r"input|prompt|context", re.I)
_THROTTLE = re.compile(
    r"rate.?limit|throttl|please wait|(try again|retry) (later|in|after)|overloaded|quota"
    r"|per[ _-](sec|min|hour|day)|\b[TR]P[MD]\b|too many (concurrent )?requests",
    re.I,
)
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|credit|balance)|credit balance|key limit|API usage limits"
    r"|spend(ing)?[ _](limit|cap)|billing[ _]hard[ _]limit|budget[ _](has been )?exceeded",
    re.I,
)
_BAD_KEY = re.compile(r"API key (not valid|expired)|organization has been disabled", re.I)
_WAIT_IN_TEXT = re.compile(
    r"(?:retry_?delay\W+|(?:retry|try again) (?:in|after) )(?:(\d+)m(?=\d))?"
    r"(\d+(?:\.\d+)?) ?(ms|s|seconds?)\b",
    re.I,
)
_UNKNOWN_MODEL = re.compile(r"not a valid model|model_not_found|unknown model|invalid model", re.I)
_MODERATED = re.compile(
    r"moderation|flagged|guardrail|content[ _]?(management )?(policy|filter)|usage polic"
    r"|prohibited[ _]content|inappropriate content|content exists risk",
    re.I,
)
_FILTERED = {
    *("content_filter", "content_filtered", "refusal", "sensitive", "guardrail_intervened"),
    *("safety", "recitation", "blocklist", "prohibited_content", "spii"),
}
_BROKE_OFF = {"error", "network_error", "insufficient_system_resource", "abort"}
_NOT_JSON = re.compile("Empty or invalid response|Unable to get json response")
_LITELLM_LABELS = re.compile(r"^(litellm\.\w+: )(\w+Error: )*(\w+Exception - )?")
_PASSING_STATUSES = (408, 409, 425, 429)

# By name, because LiteLLM's providers do not all use one HTTP library.
_NO_SERVER = {"ConnectError", "ConnectTimeout", "UnsupportedProtocol", "InvalidURL"}
_NEVER_SENT = {"LocalProtocolError", "UnicodeEncodeError", "TypeError", "ModuleNotFoundError"}
_STATUS_OF_CODE = {
    **dict.fromkeys(("invalid_request_error", "invalid_prompt"), 400),
    "authentication_error": 401,
}


@dataclass(frozen=True)
class Failure:
    text: str
    status: int = 0
    """The HTTP status, or the code of an error inside a 200 body; 0 if there is neither."""
    retry_after: float | None = None
    least_wait: float = 0.0
    """The seconds that the server asked for in another way than by `Retry-After`."""
    no_server: bool = False
    """Nothing that speaks the protocol was found at the address."""
    never_sent: bool = False
    refused: bool = False
    """The model or a content filter declined to answer."""
    address: str = ""
    """Where the request went, without credentials; empty for a provider's usual address."""

    def place(self, model: str) -> str:
        """The model and its address, for a message."""
        return f"{model} at {self.address}" if self.address else model


class Rejected(Exception):
    """A failed call of an agent that writes its own requests, and may mend one and ask again.

    `original` is what that agent's client would have got: a response, its body or an exception.
    """

    def __init__(self, failure: Failure, original: Any, secrets: Iterable[Any] = ()) -> None:
        for secret in secrets:
            if isinstance(secret, str) and len(secret) >= SHORTEST_SECRET:
                text, url = (x.replace(secret, "[hidden]") for x in (failure.text, failure.address))
                failure = replace(failure, text=text, address=url)
        super().__init__(failure.text)
        self.failure, self.original = failure, original


class Remedies(NamedTuple):
    """The parts of an error's remedy that depend on who set up the call."""

    address: str = "--api-base"
    """Where the user gave the server's address."""
    without_tools: str = ""
    """A sentence on what to do if the model has no tools."""


def failure_in(body: Any) -> Failure | None:
    """The error or the refusal inside a 200 body, in any of the protocols."""
    if not isinstance(body, dict):
        return None
    choice = _first(body.get("choices") or body.get("candidates"))
    for error in (body.get("error"), choice.get("error")):
        details = error if isinstance(error, dict) else {"message": error}
        code, message = str(details.get("code") or ""), str(details.get("message") or "")
        if code or message:
            status = _status(code) or _STATUS_OF_CODE.get(code or str(details.get("type")), 0)
            text = f"{message} ({code})" if code else message
            return Failure(text, status, least_wait=_least_wait(str(error), {}))
    reasons = [
        *map(choice.get, ("native_finish_reason", "finish_reason", "finishReason")),
        body.get("stop_reason"),
        _first(body.get("incomplete_details")).get("reason"),
    ]
    output = body.get("output")
    last_output = _first(output[-1:] if isinstance(output, list) else None)
    refusal = (
        _first(choice.get("message")).get("refusal")
        or _first(last_output.get("content")).get("refusal")
        or _first(body.get("promptFeedback")).get("blockReason")
        or next((reason for reason in reasons if str(reason).lower() in _FILTERED), None)
    )
    if refusal:
        return Failure(str(refusal), refused=True)
    if any(str(reason) in _BROKE_OFF for reason in reasons) or body.get("status") == "failed":
        return Failure("the reply broke off with an error")
    return None


def _first(value: Any) -> dict[str, Any]:
    """The object itself, or the first of a list; an empty one in place of anything else."""
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def lacks_model(text: str, model: object) -> bool:
    """Whether an error says that the server has no model of this name."""
    absent = _UNKNOWN_MODEL.search(text) or re.search("does not exist|not found", text)
    return bool(absent) and isinstance(model, str) and model in text


def wants_completion_tokens(text: str, request: Mapping[str, Any]) -> bool:
    """Whether an error asks for `max_completion_tokens` in place of the request's `max_tokens`."""
    return "max_tokens" in request and bool(re.search(r"use \W{0,2}max_completion_t", text, re.I))


def found_no_server(error: Exception) -> bool:
    """Whether an error of any HTTP client began as a failure to connect."""
    return any(type(cause).__name__ in _NO_SERVER for cause in _causes(error))


def failure_of(error: Exception, body: Any, error_text: str) -> Failure:
    """Reads an exception of LiteLLM, which calls most of what it cannot place a 500."""
    causes = list(_causes(error))
    kinds = {type(cause).__name__ for cause in causes}
    text = _LITELLM_LABELS.sub("", str(error).partition("Traceback")[0])
    if "HTTPStatusError" not in kinds:
        if inside := failure_in(body):
            return inside
        if found_no_server(error) or (body is None and _NOT_JSON.search(text)):
            return Failure(text, no_server=True)
        if kinds & _NEVER_SENT and body is None:
            return Failure(text, never_sent=True)
    codes = [getattr(cause, "code", None) for cause in causes]
    if "ContextWindowExceededError" in kinds:
        codes = ["context_length_exceeded"]
    named = next((code for code in codes if isinstance(code, str) and "_" in code), None)
    status = _status(str(getattr(error, "status_code", "")))
    failure = failure_with(error_text or text, status, _headers(error))
    return replace(failure, text=f"{text} ({named})" if named else text)


def failure_with(text: str, status: int, headers: Mapping[str, str]) -> Failure:
    """An HTTP error, with the wait that it asks for."""
    headers = {name.lower(): value for name, value in headers.items()}
    seconds = _retry_after(headers.get("retry-after", ""))
    return Failure(text, status, seconds, _least_wait(text, headers))


def raise_unless_passing(
    failure: Failure,
    model: str,
    remedies: Remedies,
    *,
    has_worked: bool,
    opens_rollout: bool = False,
    nearly_full: bool = False,
) -> None:
    """Return if the call is worth another try.

    `has_worked` tells a bad request from bad settings. `opens_rollout` says that the agent has
    added nothing to the request yet, and `nearly_full` that its size is near the listed context.
    """
    status, text = failure.status, failure.text

    def stop(cause: str, remedy: str) -> ProviderError:
        return ProviderError(f"{cause} for {failure.place(model)}: {text}\n{remedy}")

    if failure.never_sent:
        remedy = "Check `model_options`, and the key for a stray space or line end."
        raise stop("The request could not be made", remedy)
    if failure.refused:
        raise ProviderRefusal(f"{model} refused the content: {text}")
    throttled = bool(_THROTTLE.search(text))
    if status in (0, *BAD_REQUESTS) and not throttled and _says_too_long(text):
        if not opens_rollout:
            raise ContextFull(text)
        if has_worked:
            raise ProviderRefusal(f"This task does not fit the context of {model}: {text}")
        raise stop("The first request does not fit the context", FIT_REMEDY)
    if status == 402 and failure.retry_after is not None:
        return  # OpenRouter: there is credit, but calls in flight have a claim on it.
    if status == 402 or _NO_CREDIT.search(text):
        raise stop("No credit", "Add credit to the account, or raise its spend limit or the key's.")
    if status in (0, 400, 403, 422, 451) and _MODERATED.search(text):
        raise ProviderRefusal(f"{model} refused the content: {text}")
    if status == 400 and throttled:
        return
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(text)):
        raise stop("The key was refused", "Check the key in your environment.")
    if status in (404, 405) or 300 <= status < 400 or _UNKNOWN_MODEL.search(text):
        address = remedies.address + USUAL_PATH * bool(failure.address)
        tools = remedies.without_tools * ("tool" in text.lower())
        raise stop("No such model or endpoint", f"Check the model's name and {address}.{tools}")
    if 400 <= status < 500 and status not in _PASSING_STATUSES:
        if nearly_full and not (opens_rollout or throttled):
            raise ContextFull(text)
        if has_worked:
            raise ProviderRefusal(f"{model} refused a request: {text}")
        remedy = f"Check the model's settings.{remedies.without_tools}"
        raise stop("The request was refused", remedy)


def _says_too_long(text: str) -> bool:
    if _CONTEXT.search(text):
        return True
    if _OTHER_LIMIT.search(text) or (
        _OUTPUT_LIMIT.search(text) and not _NAMES_THE_INPUT.search(text)
    ):
        return False
    return bool(_INPUT.search(text) and _TOO_MUCH.search(text))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error:
            yield error
            error = error.__cause__ or error.__context__


def _status(code: str) -> int:
    return int(code) if re.fullmatch(r"[1-5][0-9][0-9]", code) else 0


def _headers(error: Exception) -> Mapping[str, str]:
    return getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )


def _least_wait(text: str, headers: Mapping[str, str]) -> float:
    """The seconds to wait, from a header in milliseconds or from the words of the body."""
    waits = [
        60 * int(minutes or 0) + float(number) / (1000 if unit.lower() == "ms" else 1)
        for minutes, number, unit in _WAIT_IN_TEXT.findall(text)
    ]
    for name in ("retry-after-ms", "x-ms-retry-after-ms"):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            waits.append(float(headers[name]) / 1000)
    return max(waits, default=0.0)


def _retry_after(value: str) -> float | None:
    """The seconds in a `Retry-After` header, which holds a number or a date."""
    try:
        if re.fullmatch(r"[\d.]+", value):
            return float(value)
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
