"""Columns whose rows are lists: of values in memory, or of the rows of another column."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from batchmill import _core, schema
from batchmill.columns import Ragged
from batchmill.schema import Fixed, Spec
from batchmill.sources.arrays import native
from batchmill.sources.arrays.agreement import ragged_spec
from batchmill.sources.arrays.tables import Array, Column, Part, SlowColumn, fixed, lookup
from batchmill.sources.handover import array_handover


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


def grouped_column(steps: Column | SlowColumn, lengths: Sequence[int]) -> SlowColumn:
    """Row `i` is a list of the next `lengths[i]` rows of `steps`."""
    step = steps.spec
    spec = ragged_spec(step.dtype, step.shape) if isinstance(step, Fixed) else schema.Sequence(step)
    read = Groups(steps, np.cumsum([0, *lengths]))
    return SlowColumn(spec, len(lengths), read, "is put together in Python, since its lists nest")


@dataclasses.dataclass
class Groups:
    """Reads the rows of a `grouped_column`."""

    steps: Column | SlowColumn
    offsets: np.ndarray

    def __call__(self, rows: np.ndarray) -> Ragged:
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        offsets = np.r_[0, lengths.cumsum()]
        wanted = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        if isinstance(self.steps, SlowColumn):
            return Ragged(self.steps.read(wanted), offsets)
        handover = array_handover({"": self.steps.spec})
        return Ragged(_core.read(self._native, wanted, handover)[""], offsets)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.steps, self.offsets)

    def contents(self) -> list[Any]:
        """What decides its values, if they lie in memory."""
        if isinstance(self.steps, SlowColumn):
            assert isinstance(self.steps.read, Groups)
            return [self.offsets, *self.steps.read.contents()]
        _, arguments = self.steps.decoder or ("", ())
        return [self.offsets, self.steps.array.items, *arguments]

    @functools.cached_property
    def _native(self) -> _core.Source:
        return native.build({"": self.steps.spec}, [Part(None, self.steps.rows, {"": self.steps})])
