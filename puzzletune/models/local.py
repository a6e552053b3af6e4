"""`local/...` models: fetched and converted once, then served in this process by llama.cpp."""

import atexit
import importlib.util
import os
import secrets
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from rich.progress import track

from puzzletune.errors import InputError, ProviderError
from puzzletune.files.cache import cache_folder
from puzzletune.text.console import say, stderr
from puzzletune.text.digest import digest

CONTEXT_TOKENS = 8192
_HUB_FILES = ["*.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"]


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str


_running: dict[str, tuple[Any, Endpoint]] = {}
_starting = threading.Lock()
atexit.register(_running.clear)


def serve(source: str) -> Endpoint:
    """Serve a hub name, checkpoint folder or GGUF file; agent and reflection share one copy."""
    with _starting:
        if source not in _running:
            if not all(map(importlib.util.find_spec, ("xllamacpp", "gguf"))):
                raise InputError(
                    "Local models need the `local` extra. In the checkout: pip install '.[local]'"
                )
            _running[source] = _start(gguf_file(source))
        return _running[source][1]


def gguf_file(source: str) -> Path:
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if not path.is_dir() and (path.suffix == ".gguf" or path.is_absolute()):
        raise InputError(f"No model at {path}. Name a GGUF file, a model folder or a hub name.")
    origin = source
    if path.is_dir():  # New weights in the same folder are a new model.
        weights = sorted(path.resolve().glob("*.safetensors"))
        origin = str([(file, file.stat().st_mtime_ns) for file in weights])
    target = cache_folder() / f"{path.name}-{digest(origin)[:8]}-q4_0.gguf"
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            from puzzletune.models.gguf_convert import convert

            folder = path if path.is_dir() else _download(source)
            convert(folder, target, lambda ts: track(ts, "Converting to 4 bits", console=stderr))
    return target


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    say(f"Downloading {name} from Hugging Face (first use only).")
    try:
        return Path(snapshot_download(name, allow_patterns=_HUB_FILES))
    except Exception as error:  # The hub client's errors share no base class.
        raise ProviderError(
            f"Could not download {name}: {str(error).splitlines()[0]} "
            "Check the name, or download it yourself and pass --model local/<folder>."
        ) from None


def _start(model: Path) -> tuple[Any, Endpoint]:
    import xllamacpp

    key = secrets.token_urlsafe()
    params = xllamacpp.CommonParams()
    params.model.path = str(model)
    params.api_keys = [key]  # Without one, any web page could call the server on loopback.
    params.n_ctx = CONTEXT_TOKENS
    params.cache_ram_mib = 1024
    params.verbosity = -1
    params.ui = False
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(cores or 1, 8)
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(f"llama.cpp cannot load {model} ({error}). Is it a GGUF model?") from None
    return server, Endpoint(f"{server.listening_address}/v1", key)
