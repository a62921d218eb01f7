"""From what the user indexes with to row numbers."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from batchmill import _core
from batchmill.base.arguments import as_seed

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


def split_rows(rows: int, fractions: Iterable[float], seed: int) -> list[Int64s]:
    shares = [float(fraction) for fraction in fractions]
    if not all(share >= 0 for share in shares) or not math.isclose(sum(shares), 1, abs_tol=1e-6):
        raise ValueError(f"fractions must not be negative and must add up to 1, not {shares}")
    # The core's permutation, unlike NumPy's, is the same in every release.
    shuffled = _core.permutation(rows, as_seed(seed))
    ends = np.round(np.cumsum(shares[:-1]) * rows).astype(np.int64)
    parts = np.split(shuffled, ends)
    for part in parts:
        part.sort()
    return parts
