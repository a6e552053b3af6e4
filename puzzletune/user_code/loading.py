"""Loads a user's own scorer or program, and gives it a version that changes when it does."""

import dis
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from puzzletune.errors import InputError
from puzzletune.files.disk import read_text
from puzzletune.text.digest import digest
from puzzletune.text.unicode import well_formed
from puzzletune.text.wording import suggestion
from puzzletune.user_code.imports import fresh_imports, is_own, own_imports


def load_named(reference: str, flag: str) -> tuple[Callable[..., Any], str]:
    """What `FILE.py:NAME` names, and its version. This runs the file.

    The version covers the file, and the user's own modules that it imports.
    """
    file, _, name = reference.rpartition(":")
    if not (file.lower().endswith(".py") and name.isidentifier()):
        raise InputError(f"{flag} {reference} lacks a function. Write FILE.py:FUNCTION.")
    path = Path(file).expanduser().resolve()
    text = read_text(path)
    module = sys.modules[f"own_{digest(text)}"] = ModuleType(f"own_{digest(text)}")
    module.__file__ = str(path)
    try:
        with fresh_imports(path):
            exec(compile(text, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:  # The user's code may raise anything.
        raise InputError(f"{file} cannot be loaded: {described(error)}. Mend it.") from None
    if not callable(function := getattr(module, name, None)):
        hint = suggestion(name, vars(module))
        raise InputError(f"{file} has no function `{name}`.{hint} Check {flag}.")
    sources = (source for _, source in sorted(own_imports(path).items()))
    imported = [digest(source.read_bytes().replace(b"\r\n", b"\n")) for source in sources]
    return function, digest("\n".join([name, text, *imported]))


def version_of(code: Any) -> str:
    """The version of a function, a callable object or a class that was given in Python."""
    if isinstance(code, type):
        own = [kind for kind in code.__mro__ if kind.__module__ == code.__module__]
        code = tuple(each for kind in own for each in vars(kind).values() if callable(each))
    return digest(repr(_fingerprint(code, set())))


def described(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    where = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
    return well_formed(f"{type(error).__name__}: {error!s:.300}{where}")


def _fingerprint(value: Any, seen: set[int]) -> Any:
    """A function's code, with the constants and the user's own functions that it uses.

    Mutable values are left out, since a scorer may count or cache in them.
    """
    if isinstance(value, str | bytes | int | float | None):
        return value
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    if isinstance(value, tuple):
        return [_fingerprint(each, seen) for each in value]
    if isinstance(value, frozenset):
        return sorted(repr(_fingerprint(each, seen)) for each in value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _fingerprint(value.co_consts, seen)
    if isinstance(value, partial):
        return _fingerprint((value.func, value.args, tuple(value.keywords.items())), seen)
    if not isinstance(value, FunctionType) and hasattr(value, "cache_info"):
        return _fingerprint(inspect.unwrap(value), seen)
    function = value if isinstance(value, FunctionType) else _method_of(value)
    if function is None or id(function) in seen:
        return type(value).__name__
    seen.add(id(function))
    steps = list(_instructions(function.__code__))
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    owner = type(getattr(value, "__self__", value))
    methods = [getattr(owner, name, None) for name in function.__code__.co_names]
    named = [
        *inspect.getclosurevars(function).nonlocals.values(),
        *(function.__globals__[name] for name in names if name in function.__globals__),
        *filter(inspect.isfunction, methods),
    ]
    attributes = [step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")]
    modules = [each for each in named if isinstance(each, ModuleType) and is_own(each)]
    named += [vars(each)[name] for each in modules for name in attributes if name in vars(each)]
    used = [
        each
        for each in named
        if isinstance(each, re.Pattern)
        or (home := getattr(each, "__module__", function.__module__)) == function.__module__
        or is_own(sys.modules.get(home))
    ]
    defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
    return _fingerprint((function.__code__, defaults, *used), seen)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of the code, and of the generators and functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _method_of(value: Any) -> FunctionType | None:
    method = getattr(value, "__func__", None) or (callable(value) and type(value).__call__)
    return method if isinstance(method, FunctionType) else None
