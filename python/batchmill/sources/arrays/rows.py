"""Finds the columns in a list of rows, by taking all rows apart field by field."""

import functools
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from batchmill.schema import is_bfloat16
from batchmill.sources.arrays.entries import Aside, Entry, Readable, Unreadable, aside, join
from batchmill.sources.arrays.exact import exact_array, exact_together
from batchmill.sources.arrays.field import field_column
from batchmill.sources.arrays.leaves import (
    Budget,
    Mismatch,
    children,
    loaded,
    merge,
)
from batchmill.sources.arrays.lists import grouped_column

_CONTAINERS = (dict, tuple, list, Mapping)


class RowFields:
    """One list's fields. A list within a row is an array if it can be, and otherwise like a tuple.

    Lists and tuples whose length differs from row to row make ragged columns.
    """

    def __init__(self, place: str, resolve: Callable[[Any], Any], budget: Budget) -> None:
        self._place = place
        self._resolve = resolve
        self._budget = budget

    def columns(self, name: str, rows: list[Any], depth: int = 0) -> dict[str, Entry]:
        self._budget.spend(len(rows) + len(name) // 64, depth)
        rows = [self._resolve(row) for row in rows]
        if any(map(_is_wrapped, rows)):
            return self._unwrapped_columns(name, rows, depth)
        values = [self._value(row, depth) for row in rows]
        if not any(issubclass(kind, _CONTAINERS) for kind in set(map(type, values))):
            return self._field(name, values)

        contain = [isinstance(value, _CONTAINERS) for value in values]
        are_lists = all(isinstance(row, list | tuple) for row in rows)
        if are_lists and (not all(contain) or len(set(map(len, rows))) > 1):
            found = self._grouped(name, rows, depth)
            if not all(contain) or any(isinstance(c, Readable) for c in found.values()):
                return found
        if not all(contain):
            holds, lacks = contain.index(True), contain.index(False)
            return {name or "data": Mismatch(f"row {holds} has fields in it, unlike row {lacks}")}

        found = self._fields(name, values, depth)
        if all(type(row) is list and isinstance(row[0], str | bytes | list) for row in rows):
            # In another file these lists may differ in length, and then have only this name.
            whole = self._budget.contain(name, lambda: self._whole(name, rows, depth))
            found = {key: aside(entry) for key, entry in whole.items()} | found
        return found

    def _unwrapped_columns(self, name: str, rows: list[Any], depth: int) -> dict[str, Entry]:
        self._budget.spend(sum(row.size for row in rows if type(row) is np.ndarray) // 256)
        plain: list[Any] = [
            (row.tolist() if row.size else []) if _is_wrapped(row) else row for row in rows
        ]
        if all(type(row) is np.ndarray and row.dtype.kind in "SUT" and row.ndim for row in rows):
            return self._grouped(name, plain, depth)
        return self.columns(name, plain, depth + 1)

    def _fields(self, name: str, rows: list[Any], depth: int) -> dict[str, Entry]:
        fields: dict[str, list[Any]] = {}
        # The first that has the key if row 0 lacks it, or vice versa.
        odd_rows: dict[str, int] = {}
        for number, row in enumerate(rows):
            parts = self._parts(row)
            self._budget.spend(len(parts) // 4)
            for key, value in parts.items():
                values = fields.setdefault(key, [])
                if len(values) != number:
                    odd_rows.setdefault(key, len(values) or number)
                values.append(value)
        found: dict[str, Entry] = {}
        for key, values in fields.items():
            path = join(name, key)
            if len(values) == len(rows):
                describe = functools.partial(self.columns, path, values, depth + 1)
                merge(found, describe() if depth else self._budget.contain(path, describe))
            elif not all(isinstance(value, dict | tuple) and not value for value in values):
                merge(found, {path: self._difference(rows, odd_rows.get(key, len(values)))})
        return found

    def _parts(self, row: Any) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        for key, value in children(row, self._resolve) or ():
            parts[key] = Unreadable("two fields have this name") if key in parts else value
        return parts

    def _difference(self, rows: list[Any], number: int) -> Mismatch:
        odd, first = list(self._parts(rows[number])), list(self._parts(rows[0]))
        self._budget.spend(len(odd) + len(first))
        return Mismatch(f"row {number} has the columns {odd}, and row 0 {first}")

    def _field(self, name: str, values: list[Any]) -> dict[str, Entry]:
        label = name or "data"
        return {label: field_column(f"{self._place}, column {label!r}", values, self._budget)}

    def _grouped(self, name: str, rows: list[Any], depth: int) -> dict[str, Entry]:
        """The columns of the lists' items, with the items of each row as one list."""
        self._budget.spend(sum(map(len, rows)))
        steps = self.columns(name, [item for row in rows for item in row], depth + 1)
        return _group(steps, rows)

    def _whole(self, name: str, rows: list[Any], depth: int) -> dict[str, Entry]:
        self._budget.spend(sum(map(len, rows)))
        items = [self._value(item, depth + 1) for row in rows for item in row]
        found = _group(self._field(name, items), rows)
        return {name: column for name, column in found.items() if isinstance(column, Readable)}

    def _value(self, row: Any, depth: int) -> Any:
        if not isinstance(row, list):
            return loaded(row)
        array = self._numbers(row, depth)
        return tuple(row) if array is None else array

    def _numbers(self, items: list[Any], depth: int) -> np.ndarray | Unreadable | None:
        """A list of numbers, or of equal such lists, as an array."""
        self._budget.spend(len(items), depth)
        if not items:
            return np.zeros(0, bool)
        if not all(type(item) is list for item in items):
            items = [self._resolve(item) for item in items]
            are_numbers = all(isinstance(item, numbers.Number | np.bool_) for item in items)
            return exact_array(items) if are_numbers else None
        arrays = []
        for item in items:
            array = self._numbers(item, depth + 1)
            if not isinstance(array, np.ndarray):
                return array if len(set(map(len, items))) == 1 else None
            arrays.append(array)
        if any(array.shape != arrays[0].shape for array in arrays):
            return None
        together = exact_together(arrays)
        return together if isinstance(together, Unreadable) else np.array(together)


def _group(steps: dict[str, Entry], rows: list[Any]) -> dict[str, Entry]:
    found = dict(steps)
    for name, column in found.items():
        if isinstance(column, Aside):
            found[name] = Mismatch("its lists differ")
        elif isinstance(column, Unreadable):
            continue
        elif is_bfloat16(column.spec.dtype):
            found[name] = Mismatch("its rows are lists of bfloat16 tensors. Convert or join them")
        else:
            found[name] = grouped_column(column, list(map(len, rows)))
    return found


def _is_wrapped(row: Any) -> bool:
    """Whether it is an array that is as good as a list."""
    kind = row.dtype.kind if type(row) is np.ndarray else None
    return kind == "O" or (kind in ("S", "U", "T") and row.ndim > 0)
