"""A command-line agent's request in Gemini's own protocol, which names the model in its path."""

import re
from typing import Any

from puzzletune.core.model import Message, ModelSpec
from puzzletune.models.litellm_setup import litellm, our_settings

STREAM = "/v1beta/models/MODEL:streamGenerateContent"
PATHS = ("/v1beta/models/MODEL:generateContent", STREAM)


def without_model(path: str) -> str:
    return re.sub(r"^/v1beta/models/.+:", "/v1beta/models/MODEL:", path)


def as_configured(body: Message, model: str, spec: ModelSpec, options: dict[str, Any]) -> Message:
    """The arm's sampling and `options`, which are in LiteLLM's words, laid over the agent's."""
    with our_settings():
        fields = options and litellm.utils.get_optional_params(
            model, custom_llm_provider="gemini", drop_params=True, **options
        )
    fields = fields | {"temperature": spec.temperature, "max_output_tokens": spec.max_tokens}
    ours = {_camel_case(name): value for name, value in fields.items() if value is not None}
    sent = {_camel_case(name): value for name, value in body.items() if name != "model"}
    if "safetySettings" in ours:
        sent["safetySettings"] = ours.pop("safetySettings")
    asked = sent.get("generationConfig")
    theirs = {_camel_case(k): v for k, v in asked.items()} if isinstance(asked, dict) else {}
    return sent | {"generationConfig": theirs | ours}


def _camel_case(name: str) -> str:
    return re.sub(r"_([a-z])", lambda letter: letter[1].upper(), name)
