"""From what the user indexes with to row numbers."""

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Int64s: TypeAlias = NDArray[np.int64]


def row_numbers(indices: Any, rows: int) -> Int64s:
    """A new array of the rows that a slice, a mask or integers name. Negatives count back."""
    if isinstance(indices, slice):
        return np.arange(*indices.indices(rows), dtype=np.int64)
    given = np.asarray(indices)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "biu"):
        raise TypeError(
            "indices must be a slice, or one axis of integers or booleans, "
            f"not {given.dtype} of shape {given.shape}"
        )
    if given.dtype == bool:
        if len(given) != rows:
            raise ValueError(f"the mask has {len(given)} entries, but the source has {rows} rows")
        return np.flatnonzero(given)
    numbers = given.astype(np.int64)
    if given.size:
        lowest, highest = int(given.min()), int(given.max())
        if lowest < -rows or highest >= rows:
            outside = lowest if lowest < -rows else highest
            raise IndexError(f"row {outside} is outside a source of {rows} rows")
        if lowest < 0:
            numbers[numbers < 0] += rows
    return numbers


def even_step(indices: Any, rows: Int64s) -> int:
    """How far apart the neighbours are among the `rows` that `indices` name."""
    if isinstance(indices, slice):
        return operator.index(indices.step or 1)
    steps = np.diff(rows)
    is_even = len(steps) > 1 and steps[0] != 0 and (steps == steps[0]).all()
    return int(steps[0]) if is_even else 1
