"""Tensors that lie in a file, as columns: one tensor for all rows, or one for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from batchmill.sources.arrays.agreement import ragged_spec
from batchmill.sources.arrays.entries import Array, Column, Shape, Unreadable, fixed
from batchmill.storage.stored_bytes import StoredBytes

_MAX_RANK = 64
_MAX_VALUES = 2**40


@dataclass(slots=True)
class StoredTensor:
    """A view of a storage. `origin` and `strides` are in bytes."""

    stored: StoredBytes
    dtype: str
    item_size: int
    swap: int
    origin: int
    shape: Shape
    strides: Shape

    @classmethod
    def checked(
        cls,
        stored: StoredBytes,
        dtype: str,
        item_size: int,
        big_endian: bool,
        start: int,
        shape: tuple[Any, ...],
        steps: tuple[Any, ...],
    ) -> Self | Unreadable:
        """From torch's numbers, which count items. ValueError unless the view is in its storage."""
        if len(shape) != len(steps):
            raise ValueError("a tensor's shape does not match its strides")
        last, values = start, 1
        for size, step in zip(shape, steps, strict=True):
            if type(size) is not int or type(step) is not int or size < 0 or not 0 <= step < 2**56:
                raise ValueError("a tensor's shape or strides are damaged")
            last += (size - 1) * step
            values = min(values * (size or 1), _MAX_VALUES + 1)
        if 0 in shape:
            start = 0
        elif start < 0 or (last + 1) * item_size > stored.size:
            raise ValueError(
                f"a tensor of shape {shape} runs past the {stored.size} bytes of its storage at "
                f"byte offset {stored.offset}"
            )
        if values > _MAX_VALUES or len(shape) > _MAX_RANK:
            return Unreadable(f"it has over 2**40 values or {_MAX_RANK} axes. Save less of it")
        swap = item_size // (2 if dtype.startswith("complex") else 1) if big_endian else 0
        strides = tuple([step * item_size for step in steps])
        return cls(stored, dtype, item_size, swap, start * item_size, shape, strides)

    def row(self, index: int) -> Self:
        origin = self.origin + index * self.strides[0]
        layout = (origin, self.shape[1:], self.strides[1:])
        return type(self)(self.stored, self.dtype, self.item_size, self.swap, *layout)

    def as_one_row(self) -> Self:
        return replace(self, shape=(1, *self.shape), strides=(0, *self.strides))

    def column(self, place: str) -> Column:
        """Its first axis as the rows."""
        layout = (self.item_size, self.shape, self.strides, self.origin)
        array = Array.strided(place, self.stored, *layout)
        return Column(fixed(self.dtype, self.shape[1:]), array, 0, self.item_size, self.swap)


def listed_column(place: str, rows: Sequence[StoredTensor], split: bool) -> Column | Unreadable:
    """A row for each tensor, or with `split` for each index of its first axis.

    Those rows agree in dtype, and in shape after their first axis.
    """
    first = rows[0]
    if any(row.stored.filters for row in rows):
        return Unreadable("its tensors were compressed afterwards. Save them with torch.save alone")
    table = np.array([(r.stored.offset + r.origin, *r.shape, *r.strides) for r in rows], np.int64)
    rank = len(first.shape)
    if split:
        if sum(row.shape[0] for row in rows) > first.stored.file.size:
            return Unreadable("its tensors differ in their second axis, and repeat their data")
        table, rank = _split(table, rank), rank - 1
    items = table.view(f"V{table.strides[0]}")[:, 0]
    size = min(2**62, first.item_size * sum(math.prod(row.shape) for row in rows))
    decoder = "strided_reference", (first.stored.file, rank, first.swap, size)
    if all(row.shape == first.shape for row in rows):
        spec: Any = fixed(first.dtype, first.shape)
    else:
        spec = ragged_spec(first.dtype, first.shape[1 + split :])
    members = list({row.stored.offset: row.stored for row in rows if row.stored.crc32}.values())
    array = Array.in_memory(place, items)
    return Column(spec, array, 0, items.itemsize, 0, decoder, listed=True, members=members)


def _split(table: np.ndarray, rank: int) -> np.ndarray:
    """From an offset, a shape and strides for each tensor, the same for each of its rows."""
    counts = table[:, 1]
    steps = np.repeat(table, counts, axis=0)
    indices = np.arange(len(steps)) - np.repeat(counts.cumsum() - counts, counts)
    steps[:, 0] += indices * steps[:, 1 + rank]
    return np.ascontiguousarray(np.delete(steps, [1, 1 + rank], axis=1))
