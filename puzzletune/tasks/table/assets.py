"""The files that a row gives its agent: named in its cells, or held in them."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from puzzletune.errors import InputError
from puzzletune.files.tree import LazyFiles, list_tree
from puzzletune.tasks.puzzle.task import is_litter
from puzzletune.tasks.table.cells import as_list, plain

_SENT_AS_THEY_ARE = ("png", "jpeg", "gif", "webp")


def assets_in(
    table: Path | None, fields: Mapping[str, Any], columns: Sequence[str]
) -> Mapping[str, bytes]:
    parts: list[Mapping[str, bytes]] = []
    for column in columns:
        cell = fields.get(column)
        items = cell if isinstance(cell, list) else [cell]
        if any(map(_is_content, items)):
            numbers = [f"-{n}" * (len(items) > 1) for n in range(1, len(items) + 1)]
            parts += map(_image, (plain(column) + number for number in numbers), items)
        else:
            names = as_list(cell["path"] if isinstance(cell, dict) and "path" in cell else cell)
            parts += (_named(table, name) for name in names if name)
    merged = LazyFiles.merged(*parts) if parts else {}
    if len(merged) < sum(map(len, parts)):
        raise InputError("two of its assets have the same name. Rename one.")
    return merged


def _is_content(cell: Any) -> bool:
    """Whether a cell holds an image itself, as Hugging Face's do: as bytes, or decoded."""
    return bool(cell.get("bytes")) if isinstance(cell, dict) else hasattr(cell, "getpixel")


def _image(name: str, cell: Any) -> dict[str, bytes]:
    from PIL import Image  # Slow to import.

    try:
        image = Image.open(io.BytesIO(cell["bytes"])) if isinstance(cell, dict) else cell
        if isinstance(cell, dict) and (kind := str(image.format).lower()) in _SENT_AS_THEY_ARE:
            return {f"assets/{name}.{kind}": cell["bytes"]}
        image.convert("RGBA").save(png := io.BytesIO(), "png")
    except (OSError, TypeError, KeyError, AttributeError, Image.DecompressionBombError):
        raise InputError(
            f"`{name}` holds a file that is no image. Save the files beside the table and name "
            "them, or pass `--columns assets=` to do without them."
        ) from None
    return {f"assets/{name}.png": png.getvalue()}


def _named(table: Path | None, name: str) -> Mapping[str, bytes]:
    """The files that a cell names. A table may be someone else's, so they must be in its folder."""
    folder = table.parent if table else Path.cwd()
    path = folder / name.replace("\\", "/")
    if len(name) > 255 or "\0" in name or not path.exists():
        raise InputError(
            f"there is no file `{name:.80}` in {folder}. Correct it, or pass "
            "`--columns assets=` if that column names no files."
        )
    real = path.resolve()
    if not real.is_relative_to(folder) or (table and table.is_relative_to(real)):
        raise InputError(f"`{name}` is outside {folder}, or holds the table. Move the asset.")
    if real.is_dir():
        return list_tree(real, within=folder, skip=is_litter).under(f"assets/{real.name}")
    return LazyFiles.of_file(real).under("assets")
