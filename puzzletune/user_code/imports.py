"""Finds the user's own modules that a file imports, and makes sure that it gets just those.

A module is the user's own unless it is Python's, puzzletune's or an installed package's.
"""

import ast
import site
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import invalidate_caches
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType

_NEVER_OWN = {*sys.stdlib_module_names, "puzzletune", "__main__"}


class _Neighbours(MetaPathFinder):
    """Gives a loaded file its neighbours, ahead of any other folder's modules of their names."""

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        folder = self.folders.get(name)
        return PathFinder.find_spec(name, [str(folder)]) if folder else None


_NEIGHBOURS = _Neighbours()
_imported: set[str] = set()
"""The names of the own modules that the files loaded so far import."""
_added_to_path: set[str] = set()


def is_own(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    if not (module and file) or module.__name__.partition(".")[0] in _NEVER_OWN:
        return False
    return not _is_installed(file)


@cache
def _is_installed(place: str) -> bool:
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    path = Path(place).resolve()
    return "site-packages" in path.parts or any(path.is_relative_to(home) for home in homes)


def own_imports(file: Path) -> dict[str, Path]:
    """The files of the own modules that a file imports, at any depth, by their names."""
    installed = [entry for entry in sys.path if _is_installed(entry)]
    roots = [file.parent, *(Path(entry).resolve() for entry in sys.path if entry not in installed)]
    found: dict[str, Path] = {}
    to_read = [("", file)]
    for module, source in to_read:
        package = module if source.name == "__init__.py" else module.rpartition(".")[0]
        for name in sorted(set(_names_imported(source, package)) - found.keys()):
            top = name.partition(".")[0]
            if top in _NEVER_OWN or PathFinder.find_spec(top, installed):
                continue
            places = (root.joinpath(*name.split(".")) for root in roots)
            files = (each for p in places for each in (p / "__init__.py", p.with_suffix(".py")))
            if path := next(filter(Path.is_file, files), None):
                found[name] = path
                to_read.append((name, path))
    return found


def _names_imported(source: Path, package: str) -> Iterator[str]:
    """The modules that a file imports, with their packages. `from x import y` may name one too."""
    with suppress(SyntaxError, ValueError, OSError):  # Importing it reports that better.
        for node in ast.walk(ast.parse(source.read_bytes())):
            match node:
                case ast.Import(names=aliases):
                    paths = [alias.name.split(".") for alias in aliases]
                case ast.ImportFrom(module=module, names=aliases, level=level):
                    above = package.rsplit(".", level - 1)[0] if level else ""
                    paths = [f"{above}.{module or ''}.{a.name}".split(".") for a in aliases]
                case ast.Call(args=[ast.Constant(value=str(name)), *_]) if _imports(node):
                    paths = [name.split(".")]
                case _:
                    continue
            for path in paths:
                parts = list(filter(str.isidentifier, path))
                yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def _imports(call: ast.Call) -> bool:
    return ast.unparse(call.func).endswith(("import_module", "__import__"))


@contextmanager
def fresh_imports(file: Path) -> Iterator[None]:
    """While `file` runs, its own imports are read from disk, whatever was loaded before.

    What earlier files imported and added to the path is put back afterwards, behind this file's.
    """
    if _NEIGHBOURS not in sys.meta_path:
        sys.meta_path.insert(0, _NEIGHBOURS)
    earlier_neighbours, _NEIGHBOURS.folders = _NEIGHBOURS.folders, {}
    earlier_entries = [entry for entry in sys.path if entry in _added_to_path]
    usual_entries = [entry for entry in sys.path if entry not in _added_to_path]
    sys.path[:] = [*usual_entries, str(file.parent)]  # Last, so that it cannot replace a library.
    invalidate_caches()
    tops = _prepared(file)
    earlier_modules = {n: sys.modules.pop(n) for n in _within(tops | _imported, sys.modules)}
    try:
        yield
    finally:
        tops |= _prepared(file)  # Running it may have added a folder to the path.
        _imported.update(tops)
        _added_to_path.update(set(sys.path) - set(usual_entries))
        sys.path[:] = dict.fromkeys([*sys.path, *earlier_entries])
        for name in earlier_modules.keys() - _within(tops, earlier_modules):
            sys.modules.setdefault(name, earlier_modules[name])
        for top in earlier_neighbours.keys() - tops:
            _NEIGHBOURS.folders[top] = earlier_neighbours[top]


def _within(tops: Collection[str], modules: Iterable[str]) -> set[str]:
    return {name for name in list(modules) if name.partition(".")[0] in tops}


def _prepared(file: Path) -> set[str]:
    """Points each own import of `file` to its source, and returns their top-level names."""
    imports = own_imports(file)
    for name, source in imports.items():
        top = name.partition(".")[0]
        if source.is_relative_to(file.parent / top) or source == file.with_name(f"{top}.py"):
            _NEIGHBOURS.folders[top] = file.parent
        with suppress(OSError):  # Python misses an edit that keeps a file's size and second.
            Path(cache_from_source(str(source))).unlink()
    return {name.partition(".")[0] for name in imports}
