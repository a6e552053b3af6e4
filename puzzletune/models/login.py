"""Keys, tokens and headers. They are read from the environment, and never stored or shown."""

import importlib.util
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from puzzletune.core.model import ModelSpec, is_login_option
from puzzletune.errors import InputError, ProviderError
from puzzletune.text.secrets import (
    VARIABLE,
    is_written_secret,
    texts_in,
    with_texts_changed,
    without_url_secrets,
)

_NAMES_A_LOGIN = re.compile(r"(\w+ )?\S*\$\{\w+\}\S*")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|AUTH|COOKIE|CREDENTIAL|SIGNATURE", re.I)
_SECRET_VALUE = re.compile(r"(bearer|basic) |sk-|eyJ", re.I)
_AZURE_LOGINS = ("AZURE_AD_TOKEN", "AZURE_CLIENT_ID", "AZURE_OPENAI_API_KEY")


def refuse_written_secrets(options: Mapping[str, Any]) -> None:
    """Refuses a secret in the options, which are stored. They may only name its variable."""
    if str(options.get("vertex_credentials", "")).lstrip().startswith("{"):
        raise InputError(
            "`model_options.vertex_credentials` would be saved with the results. Put the "
            "credentials in a file, and write its path here."
        )
    for option in filter(is_login_option, options):
        if option == "api_key":
            raise InputError(
                "`model_options.api_key` would be saved with the results. Put the key in an "
                "environment variable, and name that variable in `api_key_env`."
            )
        value, secrets = options[option], {}
        if not option.endswith("headers"):
            secrets[option] = value
        elif isinstance(value, dict):
            for name, text in value.items():
                if _SECRET_NAME.search(str(name)) or _SECRET_VALUE.match(str(text)):
                    secrets[f"{option}.{name}"] = text
        else:
            raise InputError(f"`model_options.{option}` must map names to values: {{X-Team: red}}.")
        for name, text in secrets.items():
            if not (isinstance(text, str) and VARIABLE.search(text)):
                raise _written_out(name)
    for path, text in texts_in(dict(options)):
        if is_written_secret(path[-1], text) and path != ("vertex_credentials",):
            raise _written_out(".".join(path))


def _written_out(name: str) -> InputError:
    return InputError(
        f"`model_options.{name}` would be saved with the results. Put the secret in an "
        'environment variable, and write its name here, as in "${MY_TOKEN}".'
    )


def options_with_secrets(spec: ModelSpec) -> dict[str, Any]:
    """The model's options, with each ${VARIABLE} of a login replaced by its value."""

    def value_of(variable: re.Match[str]) -> str:
        if not (value := os.environ.get(variable[1], "").strip()):
            raise missing_key(spec, variable[1])
        return value

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: filled(item) for name, item in value.items()}
        return VARIABLE.sub(value_of, str(value))

    def filled_if_login(_: str, text: str) -> str:
        """Prose, such as a template, may hold a ${...} that names no variable."""
        return VARIABLE.sub(value_of, text) if _NAMES_A_LOGIN.fullmatch(text) else text

    return {
        name: filled(value) if is_login_option(name) else with_texts_changed(value, filled_if_login)
        for name, value in spec.options.items()
    }


def azure_token(provider: str) -> dict[str, str]:
    """Azure's token from the environment, which LiteLLM takes only as an argument."""
    token = os.environ.get("AZURE_AD_TOKEN", "").strip()
    return {"azure_ad_token": token} if token and provider == "azure" else {}


def missing_key(spec: ModelSpec, variable: str) -> ProviderError:
    return ProviderError(f"{spec.name} needs a key. Set it: export {variable}=...")


def has_token_login(provider: str, spec: ModelSpec) -> bool:
    """Whether LiteLLM can log in to Azure with something other than AZURE_API_KEY."""
    in_options = "azure_ad_token" in spec.options or "client_secret" in spec.options
    return provider.startswith("azure") and (in_options or any(map(os.getenv, _AZURE_LOGINS)))


def check_libraries(provider: str) -> None:
    if provider.startswith("vertex_ai") and not (
        importlib.util.find_spec("google") and importlib.util.find_spec("google.auth")
    ):
        raise InputError("Vertex AI needs Google's libraries. Run: pip install 'litellm[google]'")


def without_secrets(text: str, spec: ModelSpec) -> str:
    """The text with the user's keys hidden, since providers quote them in errors."""
    for value in _secret_values(spec):
        if len(value) >= 8:
            text = text.replace(value, "[hidden]")
    return without_url_secrets(text)


def _secret_values(spec: ModelSpec) -> Iterator[str]:
    named = {spec.api_key_env, *VARIABLE.findall(str(spec.options))}
    for name, value in os.environ.items():
        if name in named or _SECRET_NAME.search(name):
            yield value.strip()
