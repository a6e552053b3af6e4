"""One request to a model through LiteLLM: its route, its key, its price."""

import logging
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from run_eval.errors import InputError, ProviderError
from run_eval.models import local
from run_eval.models.spec import LOCAL, ModelSpec

# Else importing LiteLLM fetches a price table, and loads the first .env file above its folder.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
from litellm import cost_calculator
from litellm import utils as litellm_utils
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider

litellm.suppress_debug_info = True  # It prints notices on stdout, where results go.
logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)

Message = dict[str, Any]

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)


@dataclass(frozen=True)
class Reply:
    message: Message
    finish_reason: str
    cost_usd: float | None
    """What the provider billed, else the price of the tokens; None if neither is known."""
    input_tokens: int
    output_tokens: int

    @property
    def text(self) -> str:
        return self.message.get("content") or ""


class Provider:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.route = _route(spec)
        self.answered = False
        """Whether any call has succeeded, which tells a wrong set-up from one bad request."""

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
            missing = [] if os.environ.get(spec.api_key_env) else [spec.api_key_env]
            key = os.environ.get(spec.api_key_env)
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
        """One attempt. Raises whatever LiteLLM raises."""
        spec = self.spec
        sampling = {"temperature": spec.temperature, "max_tokens": spec.max_tokens}
        response = litellm.completion(
            model=self.route,
            messages=messages,
            timeout=timeout,
            max_retries=0,
            **self._connection,
            **{name: value for name, value in sampling.items() if value is not None}
            | spec.options
            | options,
        )
        choice = response.choices[0]
        usage = getattr(response, "usage", None)
        extras = getattr(choice, "provider_specific_fields", None) or {}
        failed = extras.get("error") or extras.get("native_finish_reason") == "error"
        return Reply(
            message=choice.message.model_dump(mode="json", exclude_none=True, warnings=False),
            finish_reason="error" if failed else choice.finish_reason,
            cost_usd=self._cost(response, usage),
            input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
            output_tokens=getattr(usage, "completion_tokens", 0) or 0,
        )

    def _cost(self, response: Any, usage: Any) -> float | None:
        billed = getattr(usage, "cost", None)
        if isinstance(billed, int | float):
            return float(billed)
        if self.spec.is_local:
            return 0.0
        if not getattr(usage, "total_tokens", 0):
            return None
        if prices := self.spec.prices:
            cost = usage.prompt_tokens * prices.input + usage.completion_tokens * prices.output
            return float(cost) / 1e6
        try:
            # LiteLLM answers 0 for some models that it does not know.
            return cost_calculator.completion_cost(response, model=self.route) or None
        except Exception:  # It raises plain Exceptions for the others.
            return None

    def without_secrets(self, text: str) -> str:
        """Providers quote the key in their error messages."""
        for name, value in os.environ.items():
            if (_SECRET_NAME.search(name) or name == self.spec.api_key_env) and len(value) >= 8:
                text = text.replace(value, "[hidden]")
        return re.sub(r"(?<=://)[^/@\s]+@", "[hidden]@", text)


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
