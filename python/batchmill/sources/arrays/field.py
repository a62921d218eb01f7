"""The column of one field of a list's rows: a number, text, an array or a tensor in each."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from batchmill.columns import bytes_column
from batchmill.schema import with_dtype
from batchmill.sources.arrays.entries import (
    Array,
    Column,
    Entry,
    Unreadable,
    fixed,
)
from batchmill.sources.arrays.exact import exact_array, exact_together
from batchmill.sources.arrays.leaves import SCALARS, BFloat16, Budget, Mismatch
from batchmill.sources.arrays.lists import grouped_column, joined_column, lists_column
from batchmill.sources.arrays.tensors import StoredTensor, listed_column

_TENSORS = (np.ndarray, BFloat16, StoredTensor)
# Lists of Python numbers have no dtype of their own, so arrays may differ in these.
_FROM_PYTHON = set("?lqLQd")


def field_column(place: str, rows: list[Any], budget: Budget) -> Entry:
    if all(isinstance(row, str | bytes) for row in rows):
        budget.spend(sum(map(len, rows)) // 256)
        text = bytes_column(
            [r.encode(errors="surrogatepass") if isinstance(r, str) else r for r in rows]
        )
        return lists_column(place, fixed("bytes", ()), text.values, text.offsets)
    if all(isinstance(row, numbers.Number | np.bool_ | np.datetime64) for row in rows):
        return number_column(place, rows)

    rows = [np.asarray(row) if isinstance(row, SCALARS) else row for row in rows]
    for number, row in enumerate(rows):
        if isinstance(row, Unreadable):
            return row
        if row is None:
            return Unreadable(f"row {number} has None for it. Save a value in every row")
        if not isinstance(row, _TENSORS):
            return Unreadable("its rows are not all tensors, all arrays or all text")
    return _tensor_column(place, rows, budget)


def number_column(place: str, rows: list[Any]) -> Entry:
    values = exact_array(rows)
    if isinstance(values, Unreadable):
        return values
    return Column(fixed(values.dtype, ()), Array.in_memory(place, values), 0, values.itemsize)


def _tensor_column(place: str, rows: list[Any], budget: Budget) -> Entry:
    if all(type(row) is np.ndarray and row.dtype.char in _FROM_PYTHON for row in rows):
        budget.spend(sum(row.nbytes for row in rows) // 256)
        together = exact_together(rows)
        if isinstance(together, Unreadable):
            return together
        rows = together
    rows = _with_empties_alike(rows)
    first = rows[0]
    if any(type(row) is not type(first) for row in rows):
        return Unreadable("its rows are not all tensors, all arrays or all text")
    if isinstance(first, np.ndarray) and any(row.dtype.kind not in "biufcmM" for row in rows):
        return Unreadable("its rows hold something else than numbers, or a mixture")
    kind = _kind(first, 2)
    for number, row in enumerate(rows):
        if _kind(row, 2) != kind:
            return Mismatch(
                f"row {number} is {row.dtype} {row.shape}, but row 0 is {first.dtype} "
                f"{first.shape}. A list is rows, which may differ only in the lengths of their "
                "first two axes; for columns, use a tuple or a dict"
            )

    if all(row.shape[1:] == first.shape[1:] for row in rows):
        return _column(place, rows, budget, split=False)
    if first.dtype == "bfloat16":
        return Mismatch("its bfloat16 rows differ in their second axis. Transpose or convert them")
    steps = _column(place, rows, budget, split=True)
    if isinstance(steps, Unreadable):
        return steps
    return grouped_column(steps, [row.shape[0] for row in rows])


def _column(place: str, rows: Sequence[Any], budget: Budget, split: bool) -> Column | Unreadable:
    """With `split`, it has a row for each index of each one's first axis."""
    if isinstance(rows[0], StoredTensor):
        return listed_column(place, rows, split)
    arrays = [row.bits if isinstance(row, BFloat16) else row for row in rows]
    budget.spend(sum(array.nbytes for array in arrays) // 256)
    if split:
        budget.spend(sum(map(len, arrays)))
        arrays = [step for array in arrays for step in array]
    column = joined_column(place, arrays)
    if isinstance(rows[0], BFloat16):
        return dataclasses.replace(column, spec=with_dtype(column.spec, "bfloat16"))
    return column


def _kind(row: Any, free_axes: int) -> tuple[Any, ...]:
    return type(row), row.dtype, len(row.shape), row.shape[free_axes:]


def _with_empties_alike(rows: list[Any]) -> list[Any]:
    """`[]` and `torch.tensor([])` stand for no steps of whatever the other rows hold."""
    model = next((row for row in rows if row.shape[:1] != (0,)), rows[0])
    if not model.shape:
        return rows
    shape = (0, *model.shape[1:])
    if isinstance(model, StoredTensor):
        empty: Any = dataclasses.replace(model, shape=shape)
    else:
        empty = BFloat16(model.bits[:0]) if isinstance(model, BFloat16) else model[:0]
    kind = _kind(model, 1)
    return [empty if row.shape[:1] == (0,) and _kind(row, 1) != kind else row for row in rows]
