"""pandas' table format: one compound dataset, with a field for each block or data column."""

import contextlib
import functools
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from batchmill.columns import Bytes
from batchmill.errors import UnsupportedError
from batchmill.formats.hdf5.bits import Attributes
from batchmill.formats.pandas.frame import (
    Contents,
    Frame,
    Later,
    attribute,
    label,
    pickled_attribute,
    split_block,
    typed,
)
from batchmill.formats.pandas.values import as_text, looked_up, missing_mark
from batchmill.sources.arrays.entries import Entry, Unreadable, join
from batchmill.sources.arrays.native import read_column
from batchmill.sources.meanings import Meaning


def table_contents(frame: Frame) -> Contents:
    group, table = frame.group, frame.group["table"]
    fields = frame.columns("table", table)
    ((axis, labels),) = _list(frame, group, "non_index_axes")
    if axis != 1:
        raise UnsupportedError(f"{frame.place}: it is stored by columns. Write it without axes=")
    # The levels of a MultiIndex of rows are stored as columns too.
    levels = pickled_attribute(group, "levels") if "levels" in group.attrs else 1
    levels = list(map(label, levels)) if isinstance(levels, list) else []

    contents = Contents(len(table), [])
    by_label: dict[str | None, list[Entry]] = defaultdict(list)
    for field in map(str, map(label, _list(frame, group, "values_cols"))):
        names = list(map(label, _list(frame, table, f"{field}_kind")))
        block = typed(fields[(field,)], attribute(table, f"{field}_dtype"))
        is_categorical = attribute(table, f"{field}_meta") == "category"
        categories = _categories(frame, field) if is_categorical else None
        mark = _mark(group, table, field, field in levels)
        for name, column in zip(names, split_block(block, len(names)), strict=True):
            if is_categorical:
                contents.extras[f"{name}/codes"] = functools.partial(_codes, column, categories)
                by_label[name].append(looked_up(frame, column, categories))
            else:
                by_label[name].append(as_text(frame, column, mark))

    for name in map(label, labels):
        if name is not None and name in levels:
            contents.extras[name] = _given(by_label[name].pop())
        else:
            contents.columns.append((name, by_label[name].pop()))
    if not levels and ("index",) in fields:
        noted = _noted_of_index(group)
        index = functools.partial(_index, frame, fields["index",], noted)
        contents.extras["index"] = index
        if noted.get("index_name") is not None and (name := label(noted["index_name"])):
            contents.extras[name] = index
    return contents


def _list(frame: Frame, node: Any, name: str) -> list[Any]:
    value = pickled_attribute(node, name)
    if not isinstance(value, list):
        raise frame.damage(f"its attribute {name!r} is not a list")
    return value


def _given(column: Entry) -> Later:
    return lambda: column


def _mark(group: Any, table: Any, field: str, is_level: bool) -> str | None:
    """What stands for missing text: each column's own mark, or one for the whole table."""
    said = Attributes(group)
    if said.get("data_col_nan_rep") or (is_level and said.get("mi_level_nan_rep")):
        return attribute(table, f"{field}_nan_rep")
    return missing_mark(group, "nan_rep")


def _noted_of_index(group: Any) -> dict[Any, Any]:
    """Its name and frequency. The columns need nothing of this, so they do not fail with it."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return dict(pickled_attribute(group, "info")["index"])
    return {}


def _index(frame: Frame, stored: Entry, noted: dict[Any, Any]) -> Entry:
    table = frame.group["table"]
    if attribute(table, "index_meta") == "category":
        return looked_up(frame, stored, _categories(frame, "index"))
    kind = attribute(table, "index_kind")
    if kind == "integer" and noted.get("freq") is not None:
        kind = "periods"
    return as_text(frame, typed(stored, kind), missing_mark(table, "index_nan_rep"))


def _categories(frame: Frame, field: str) -> Entry | None:
    path = f"meta/{field}/meta"
    if path not in frame.group:  # pandas writes nothing if there are none.
        return None
    inner = Frame(frame.file, join(frame.key, path), frame.group[path])
    ((_, column),) = table_contents(inner).columns
    assert not callable(column)
    return column


def _codes(column: Entry, categories: Entry | None) -> Entry:
    if isinstance(column, Unreadable) or isinstance(categories, Unreadable):
        return column
    values = read_column(categories) if categories else np.zeros(0)
    names = (
        values.decode(errors="surrogateescape") if isinstance(values, Bytes) else values.tolist()
    )
    return replace(column, meaning=Meaning(dict(enumerate(names))))
