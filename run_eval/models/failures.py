"""What a failed model call means: try again, give up on the rollout, or stop the job."""

import re
import time
from email.utils import parsedate_to_datetime

from run_eval.errors import ProviderError, ProviderFault
from run_eval.models.provider import Provider

_CONTEXT = re.compile(
    r"context[ _](length|window|size)|maximum context|prompt is too long|too many tokens", re.I
)
_NO_CREDIT = re.compile(r"insufficient[ _](quota|credit|balance)|credit balance|key limit", re.I)
_UNKNOWN_MODEL = re.compile(r"not a valid model|model_not_found|unknown model|invalid model", re.I)
_MODERATED = re.compile(r"moderation|flagged|content[ _](policy|filter)", re.I)


class ContextFull(Exception):
    """The conversation no longer fits the model. That is the agent's own outcome."""


def raise_unless_passing(error: Exception, provider: Provider) -> None:
    """Return if the call is worth another try."""
    status = getattr(error, "status_code", None) or 0
    text, name = str(error), provider.spec.name

    def stop(cause: str, remedy: str) -> ProviderError:
        return ProviderError(f"{cause} for {name}: {describe(error, provider)}\n{remedy}")

    if type(error).__name__ == "ContextWindowExceededError" or (
        status in (400, 413) and _CONTEXT.search(text)
    ):
        raise ContextFull from None
    if status == 402 or _NO_CREDIT.search(text):
        raise stop("No credit", "Add credit to the account, or raise the key's limit.") from None
    if status in (400, 403) and _MODERATED.search(text):
        raise ProviderFault(f"{name} refused the content: {describe(error, provider)}") from None
    if status in (401, 403):
        raise stop("The key was refused", "Check the key in your environment.") from None
    if status == 404 or _UNKNOWN_MODEL.search(text):
        remedy = "Check the model's name and --api-base. If it has no tools, use --actions text."
        raise stop("No such model or endpoint", remedy) from None
    if status in (400, 413, 422):
        if provider.answered:
            raise ProviderFault(f"{name} refused a request: {describe(error, provider)}") from None
        remedy = "Check the model's settings. If it has no tools, use --actions text."
        raise stop("The request was refused", remedy) from None


def describe(error: Exception, provider: Provider) -> str:
    first_lines = " ".join(str(error).partition("Traceback")[0].split())
    return provider.without_secrets(first_lines)[:400]


def retry_after(error: Exception) -> float | None:
    """The wait that the server asked for, in seconds."""
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )
    value = {name.lower(): value for name, value in headers.items()}.get("retry-after", "")
    try:
        if re.fullmatch(r"[\d.]+", value):
            return float(value)
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
