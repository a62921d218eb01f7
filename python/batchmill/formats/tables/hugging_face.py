"""What Hugging Face's `datasets` notes in a schema, and the objects of that library."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any


def class_names(notes: dict[bytes, bytes]) -> dict[str, list[str]]:
    """Of each `ClassLabel`, by the name of its leaf."""
    with contextlib.suppress(
        ValueError, TypeError, LookupError, AttributeError
    ):  # It is of other use.
        return dict(_labels(json.loads(notes[b"huggingface"])["info"]["features"], ""))
    return {}


def _labels(feature: Any, name: str) -> Iterator[tuple[str, list[str]]]:
    if isinstance(feature, list):
        yield from _labels(feature[0], name)
    elif feature.get("_type") == "ClassLabel":
        yield name, list(feature["names"])
    elif not isinstance(feature.get("_type"), str):
        for key, inner in feature.items():
            yield from _labels(inner, f"{name}/{key}" if name else key)
    elif "feature" in feature:
        yield from _labels(feature["feature"], name)


def table_and_order(dataset: Any) -> tuple[Any, Any]:
    """A `Dataset`'s table, and its row numbers there if it was shuffled or selected from."""
    if isinstance(dataset, dict):
        raise TypeError(f"this has the splits {list(dataset)}. Give one of them, or split=")
    # Nothing public has the order without a copy of the rows.
    order = dataset._indices
    return dataset.data.table, None if order is None else order.column(0).to_numpy()
