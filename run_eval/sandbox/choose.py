"""Picks the sandbox backend and makes it ready."""

from collections.abc import Iterable
from pathlib import Path

from run_eval.console import say
from run_eval.errors import InputError, SandboxError
from run_eval.sandbox.base import Backend
from run_eval.sandbox.container import DockerBackend
from run_eval.sandbox.namespace import NamespaceBackend


def choose_backend(kind: str, image: str | None, secret_folders: Iterable[Path] = ()) -> Backend:
    """`auto` is Docker if an engine answers, else namespaces."""
    if kind == "namespace" and image:
        raise InputError("--image needs Docker. Drop it, or use --sandbox docker.")
    backend: Backend = NamespaceBackend(secret_folders)
    why = ""
    if kind != "namespace":
        try:
            backend = DockerBackend(image)
        except SandboxError:
            if kind == "docker" or image:
                raise
            why = " (no Docker engine answers)"
    try:
        backend.prepare()
    except SandboxError as error:
        if not why:
            raise
        raise SandboxError(f"No sandbox is available{why}. {error}") from None
    say(f"Sandbox: {backend.name}{why}")
    return backend
