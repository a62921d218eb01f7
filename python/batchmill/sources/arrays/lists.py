"""Columns whose rows are lists: of values in memory, or of the rows of another column."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from batchmill.schema import Spec
from batchmill.sources.arrays.agreement import list_spec, ragged_spec
from batchmill.sources.arrays.entries import Array, Column, Readable, Runs, fixed, lookup


def lists_column(place: str, spec: Spec, steps: np.ndarray, offsets: np.ndarray) -> Column:
    """Row `i` is `steps[offsets[i] : offsets[i + 1]]`."""
    codes = Array.in_memory(place, np.arange(len(offsets) - 1, dtype=np.int64))
    return Column(spec, codes, 0, 8, 0, lookup(steps, np.r_[offsets[0], offsets], False))


def joined_column(place: str, rows: Sequence[np.ndarray]) -> Column:
    """A row for each array. They agree in dtype, and in shape after the first axis."""
    first = rows[0]
    if all(row.shape == first.shape for row in rows):
        spec: Spec = fixed(first.dtype, first.shape)
    else:
        spec = ragged_spec(first.dtype, first.shape[1:])
    rows = [np.atleast_1d(row) for row in rows]
    offsets = np.cumsum([0, *map(len, rows)])
    column = lists_column(place, spec, np.concatenate(rows), offsets)
    return dataclasses.replace(column, listed=True)


def grouped_column(steps: Readable, lengths: Sequence[int]) -> Runs:
    """Row `i` is a list of the next `lengths[i]` rows of `steps`."""
    return Runs(
        list_spec(steps.spec), steps, len(lengths), np.cumsum([0, *lengths], dtype=np.int64)
    )
