"""Finds the columns in nested dicts, tuples and lists, whether in memory or from a pickle."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from batchmill.columns import Bytes, Ragged
from batchmill.errors import SchemaError
from batchmill.sources.arrays.agreement import ragged_spec
from batchmill.sources.arrays.entries import (
    Array,
    Column,
    Entry,
    Flag,
    Readable,
    SingleValue,
    Unreadable,
    fixed,
    item_columns,
    join,
    value_column,
)
from batchmill.sources.arrays.field import number_column
from batchmill.sources.arrays.leaves import (
    NO_ROWS,
    SCALARS,
    BFloat16,
    Budget,
    InPlace,
    Masked,
    Mismatch,
    children,
    loaded,
    merge,
)
from batchmill.sources.arrays.lists import lists_column
from batchmill.sources.arrays.rows import RowFields
from batchmill.sources.arrays.tensors import StoredTensor


class Walk:
    """One walk over a value. `resolve` turns each node into plain data, an array or a tensor.

    A dict gives columns by key and a tuple by position, joined with "/" where they nest. A list is
    rows. What cannot be a column becomes an `Unreadable`, so that it blocks no other.
    """

    def __init__(self, place: str, resolve: Callable[[Any], Any], budget: Budget) -> None:
        self._place = place
        self._resolve = resolve
        self._budget = budget

    def columns(self, value: Any, name: str = "") -> dict[str, Entry]:
        found = self._budget.contain(name, lambda: self._visit(value, name, 0))
        if not name and all(isinstance(entry, Mismatch) for entry in found.values()):
            for column, entry in found.items():
                assert isinstance(entry, Mismatch)
                raise SchemaError(f"{self._at(column)}: {entry.reason}")
        return found

    def _visit(self, value: Any, name: str, depth: int) -> dict[str, Entry]:
        self._budget.spend(1 + len(name) // 64, depth)
        value = self._resolve(value)
        if isinstance(value, np.ndarray) and value.dtype == object and not value.ndim:
            return self._visit(value[()], name, depth + 1)  # This is how NumPy wraps a dict.
        parts = children(value, self._resolve)
        if parts is None:
            return self._budget.contain(name, lambda: self._leaf_columns(name, value))
        found: dict[str, Entry] = {}
        for key, child in parts:
            describe = functools.partial(self._visit, child, join(name, key), depth + 1)
            merge(found, describe() if depth else self._budget.contain(join(name, key), describe))
        return found

    def _leaf_columns(self, name: str, leaf: Any) -> dict[str, Entry]:
        label = name or "data"
        if isinstance(leaf, np.ndarray) and leaf.ndim > 0:
            if leaf.dtype.kind in "OT":
                self._budget.spend(len(leaf))
                return self._row_columns(name, list(leaf))
            array = Array.in_memory(self._at(label), leaf)
            return item_columns(name if leaf.dtype.names else label, array, leaf.dtype)
        if isinstance(leaf, Masked):
            return self._masked_columns(label, leaf)
        if isinstance(leaf, InPlace):
            return {join(name, "/".join(f)) if f else label: c for f, c in leaf.fields.items()}
        if isinstance(leaf, list):
            return self._row_columns(name, leaf)
        return {label: self._leaf_column(self._at(label), leaf)}

    def _leaf_column(self, place: str, leaf: Any) -> Entry:
        if isinstance(leaf, StoredTensor) and leaf.shape:
            return leaf.column(place)
        if isinstance(leaf, BFloat16) and leaf.shape:
            return Column(
                fixed("bfloat16", leaf.shape[1:]), Array.in_memory(place, leaf.bits), 0, 2
            )
        if isinstance(leaf, Bytes):
            return lists_column(place, fixed("bytes", ()), leaf.values, leaf.offsets)
        if isinstance(leaf, Ragged):
            values, offsets = (loaded(self._resolve(a)) for a in (leaf.values, leaf.offsets))
            if isinstance(values, np.ndarray) and values.dtype.kind in "biufcmM":
                return lists_column(
                    place, ragged_spec(values.dtype, values.shape[1:]), values, offsets
                )
            return Unreadable("it is a Ragged of something else than a numeric array")
        if isinstance(leaf, Unreadable):
            return leaf
        if isinstance(leaf, StoredTensor):
            return SingleValue(NO_ROWS, False, leaf.as_one_row().column(place))
        if isinstance(leaf, (*SCALARS, np.ndarray)):
            return SingleValue(NO_ROWS, False, value_column(place, leaf))
        return (SingleValue if isinstance(leaf, BFloat16) else Unreadable)(NO_ROWS, missed=False)

    def _masked_columns(self, name: str, leaf: Masked) -> dict[str, Entry]:
        column, valid = (
            self._leaf_columns(name, each).get(name) for each in (leaf.values, leaf.valid)
        )
        if not isinstance(column, Readable) or not isinstance(valid, Readable):
            return {name: Unreadable("some of its values are missing. Fill them in")}
        return {name: replace(column, flag=Flag(valid)), f"{name}/valid": valid}

    def _row_columns(self, name: str, rows: list[Any]) -> dict[str, Entry]:
        if not rows:
            return {name: number_column(self._at(name), rows)} if name else {}
        return RowFields(self._place, self._resolve, self._budget).columns(name, rows)

    def _at(self, name: str) -> str:
        return f"{self._place}, column {name!r}"
