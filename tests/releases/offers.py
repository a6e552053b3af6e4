"""What the importable puzzletune offers its users. As a script, it prints that as JSON."""

import inspect
import json
from functools import partial

from typer.main import get_command

import puzzletune
from puzzletune.cli import app


def commands(command=None, name="puzzletune"):
    command = command or get_command(app)
    options = [each for each in command.params if each.param_type_name == "option"]
    flags = [flag for each in options for flag in (*each.opts, *each.secondary_opts)]
    flags += command.context_settings.get("help_option_names", [])
    found = {name: sorted(flags)}
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}")
    return found


def arguments(name):
    offered = getattr(puzzletune, name)
    if inspect.isclass(offered) and issubclass(offered, BaseException):
        return {"positional": [], "keyword": []}
    if inspect.isclass(offered):
        # DSPy's metaclass hides the constructor's signature.
        offered = partial(offered.__init__, None)
    parameters = inspect.signature(offered).parameters.values()
    return {
        "positional": [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD],
        "keyword": [
            "**" if p.kind is p.VAR_KEYWORD else p.name
            for p in parameters
            if p.kind >= p.KEYWORD_ONLY
        ],
    }


if __name__ == "__main__":
    names = {name: arguments(name) for name in puzzletune.__all__}
    print(json.dumps({"commands": commands(), "names": names}))
