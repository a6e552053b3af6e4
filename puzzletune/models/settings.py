"""The settings of the models: the agent's, the reflection model and the judge."""

from typing import Annotated, Any

from pydantic import Field

from puzzletune.core.model import Connection, ModelSpec, Prices
from puzzletune.core.settings import Count, Strict, Url, setting
from puzzletune.errors import InputError
from puzzletune.models.login import refuse_written_secrets

# These would hide calls from the ledger, or clash with arguments of ours.
_OUR_OPTIONS = {
    *("model", "messages", "api_base", "base_url", "stream", "timeout", "logger_fn"),
    *("max_retries", "num_retries", "retry_policy", "fallbacks", "context_window_fallback_dict"),
}


class ModelSettings(Strict):
    """The agent's model. An entry of `arms` may override any of these."""

    model: str | None = setting(
        None, "A LiteLLM model, or local/<hub name, folder or GGUF file>.", flag="NAME"
    )
    api_base: Url | None = setting(None, "The address of an OpenAI-compatible server.", flag="URL")
    api_key_env: str | None = setting(
        None, "The variable that holds the API key. Unset: the provider's usual one."
    )
    temperature: Annotated[float, Field(ge=0)] | None = setting(
        None, "Unset: the provider's default."
    )
    max_tokens: Count | None = setting(None, "The longest reply. Unset: the provider's default.")
    model_options: dict[str, Any] = setting(
        {}, "Further LiteLLM arguments, such as reasoning_effort or extra_headers."
    )
    prices: Prices | None = setting(
        None, "Dollars per million tokens, such as {input: 3.0, output: 15.0, cache_read: 0.3}."
    )
    vision: bool | None = setting(
        None, "Whether the model sees images. Unset: ask LiteLLM.", flag=True
    )

    def spec(self) -> ModelSpec:
        if not self.model:
            raise InputError(
                "No model is named. Pass --model, such as openrouter/<maker>/<model> with "
                "OPENROUTER_API_KEY set, or try `puzzletune demo`, which needs no key."
            )
        refuse_written_secrets(self.model_options)
        for option, value in self.model_options.items():
            if option in _OUR_OPTIONS and (option, value) != ("stream", False):
                raise InputError(
                    f"`model_options.{option}` is puzzletune's to set. Remove it; the keys "
                    "`model`, `api_base`, `request_timeout` and `retries` govern the calls."
                )
        return ModelSpec(
            name=self.model,
            api_base=self.api_base,
            api_key_env=self.api_key_env,
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            options=self.model_options,
            prices=self.prices,
            vision=self.vision,
        )


class ReflectionSettings(Strict):
    """The reflection model, which reads failed rollouts and proposes changes to the prompt."""

    reflection_model: str | None = setting(
        None, "The model that proposes prompts. Unset: --model.", flag="NAME"
    )
    reflection_api_base: Url | None = setting(
        None, "The address of the reflection model's server.", flag="URL"
    )
    reflection_api_key_env: str | None = setting(None, "The variable that holds its API key.")
    reflection_prices: Prices | None = setting(None, "That model's prices, written as `prices` is.")

    @property
    def connection(self) -> Connection:
        return Connection(
            self.reflection_model,
            self.reflection_api_base,
            self.reflection_api_key_env,
            self.reflection_prices,
        )


class JudgeSettings(Strict):
    """The optional model judge. Its marks enter a pass rate only with `--scorer judge`."""

    judge: bool = setting(False, "Have a model judge the work too.", flag=True)
    judge_model: str | None = setting(None, "The judge. Unset: --model.", flag="NAME")
    judge_api_base: Url | None = setting(
        None, "The address of the judge model's server.", flag="URL"
    )
    judge_api_key_env: str | None = setting(None, "The variable that holds its API key.")
    judge_prices: Prices | None = setting(None, "That model's prices, written as `prices` is.")

    @property
    def connection(self) -> Connection:
        return Connection(
            self.judge_model, self.judge_api_base, self.judge_api_key_env, self.judge_prices
        )
