"""Recognises keys and passwords in settings and files, so that they are neither sent nor stored."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

VARIABLE = re.compile(r"\$\{(\w+)\}")
SHORTEST_SECRET = 8

_SECRET_NAME = re.compile(
    r"(?i)(key|secret|password|passwd|credentials?|token|auth|authorization|cookie|signature)$"
)
_HARMLESS_NAME = re.compile(r"(?i)(cache|public|sort|primary)_?key$|(eos|bos|pad|stop|unk)_token$")
_SECRET_TEXT = re.compile(
    r"(?<![\w-])(?:sk-|sk_live_|gh[opsu]_|github_pat_|glpat-|hf_|gsk_|xai-|xox[abps]-|AIza|eyJ)"
    r"(?=[\w.-]{0,200}\d)(?=[\w-]{0,60}[A-Za-z0-9]{16})[\w.-]{20,}"
    r"|\bAKIA(?!\w*EXAMPLE)[A-Z0-9]{16}\b"
    r"|PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n){1,4}(?:[A-Za-z0-9+/]{40}|Proc-Type)"
)
_PRIVATE_KEY = re.compile(r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END|\Z)")
_URL_LOGIN = re.compile(r"://[^\s/:@]{0,100}:[^\s/@${<]{8,200}@")
_ASSIGNMENT = re.compile(
    r"(?i)(?:api[_-]?key|access[_-]?key|secret(?:[_-]?key)?|password|token|authorization)"
    r"""["']?[ \t]{0,9}[:=][ \t]{0,9}["']?(?:bearer )?(?=[\w+/=.-]{0,200}\d)[\w+/=.-]{12,}"""
)
_CREDENTIALS_FILE = re.compile(
    r"(?i)(?:^|/)(?:\.(?:ssh|aws|gnupg|kube)/.*|\.env(?:[._-](?!example|sample|template|dist)[^/]*)?"
    r"|[^/]+\.(?:env|p12|pfx|jks|tfvars)|\.envrc|\.dev\.vars|[._]netrc|\.pypirc|\.pgpass"
    r"|\.git-credentials|\.?(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|txt))?)$"
)
_CONFIG_FILE = re.compile(r"(?i)(?:\.(?:json|ya?ml|toml|ini|cfg|conf|properties)|rc|config)$")
_TEST_DATA = re.compile(r"(?i)(?:^|/)(?:tests?|fixtures?|testdata)/")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def holds_own_key(text: str) -> bool:
    """Whether it holds the value of one of the user's variables that is named like a key."""
    return any(key in text for key in _own_keys())


def without_own_keys(text: str) -> str:
    for key in _own_keys():
        text = text.replace(key, "[hidden]")
    return text


def without_keys(text: str) -> str:
    """Hides the user's keys, keys in well-known formats, URL logins and values named as keys."""
    text = without_own_keys(text)
    for pattern in (_PRIVATE_KEY, _SECRET_TEXT, _ASSIGNMENT):
        text = pattern.sub("[hidden]", text)
    return _URL_LOGIN.sub("://[hidden]@", text)


def _own_keys() -> Iterator[str]:
    values = (os.environ[name].strip() for name in os.environ if is_secret_name(name))
    # Short values, words and paths are settings or stand-ins, and may occur in any text.
    return (v for v in values if len(v) >= 16 and re.search(r"\d", v) and not v.startswith("/"))


def holds_key(text: str) -> bool:
    """Whether it holds a key of the user's, or one in a well-known format."""
    return bool(_SECRET_TEXT.search(text)) or holds_own_key(text)


def is_written_secret(name: str, text: str) -> bool:
    """Whether a setting's value is a secret itself, and not the name of a variable."""
    if holds_key(text) or _URL_LOGIN.search(text):
        return True
    login = is_secret_name(name) or re.fullmatch(r"(?i)bearer \S+", text)
    return bool(login) and len(text) >= SHORTEST_SECRET and not VARIABLE.search(text)


def is_secret_file(path: str, content: bytes) -> bool:
    """Whether its name or its content says that a file holds credentials."""
    text = content.decode(errors="replace")
    if _CREDENTIALS_FILE.search(path):
        return True
    if _TEST_DATA.search(path):  # A project's tests need their made-up keys.
        return holds_own_key(text)
    spelt_out = _CONFIG_FILE.search(path) and (_ASSIGNMENT.search(text) or _URL_LOGIN.search(text))
    return bool(spelt_out) or holds_key(text)


def texts_in(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text in nested settings, with the names that lead to it."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from texts_in(item, (*path, str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item, path)
    elif isinstance(value, str):
        yield path, value


def with_texts_changed(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    """Nested settings, with each text replaced by `change(its name, the text)`."""
    if isinstance(value, dict):
        return {key: with_texts_changed(item, change, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts_changed(item, change, name) for item in value]
    return change(name, value) if isinstance(value, str) else value


def with_secrets_hidden(settings: Any) -> Any:
    """Stored settings with their secrets hidden, since earlier releases stored some."""
    return with_texts_changed(
        settings, lambda name, text: "[hidden]" if is_written_secret(name, text) else text
    )


def without_values(content: bytes, variables: Mapping[str, str]) -> bytes:
    """Puts each variable's name in the place of its value, also where that is written as JSON."""
    for name, value in variables.items():
        for form in (value, json.dumps(value)[1:-1]):
            content = content.replace(os.fsencode(form), f"[{name}]".encode())
    return content


def without_url_secrets(text: str) -> str:
    """Hides the login of each URL, and the values in its query but for Azure's API version."""
    text = re.sub(r"(?<=://)[^/\s]+@", "[hidden]@", text)
    return re.sub(r"([?&](?!api-version=)[\w-]+=)[^&\s'\"]+", r"\1[hidden]", text)


def with_names_for_values(text: str, variables: Mapping[str, str]) -> str:
    for name, value in variables.items():
        text = text.replace(value, f"[{name}]")
    return text
