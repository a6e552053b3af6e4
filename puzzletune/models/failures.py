"""What a failed model call means: try again, give up on the rollout, or stop the job."""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from puzzletune.core.errors import ContextFull, ProviderError, ProviderFault

_CONTEXT = re.compile(
    r"context[ _](length|window|size)|maximum context|prompt is too long|too many tokens", re.I
)
_NO_CREDIT = re.compile(r"insufficient[ _](quota|credit|balance)|credit balance|key limit", re.I)
_UNKNOWN_MODEL = re.compile(r"not a valid model|model_not_found|unknown model|invalid model", re.I)
_MODERATED = re.compile(r"moderation|flagged|guardrail|content[ _]?(policy|filter)", re.I)
_NOT_JSON = re.compile("Empty or invalid response|Unable to get json response")
_LITELLM_LABELS = re.compile(r"^(litellm\.\w+: )(\w+Error: )*(\w+Exception - )?")
_PASSING_STATUSES = (408, 409, 425, 429)

# By name, because LiteLLM's providers do not all use one HTTP library.
_NO_SERVER = {"ConnectError", "ConnectTimeout", "UnsupportedProtocol", "InvalidURL"}
_NEVER_SENT = {"LocalProtocolError", "UnicodeEncodeError", "TypeError", "ModuleNotFoundError"}


@dataclass(frozen=True)
class Failure:
    text: str
    status: int = 0
    """The HTTP status, or the code of an error inside a 200 body; 0 if there is neither."""
    retry_after: float | None = None
    no_server: bool = False
    """Nothing that speaks the protocol was found at the address."""
    never_sent: bool = False


def failure_in(body: Any) -> Failure | None:
    """The error inside a 200 body. OpenRouter puts it at the top, or in the choice."""
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    choice = choice if isinstance(choice, dict) else {}
    for error in (body.get("error"), choice.get("error")):
        details = error if isinstance(error, dict) else {"message": error}
        code, message = str(details.get("code") or ""), str(details.get("message") or "")
        if code or message:
            return Failure(f"{message} ({code})" if code else message, _status(code))
    if choice.get("finish_reason") == "error":
        return Failure("the reply broke off with an error")
    return None


def failure_of(error: Exception, body: Any) -> Failure:
    """Reads an exception of LiteLLM, which calls most of what it cannot place a 500."""
    causes = list(_causes(error))
    kinds = {type(cause).__name__ for cause in causes}
    text = _LITELLM_LABELS.sub("", str(error).partition("Traceback")[0])
    if "HTTPStatusError" not in kinds:
        if inside := failure_in(body):
            return inside
        if kinds & _NO_SERVER or (body is None and _NOT_JSON.search(text)):
            return Failure(text, no_server=True)
        if kinds & _NEVER_SENT and body is None:
            return Failure(text, never_sent=True)
    codes = [getattr(cause, "code", None) for cause in causes]
    if "ContextWindowExceededError" in kinds:
        codes = ["context_length_exceeded"]
    named = next((code for code in codes if isinstance(code, str) and "_" in code), None)
    status = _status(str(getattr(error, "status_code", "")))
    return Failure(f"{text} ({named})" if named else text, status, retry_after(_headers(error)))


def raise_unless_passing(failure: Failure, model: str, *, has_worked: bool) -> None:
    """Return if the call is worth another try. `has_worked` tells a bad request from bad set-up."""
    status, text = failure.status, failure.text

    def stop(cause: str, remedy: str) -> ProviderError:
        return ProviderError(f"{cause} for {model}: {text}\n{remedy}")

    if failure.never_sent:
        remedy = "Check `model_options`, and the key for a stray space or line end."
        raise stop("The request could not be made", remedy)
    if status in (0, 400, 413, 422) and _CONTEXT.search(text):
        raise ContextFull
    if status == 402 and failure.retry_after is not None:
        return  # OpenRouter: there is credit, but calls in flight have a claim on it.
    if status == 402 or _NO_CREDIT.search(text):
        raise stop("No credit", "Add credit to the account, or raise the key's limit.")
    if status in (400, 403) and _MODERATED.search(text):
        raise ProviderFault(f"{model} refused the content: {text}")
    if status in (401, 403):
        raise stop("The key was refused", "Check the key in your environment.")
    if status in (404, 405) or 300 <= status < 400 or _UNKNOWN_MODEL.search(text):
        remedy = "Check the model's name and --api-base. If it has no tools, use --actions text."
        raise stop("No such model or endpoint", remedy)
    if 400 <= status < 500 and status not in _PASSING_STATUSES:
        if has_worked:
            raise ProviderFault(f"{model} refused a request: {text}")
        remedy = "Check the model's settings. If it has no tools, use --actions text."
        raise stop("The request was refused", remedy)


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


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the server asked for, in seconds. It may give a number or a date."""
    value = {name.lower(): value for name, value in headers.items()}.get("retry-after", "")
    try:
        if re.fullmatch(r"[\d.]+", value):
            return float(value)
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
