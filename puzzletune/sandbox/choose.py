"""Picks the sandbox backend and makes it ready."""

from collections.abc import Iterable
from pathlib import Path

from puzzletune.core.sandbox import Sandbox
from puzzletune.errors import InputError, SandboxError
from puzzletune.plugins import load_plugin
from puzzletune.sandbox.backend import Backend, PluginBackend
from puzzletune.sandbox.container import DockerBackend
from puzzletune.sandbox.engine import NoEngine
from puzzletune.sandbox.namespace import NamespaceBackend
from puzzletune.sandbox.settings import BUILT_IN
from puzzletune.text.console import say, warn


def choose_backend(kind: str, image: str | None, secret_folders: Iterable[Path] = ()) -> Backend:
    """The backend of that kind. `auto` is Docker if that works, and else namespaces."""
    if image and kind not in ("auto", "docker"):
        raise InputError("--image needs Docker. Drop it, or use --sandbox docker.")
    if kind not in BUILT_IN:
        plugin = load_plugin("sandboxes", kind, Sandbox, "--sandbox", BUILT_IN)  # type: ignore[type-abstract]
        say(f"Sandbox: {kind}")
        return PluginBackend(kind, plugin)
    why = ""
    if kind != "namespace":
        try:
            return _prepared(DockerBackend(image))
        except SandboxError as error:
            if kind == "docker" or image:
                raise
            if isinstance(error, NoEngine):
                why = " (no Docker engine answers)"
            else:
                why = " (Docker does not work)"
                warn(str(error))
    try:
        return _prepared(NamespaceBackend(secret_folders), why)
    except SandboxError as error:
        if not why:
            raise
        raise SandboxError(f"No sandbox is available{why}. {error}") from None


def _prepared(backend: Backend, remark: str = "") -> Backend:
    backend.prepare()
    say(f"Sandbox: {backend.name}{remark}")
    return backend
