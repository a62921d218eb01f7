"""One dtype for many numbers. NumPy's own choice is float64 where that rounds integers."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from batchmill.sources.arrays.entries import Unreadable

INEXACT = Unreadable("no NumPy type holds all its numbers exactly. Save them as text, or apart")
_FLOATS_SKIP_FROM = 2**53


def exact_array(items: Sequence[Any]) -> np.ndarray | Unreadable:
    """These numbers as an array."""
    values = np.array(items)
    if values.dtype.kind == "O":
        return INEXACT
    if (
        values.dtype.kind not in "fc"
        or not (np.abs(values.real) >= np.float64(_FLOATS_SKIP_FROM)).any()
    ):
        return values
    integers = {i: int(item) for i, item in enumerate(items) if _is_integer(item)}
    if len(integers) == len(items):
        return _integers(list(integers.values()))
    return values if all(int(values[i].real) == n for i, n in integers.items()) else INEXACT


def exact_together(arrays: Sequence[np.ndarray]) -> list[np.ndarray] | Unreadable:
    """These arrays of numbers in one dtype."""
    dtypes = {array.dtype for array in arrays}
    if len(dtypes) == 1 and arrays[0].dtype.isnative:
        return list(arrays)
    dtype = np.result_type(*dtypes)
    if dtype.kind in "fc":
        filled = [array for array in arrays if array.size]
        integers = [array for array in filled if array.dtype.kind in "biu"]
        ends = [int(end) for array in integers for end in (array.min(), array.max())]
        if max(map(abs, ends), default=0) > _FLOATS_SKIP_FROM:
            if len(integers) == len(filled):
                if isinstance(held := _integers(ends), Unreadable):
                    return held
                dtype = held.dtype
            elif any(a.astype(dtype).real.tolist() != a.tolist() for a in integers):
                return INEXACT  # Python compares an int with a float exactly.
    return [array.astype(dtype, copy=False) for array in arrays]


def _is_integer(item: Any) -> bool:
    return isinstance(item, numbers.Integral | np.bool_)


def _integers(values: list[int]) -> np.ndarray | Unreadable:
    if max(values) < 2**63:
        return np.array(values, np.int64)
    return np.array(values, np.uint64) if min(values) >= 0 else INEXACT
