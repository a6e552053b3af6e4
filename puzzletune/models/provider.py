"""One request to a model through LiteLLM: its route, its key, its price."""

import json
import logging
import math
import os
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import httpx

from puzzletune.core.errors import InputError, ProviderError
from puzzletune.core.model import LOCAL, Message, ModelSpec, Reply
from puzzletune.core.text import without_url_secrets
from puzzletune.models import local
from puzzletune.models.connections import ConnectionPerCall
from puzzletune.models.failures import Failure, failure_in, failure_of
from puzzletune.store.ledger import cost_of

# Else importing LiteLLM fetches a price table, and loads the first .env file above its folder.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
from litellm import cost_calculator
from litellm import utils as litellm_utils
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.llms.custom_httpx.http_handler import get_ssl_configuration

litellm.suppress_debug_info = True  # It prints notices on stdout, where results go.
logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", "Items? .* on TypedDict class .*ReadOnly")  # Its own types.

# LiteLLM has one hook for the providers that it calls with OpenAI's SDK, and one for the others.
_transport = ConnectionPerCall(lambda: httpx.Client(verify=get_ssl_configuration()))
litellm.client_session = litellm.client_session or httpx.Client(
    transport=_transport, follow_redirects=True
)
vars(litellm).setdefault("sync_transport", _transport)


_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_CONNECT_SECONDS = 10.0


class CallFailed(Exception):
    """`bill` is an empty reply that holds what the call cost all the same, if anything."""

    def __init__(self, failure: Failure, bill: Reply | None) -> None:
        super().__init__(failure.text)
        self.failure, self.bill = failure, bill


class Provider:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.route = _route(spec)
        self.answered = False
        """Whether any call has succeeded, which tells a wrong address from an outage."""
        self.slowest_reply = 0.0

    def check(self) -> None:
        """The checks that cost nothing. Starts a local model."""
        self._connection  # noqa: B018

    @cached_property
    def _connection(self) -> dict[str, Any]:
        spec = self.spec
        if spec.is_local:
            endpoint = local.serve(spec.name.removeprefix(LOCAL))
            return {"api_base": endpoint.url, "api_key": endpoint.key}
        if spec.api_key_env:
            key = os.environ.get(spec.api_key_env, "").strip() or None
            missing = [] if key else [spec.api_key_env]
        else:
            found = litellm_utils.validate_environment(self.route)
            missing = [] if found["keys_in_environment"] else found["missing_keys"]
            missing = [name for name in missing if name.endswith("API_KEY")]
            # A server of one's own seldom wants a key, but LiteLLM insists on sending one.
            key, missing = ("none", []) if missing and spec.api_base else (None, missing)
        if missing:
            raise ProviderError(f"{spec.name} needs a key. Set it: export {missing[0]}=...")
        return {"api_base": spec.api_base, "api_key": key}

    @cached_property
    def _listing(self) -> dict[str, Any]:
        """What LiteLLM's bundled table says of the model, or of the same model at its maker."""
        names = (self.route, self.route.partition("/")[2], self.route.rpartition("/")[2])
        return next((litellm.model_cost[name] for name in names if name in litellm.model_cost), {})

    @property
    def sees_images(self) -> bool:
        if self.spec.vision is not None:
            return self.spec.vision
        return bool(self._listing.get("supports_vision"))

    @property
    def calls_tools(self) -> bool:
        return (
            not self.spec.is_local and self._listing.get("supports_function_calling") is not False
        )

    @property
    def is_priced(self) -> bool:
        """Whether the cost of a call is sure to be known."""
        listed = "input_cost_per_token" in self._listing
        return bool(self.spec.prices or self.spec.is_local or listed or self.reports_cost)

    @property
    def reports_cost(self) -> bool:
        return self.route.startswith("openrouter/")

    def request(self, messages: list[Message], timeout: float, **options: Any) -> Reply:
        """One attempt. Raises CallFailed for the provider's faults; any other error is ours."""
        spec = self.spec
        sampling = {"temperature": spec.temperature, "max_tokens": spec.max_tokens}
        body: Any = None

        def overhear(details: dict[str, Any]) -> None:
            """LiteLLM's exceptions drop the bill, and often the message, of a 200 body."""
            nonlocal body
            with suppress(ValueError, TypeError, KeyError):
                body = json.loads(details["original_response"])

        try:
            response = litellm.completion(
                model=self.route,
                messages=messages,
                timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
                max_retries=0,
                logger_fn=overhear,
                **self._connection,
                **{name: value for name, value in sampling.items() if value is not None}
                | spec.options
                | options,
            )
        except Exception as error:
            if not hasattr(error, "llm_provider"):
                raise
            raise self._failed(failure_of(error, body), body) from None
        if (failure := failure_in(body)) or not response.choices:
            raise self._failed(failure or Failure("the reply held no choices"), body)
        choice = response.choices[0]
        usage = getattr(response, "usage", None)
        return replace(
            self._bill(usage.model_dump(warnings=False) if usage else {}, response),
            message=choice.message.model_dump(mode="json", exclude_none=True, warnings=False),
            finish_reason=choice.finish_reason,
        )

    def _failed(self, failure: Failure, body: Any) -> CallFailed:
        usage = body.get("usage") if isinstance(body, dict) else None
        bill = self._bill(usage if isinstance(usage, dict) else {})
        text = " ".join(self._without_secrets(failure.text).split())[:400]
        used = bill.cost_usd or bill.input_tokens or bill.output_tokens
        return CallFailed(replace(failure, text=text), bill if used else None)

    def _bill(self, usage: dict[str, Any], response: Any = None) -> Reply:
        read = int(_amount(usage.get("prompt_tokens")) or 0)
        written = int(_amount(usage.get("completion_tokens")) or 0)
        cost = _amount(usage.get("cost"))
        if cost is None:
            cost = 0.0 if self.spec.is_local else self._price(read, written, response)
        elif usage.get("is_byok"):  # On a key of one's own, OpenRouter's `cost` is only its fee.
            cost += _amount((usage.get("cost_details") or {}).get("upstream_inference_cost")) or 0
        return Reply({}, "error", cost, read, written)

    def _price(self, read: int, written: int, response: Any) -> float | None:
        if not read + written:
            return None
        if self.spec.prices:
            return cost_of(read, written, self.spec.prices)
        try:
            if response:  # It tells of cached tokens too.
                cost = cost_calculator.completion_cost(response, model=self.route)
            else:
                cost = sum(cost_calculator.cost_per_token(self.route, read, written))
        except Exception:  # LiteLLM raises plain Exceptions for some models that it does not know,
            return None
        return cost or None  # and answers 0 for the others.

    def _without_secrets(self, text: str) -> str:
        """Providers quote the key in their error messages."""
        for name, value in os.environ.items():
            if _SECRET_NAME.search(name) or name == self.spec.api_key_env:
                text = text.replace(value.strip(), "[hidden]") if len(value.strip()) >= 8 else text
        return without_url_secrets(text)


def _amount(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < math.inf else None


def _route(spec: ModelSpec) -> str:
    """The model's name as LiteLLM wants it: with its provider in front."""
    if spec.is_local:
        return "openai/local"
    if spec.name.partition("/")[0] in litellm.provider_list and "/" in spec.name:
        return spec.name
    if spec.api_base:
        return f"openai/{spec.name}"
    try:
        model, provider, *_ = get_llm_provider(spec.name)
    except litellm.exceptions.BadRequestError:
        raise InputError(
            f"The model `{spec.name}` names no provider. Write it as LiteLLM does, such as "
            f"openrouter/{spec.name}, or give the server's address with --api-base."
        ) from None
    return f"{provider}/{model}"
