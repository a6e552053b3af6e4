"""Hugging Face keeps a class as a number, with the names beside the rows. Models answer by name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any


def with_class_names(
    rows: Iterable[dict[str, Any]], features: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """The rows with class names, by a dataset's `features`. Unlabelled, -1, becomes empty."""
    classes = {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and "names" in feature and feature["_type"] == "ClassLabel"
    }
    for row in rows:
        numbered = (column for column in classes if isinstance(row.get(column), int))
        yield row | {column: classes[column].get(row[column]) for column in numbered}
