"""Finds the columns in nested dicts, tuples and lists, whether in memory or from a pickle."""

import dataclasses
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from batchmill.columns import Bytes, Ragged, bytes_column
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.schema import Spec, with_dtype
from batchmill.sources.arrays.agreement import ragged_spec
from batchmill.sources.arrays.tables import (
    Array,
    Column,
    Entry,
    Unreadable,
    fixed,
    item_columns,
    join,
    lookup,
)
from batchmill.sources.arrays.tensors import StoredTensor, listed_column

MAX_DEPTH = 32
_SCALARS = (numbers.Number, np.generic, str, bytes)


@dataclasses.dataclass(slots=True)
class BFloat16:
    """A bfloat16 tensor in memory, as its bits."""

    bits: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.bits.shape

    dtype = "bfloat16"


class Walk:
    """One walk over a value. `resolve` turns each node into plain data, an array or a tensor.

    A dict gives columns by key and a tuple by position, joined with "/" where they nest. A list is
    rows. The walk gives up after `budget` steps.
    """

    def __init__(self, place: str, resolve: Callable[[Any], Any], budget: int) -> None:
        self._place = place
        self._resolve = resolve
        self._budget = budget

    def columns(self, value: Any, name: str = "") -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        for path, leaf in self._leaves(value, name, in_row=False).items():
            for column, entry in self._leaf_columns(path, leaf).items():
                self._put(found, column, entry)
        return found

    def _spend(self, steps: int, depth: int = 0) -> None:
        self._budget -= steps
        if self._budget < 0 or depth > MAX_DEPTH:
            raise UnsupportedError(
                f"{self._place}: it nests over {MAX_DEPTH} deep, or repeats its parts far beyond "
                "its size. Save a flat dict of tensors"
            )

    def _put(self, found: dict[str, Any], name: str, value: Any) -> None:
        if name in found:
            raise SchemaError(f"{self._place}: two columns have the name {name!r}")
        found[name] = value

    def _leaves(self, root: Any, root_name: str, in_row: bool) -> dict[str, Any]:
        found: dict[str, Any] = {}

        def visit(value: Any, name: str, depth: int) -> None:
            self._spend(1 + len(name) // 64, depth)
            value = self._resolve(value)
            if in_row and isinstance(value, list):
                array = self._numbers(value, depth)
                value = tuple(value) if array is None else array
            children: Iterable[tuple[Any, Any]]
            if isinstance(value, dict | Mapping):
                children = value.items()
            elif isinstance(value, tuple):
                children = zip(getattr(value, "_fields", range(len(value))), value, strict=True)
            else:
                return self._put(found, name, value)
            for key, child in children:
                visit(child, join(name, self._key(key)), depth + 1)

        visit(root, root_name, 0)
        return found

    def _key(self, key: Any) -> str:
        if type(key) is str:
            return key
        key = self._resolve(key)
        parts = key if isinstance(key, tuple) else (key,)
        if not all(part is None or isinstance(part, _SCALARS) for part in parts):
            raise UnsupportedError(f"{self._place}: a dict has a key that is no text or number")
        return str(key)

    def _numbers(self, items: list[Any], depth: int) -> np.ndarray | None:
        """A list of numbers, or of equal such lists, as an array."""
        self._spend(len(items), depth)
        if items and all(type(item) is list for item in items):
            items = [self._numbers(item, depth + 1) for item in items]
            if any(item is None or item.shape != items[0].shape for item in items):
                return None
        else:
            items = [self._resolve(item) for item in items]
            if not all(isinstance(item, numbers.Number | np.bool_) for item in items):
                return None
        return np.array(items) if items else np.zeros(0, bool)

    def _leaf_columns(self, name: str, leaf: Any) -> dict[str, Entry]:
        label = name or "data"
        if isinstance(leaf, np.ndarray) and leaf.ndim > 0:
            if leaf.dtype.kind in "OT":
                return self._row_columns(name, list(leaf))
            array = Array.in_memory(self._at(label), leaf)
            return item_columns(name if leaf.dtype.names else label, array, leaf.dtype)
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
            return _lists_column(place, fixed("bytes", ()), leaf.values, leaf.offsets)
        if isinstance(leaf, Ragged):
            values, offsets = self._resolve(leaf.values), self._resolve(leaf.offsets)
            if isinstance(values, np.ndarray) and values.dtype.kind in "biufcmM":
                return _lists_column(
                    place, ragged_spec(values.dtype, values.shape[1:]), values, offsets
                )
            return Unreadable("it is a Ragged of something else than a numeric array")
        if isinstance(leaf, Unreadable):
            return leaf
        return Unreadable("it is a single value, with no rows", missed=False)

    def _row_columns(self, name: str, rows: list[Any]) -> dict[str, Entry]:
        values: dict[str, list[Any]] = {}
        for number, row in enumerate(rows):
            leaves = self._leaves(row, name, in_row=True)
            if number == 0:
                values = {path: [] for path in leaves}
            if leaves.keys() != values.keys():
                differ = f"row {number} has the columns {list(leaves)}, and row 0 {list(values)}"
                if not name:
                    raise SchemaError(f"{self._place}: {differ}")
                return {name: Unreadable(differ)}
            for path, leaf in leaves.items():
                values[path].append(leaf)
        if name and not rows:
            return {name: _number_column(self._at(name), rows)}
        return {path or "data": self._listed(path or "data", v) for path, v in values.items()}

    def _listed(self, name: str, rows: list[Any]) -> Entry:
        """The column that has one of these values in each row."""
        place = self._at(name)
        if all(isinstance(row, str | bytes) for row in rows):
            self._spend(sum(map(len, rows)) // 256)
            text = bytes_column(
                [r.encode(errors="surrogatepass") if isinstance(r, str) else r for r in rows]
            )
            return _lists_column(place, fixed("bytes", ()), text.values, text.offsets)
        if all(isinstance(row, numbers.Number | np.bool_ | np.datetime64) for row in rows):
            return _number_column(place, rows)

        rows = [np.asarray(row) if isinstance(row, _SCALARS) else row for row in rows]
        for row in rows:
            if isinstance(row, Unreadable):
                return row
            if not isinstance(row, np.ndarray | BFloat16 | StoredTensor) or type(row) is not type(
                rows[0]
            ):
                return Unreadable("its rows are not all tensors, all arrays or all text")
        if isinstance(rows[0], np.ndarray):
            if any(row.dtype.kind not in "biufcmM" for row in rows):
                return Unreadable("its rows hold something else than numbers, or a mixture")
            # Lists of Python numbers have no dtype of their own, so arrays may differ in theirs.
            if {row.dtype.char for row in rows} <= set("?lqd"):
                dtype = np.result_type(*{row.dtype for row in rows})
                rows = [row.astype(dtype, copy=False) for row in rows]
        _check_rows(place, rows)
        if isinstance(rows[0], StoredTensor):
            return listed_column(place, rows)
        if isinstance(rows[0], BFloat16):
            column = self._joined(place, [row.bits for row in rows])
            return dataclasses.replace(column, spec=with_dtype(column.spec, "bfloat16"))
        return self._joined(place, rows)

    def _joined(self, place: str, rows: list[np.ndarray]) -> Column:
        self._spend(sum(row.nbytes for row in rows) // 256)
        first = rows[0]
        if all(row.shape == first.shape for row in rows):
            spec: Spec = fixed(first.dtype, first.shape)
        else:
            spec = ragged_spec(first.dtype, first.shape[1:])
        rows = [np.atleast_1d(row) for row in rows]
        offsets = np.cumsum([0, *map(len, rows)])
        return dataclasses.replace(
            _lists_column(place, spec, np.concatenate(rows), offsets), listed=True
        )

    def _at(self, name: str) -> str:
        return f"{self._place}, column {name!r}"


def _number_column(place: str, rows: list[Any]) -> Entry:
    values = np.array(rows)
    if values.dtype.kind == "O" or (values.dtype.kind == "f" and set(map(type, rows)) == {int}):
        return Unreadable("no NumPy type holds all its numbers")
    return Column(fixed(values.dtype, ()), Array.in_memory(place, values), 0, values.itemsize)


def _check_rows(place: str, rows: Sequence[Any]) -> None:
    dtype, shape = rows[0].dtype, rows[0].shape
    for number, row in enumerate(rows):
        if row.dtype != dtype or row.shape[1:] != shape[1:] or len(row.shape) != len(shape):
            raise SchemaError(
                f"{place}: row {number} is {row.dtype} {row.shape}, but row 0 is {dtype} {shape}. "
                "A list is rows, which may differ only in the length of their first axis; for "
                "columns, use a tuple or a dict"
            )


def _lists_column(place: str, spec: Spec, steps: np.ndarray, offsets: np.ndarray) -> Column:
    """Row `i` is `steps[offsets[i] : offsets[i + 1]]`."""
    codes = Array.in_memory(place, np.arange(len(offsets) - 1, dtype=np.int64))
    return Column(spec, codes, 0, 8, 0, lookup(steps, np.r_[offsets[0], offsets], False))
