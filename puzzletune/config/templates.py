"""Lets a prompt's placeholders say which columns are a table's input."""

from contextlib import suppress

from puzzletune.config.schema import Settings
from puzzletune.errors import InputError
from puzzletune.prompts.reading import file_or_text, read_prompt
from puzzletune.prompts.templates import placeholders
from puzzletune.tasks.table.templates import statement_columns


def with_template_columns(settings: Settings) -> Settings:
    """Sets `--columns statement=` from the placeholders, so that the folder keeps the choice."""
    selection = settings.selection
    if not selection.is_table:
        return settings
    sources = [arm.get("prompt", settings.arm.prompt) for arm in settings.conditions.arms or [{}]]
    with suppress(InputError, ValueError):  # Loading the arms or the table reports it better.
        prompts = [read_prompt(file_or_text(source)) for source in sources]
        if any(map(placeholders, prompts)) and (named := statement_columns(prompts, selection)):
            columns = filter(None, [selection.columns, f"statement={'+'.join(named)}"])
            return settings.replace(columns=",".join(columns))
    return settings
