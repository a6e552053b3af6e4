"""Which model to call, and how. Holds no key."""

from typing import Any

from run_eval.errors import InputError
from run_eval.settings import ArmSettings, Prices, Settings, Strict

LOCAL = "local/"
_SECRET_OPTIONS = ("key", "secret", "password", "credential", "headers", "_token")
# These would hide calls from the ledger, or clash with arguments of ours.
_OUR_OPTIONS = {
    *("model", "messages", "api_base", "base_url", "stream", "timeout", "logger_fn"),
    *("max_retries", "num_retries", "retry_policy", "fallbacks", "context_window_fallback_dict"),
}


class ModelSpec(Strict):
    name: str
    api_base: str | None = None
    api_key_env: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    options: dict[str, Any] = {}
    prices: Prices | None = None
    vision: bool | None = None

    @classmethod
    def for_agent(cls, settings: ArmSettings) -> "ModelSpec":
        if not settings.model:
            raise InputError(
                "No model is named. Pass --model, such as openrouter/<maker>/<model> with "
                "OPENROUTER_API_KEY set, or try `puzzletune demo`, which needs no key."
            )
        for option in settings.model_options:
            if option.lower().endswith(_SECRET_OPTIONS):
                raise InputError(
                    f"`model_options.{option}` would be saved with the results. Put the key in "
                    "an environment variable, and name that variable in `api_key_env`."
                )
            if option in _OUR_OPTIONS:
                raise InputError(
                    f"`model_options.{option}` is puzzletune's to set. Remove it; the keys "
                    "`model`, `api_base`, `request_timeout` and `retries` govern the calls."
                )
        return cls(
            name=settings.model,
            api_base=settings.api_base,
            api_key_env=settings.api_key_env,
            temperature=settings.temperature,
            max_tokens=settings.max_tokens,
            options=settings.model_options,
            prices=settings.prices,
            vision=settings.vision,
        )

    def for_role(self, role: str, settings: Settings) -> "ModelSpec":
        """The model that `<role>_model` and its sister keys name; by default, this one.

        A role on the agent's provider shares its server and key, unless it is given its own.
        """
        name = getattr(settings, f"{role}_model") or self.name
        provider, own = (each.rpartition("/")[0].split("/")[0] for each in (name, self.name))
        # Two bare names may belong to two providers, and one must not get the other's key.
        sibling = provider == own and bool(provider or self.api_base or name == self.name)
        api_base = getattr(settings, f"{role}_api_base")
        shared = self if sibling and api_base in (None, self.api_base) else ModelSpec(name=name)
        return ModelSpec(
            name=name,
            api_base=api_base or shared.api_base,
            api_key_env=getattr(settings, f"{role}_api_key_env") or shared.api_key_env,
            options=self.options if name == self.name else {},
            prices=getattr(settings, f"{role}_prices")
            or (self.prices if name == self.name else None),
        )

    @property
    def is_local(self) -> bool:
        return self.name.startswith(LOCAL)

    def describe(self) -> dict[str, Any]:
        """The server's address is left out: a local server often comes back on another port."""
        return {
            "model": self.name,
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "model_options": self.options,
        }
