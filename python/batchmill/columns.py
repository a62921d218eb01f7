"""The columns of a batch that are not plain arrays."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, SupportsIndex

import numpy as np

Batch = dict[str, Any]


class _Lists:
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    __slots__ = ("offsets", "values")

    def __init__(self, values: Any, offsets: Any) -> None:
        self.values = values
        self.offsets = offsets

    @property
    def lengths(self) -> Any:
        """The length of each row."""
        return self.offsets[1:] - self.offsets[:-1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __reduce__(self) -> tuple[type[Self], tuple[Any, Any]]:
        return type(self), (self.values, self.offsets)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(values={self.values!r}, offsets={self.offsets!r})"

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            if step != 1:
                raise ValueError(f"{type(self).__name__} can only be sliced with a step of 1")
            offsets = self.offsets[start : max(start, stop) + 1]
            return type(self)(self.values[int(offsets[0]) : int(offsets[-1])], offsets - offsets[0])
        row = operator.index(index)
        if not -len(self) <= row < len(self):
            raise IndexError(f"row {row} is outside a column of {len(self)} rows")
        row %= len(self)
        return self._row(int(self.offsets[row]), int(self.offsets[row + 1]))

    def __iter__(self) -> Iterator[Any]:
        return (self._row(start, stop) for start, stop in pairwise(self.offsets.tolist()))

    def _row(self, start: int, stop: int) -> Any:
        return self.values[start:stop]


class Bytes(_Lists):
    """One byte string a row: `values` (uint8) cut at `offsets` (int64, rows + 1).

    Both are NumPy arrays, under the torch loader too.

    >>> names = bm.Bytes(np.frombuffer(b"abc", np.uint8), np.array([0, 1, 3]))
    >>> names[1], names.decode()
    (b'bc', ['a', 'bc'])
    """

    __slots__ = ()
    __module__ = "batchmill"

    def _row(self, start: int, stop: int) -> bytes:
        return bytes(self.values[start:stop].data)

    def tolist(self) -> list[bytes]:
        """The rows as `bytes`."""
        return list(self)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> list[str]:
        """The rows as text."""
        return [row.decode(encoding, errors) for row in self]


@dataclass(init=False, repr=False, eq=False)  # So that trainers find its tensors, to cast them.
class Ragged(_Lists):
    """One list a row: `values` cut at `offsets` (int64, rows + 1).

    `values` is an array, a tensor, `Bytes` or another `Ragged`.

    >>> ids = bm.Ragged(np.array([7, 8, 9]), np.array([0, 1, 3]))
    >>> ids.tolist(), ids.to_padded().tolist()
    ([[7], [8, 9]], [[7, 0], [8, 9]])
    """

    __slots__ = ()
    __module__ = "batchmill"

    values: Any
    offsets: Any

    def tolist(self) -> list[Any]:
        """The rows as nested Python lists."""
        values = self.values.tolist()
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def to_padded(self, fill: Any = 0) -> Any:
        """A dense array or tensor `[rows, longest, ...]`, with `fill` after each row's end."""
        if isinstance(self.values, Bytes):
            raise TypeError("byte strings cannot be padded into an array; use tolist()")
        values = self.values.to_padded(fill) if isinstance(self.values, Ragged) else self.values
        lengths = self.lengths
        longest = int(lengths.max()) if len(self) else 0
        shape = (len(self), longest, *values.shape[1:])
        if isinstance(values, np.ndarray):
            dense, places = np.full(shape, fill, values.dtype), np.arange(longest)
        else:
            dense, places = values.new_full(shape, fill), lengths.new_ones(longest).cumsum(0) - 1
        dense[places < lengths[:, None]] = values[int(self.offsets[0]) : int(self.offsets[-1])]
        return dense

    def to(self, *args: Any, **kwargs: Any) -> Ragged:
        """As `Tensor.to`. Offsets follow the values' device and stay int64; `Bytes` stay put."""
        if self._innermost_is_bytes():
            return self
        values = _as_torch(self.values).to(*args, **kwargs)
        device = (values.offsets if isinstance(values, Ragged) else values).device
        non_blocking = kwargs.get("non_blocking", False)
        return Ragged(values, _as_torch(self.offsets).to(device, non_blocking=non_blocking))

    def pin_memory(self) -> Ragged:
        """As `Tensor.pin_memory`."""
        if self._innermost_is_bytes():
            return self
        return Ragged(_as_torch(self.values).pin_memory(), _as_torch(self.offsets).pin_memory())

    def _innermost_is_bytes(self) -> bool:
        if isinstance(self.values, Ragged):
            return self.values._innermost_is_bytes()
        return isinstance(self.values, Bytes)


def _as_torch(values: Any) -> Any:
    import torch

    return torch.from_numpy(values) if isinstance(values, np.ndarray) else values


def lists_of(rows: Any, join: Callable[[Any], Any]) -> tuple[Any, np.ndarray]:
    """The `values` and `offsets` of a column with these rows."""
    offsets = np.zeros(len(rows) + 1, np.int64)
    np.cumsum([len(row) for row in rows], out=offsets[1:])
    return join(rows), offsets


def bytes_column(rows: Any) -> Bytes:
    """A column of these `bytes`, or of these `str` as UTF-8."""
    encoded = [row.encode() if isinstance(row, str) else row for row in rows]
    return Bytes(*lists_of(encoded, lambda parts: np.frombuffer(bytearray().join(parts), np.uint8)))


def cumulative_lengths(segments: Any) -> Any:
    """flash-attention's `cu_seqlens` for a packed batch whose rows are laid end to end.

    It takes the array or tensor `segments`, and gives int32 of that kind, on that device.
    A row's padding is a sequence of its own.

    >>> bm.cumulative_lengths(np.array([[1, 1, 2, 0], [1, 1, 1, 1]]))
    array([0, 2, 3, 4, 8], dtype=int32)
    """
    is_array = isinstance(segments, np.ndarray)
    library: Any = np if is_array else sys.modules["torch"]
    ends = segments != library.roll(segments, -1, -1)
    ends[..., -1] = True
    after = library.argwhere(ends.reshape(-1))[:, 0] + 1
    return library.asarray(library.concatenate([after[:1] * 0, after]), dtype=library.int32)
