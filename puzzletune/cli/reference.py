"""Writes `docs/reference.md` and `configs/default.yaml` from the code. Run `make reference`."""

import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse, starmap
from pathlib import Path
from typing import Any

import typer
from pydantic.fields import FieldInfo

from puzzletune.cli import app
from puzzletune.config import keywords
from puzzletune.config.reference import default_config, default_text, keywords_module
from puzzletune.config.schema import GROUPS, FlatSettings
from puzzletune.files.bundled import bundled

_HEADER = """\
# Commands, flags and keys

```sh
puzzletune run --model openai/gpt-5 --runs 3    # or write `runs: 3` in a --config file
```

A **setting** has a key, for a `--config` file or a Python call, and most have a flag.
`make reference` writes this page from the code.
"""
_WIDTH = 120


def reference_page() -> str:
    commands = dict(_commands(typer.main.get_command(app)))
    lines = [
        _HEADER,
        "## Commands\n",
        *_table(("`puzzletune`", "Does"), starmap(_command_row, commands.items())),
        "## Flags and arguments\n",
        "Each is listed with the commands that take it. Defaults are in square brackets.\n",
        *_table(("Flag", "Commands", "Meaning"), _flag_rows(commands)),
        "## Settings\n",
    ]
    flags = {
        option.name: _spelling(option)
        for command in commands.values()
        for option in filter(_is_setting, command.params)
    }
    for name, group in GROUPS.items():
        about = " ".join([str(group.__doc__), *_takers(group.model_fields, commands)])
        rows = (
            (f"`{key}`", flags.get(key, ""), _default(field), _plain(field.description))
            for key, field in group.model_fields.items()
        )
        lines += [f"### {name.capitalize()}\n", f"{textwrap.fill(about, _WIDTH)}\n"]
        lines += _table(("Key", "Flag", "Default", "Meaning"), rows)
    return "\n".join(lines)


def _commands(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for word, each in group.commands.items():
        if hasattr(each, "commands"):
            yield from _commands(each, f"{prefix}{word} ")
        else:
            yield prefix + word, each


def _is_setting(option: Any) -> bool:
    """Whether a flag sets a setting. A command's own flag may merely have the name of one."""
    field = FlatSettings.model_fields.get(option.name)
    return bool(field and (option.help or "").startswith(str(field.description)))


def _command_row(name: str, command: Any) -> tuple[str, str]:
    arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
    return f"`{' '.join([name, *arguments])}`", _plain(command.help)


def _flag_rows(commands: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """A row for each flag that is not a setting. Those that most commands share come first."""
    takers = defaultdict(list)
    for name, command in commands.items():
        for option in filterfalse(_is_setting, command.params):
            shown = option.show_default and option.default not in (None, False)
            meaning = _plain(option.help) + f" [{option.default}]" * shown
            takers[_spelling(option), meaning].append(name)
    for (flag, meaning), names in sorted(takers.items(), key=lambda row: -len(row[1])):
        yield flag, _listed(names), meaning


def _takers(keys: Collection[str], commands: Mapping[str, Any]) -> Iterator[str]:
    """Sentences that say which commands have flags for a group of settings."""
    taken = {
        name: {option.name for option in filter(_is_setting, command.params)}
        for name, command in commands.items()
    }
    flagged = [key for key in keys if any(key in each for each in taken.values())]
    takers = defaultdict(list)
    for name, its in taken.items():
        has, lacks = ([key for key in flagged if (key in its) == side] for side in (True, False))
        if len(lacks) > len(has) > 0:
            takers[f"only {_listed(has)}"].append(name)
        elif has:
            takers[f"all but {_listed(lacks)}" if lacks else "all of these flags"].append(name)
    for which, names in takers.items():
        yield f"{_listed(names)} {'take' if names[1:] else 'takes'} {which}."


def _spelling(option: Any) -> str:
    if option.param_type_name == "argument":
        return f"`{option.metavar}`"
    names = [*option.opts, *option.secondary_opts]
    return _listed(f"{name} {option.metavar}" if option.metavar else name for name in names)


def _default(field: FieldInfo) -> str:
    return "" if field.default in (None, [], {}) else f"`{default_text(field)}`"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _plain(text: str | None) -> str:
    return " ".join((text or "").replace("<", "&lt;").split())


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for cells in (head, ["---"] * len(head), *rows):
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    yield ""


if __name__ == "__main__":
    bundled("configs/default.yaml").write_text(default_config(), encoding="utf-8")
    bundled("docs/reference.md").write_text(reference_page(), encoding="utf-8")
    Path(keywords.__file__).write_text(keywords_module(), encoding="utf-8")
