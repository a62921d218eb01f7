"""Tells whether two readers delivered the same rows, in whatever order and batches."""

import functools
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Lists(NamedTuple):
    """A peer's variable-length column, in the shape of `bm.Ragged`."""

    values: Any
    offsets: Any


@dataclass(frozen=True)
class Rows:
    """The sorted hashes of the rows that a reader delivered, and whether that was an epoch."""

    hashes: np.ndarray
    whole: bool

    def summary(self) -> dict[str, Any]:
        checksum = f"{int(self.hashes.sum()):016x}"
        return {"count": len(self.hashes), "whole_epoch": self.whole, "checksum": checksum}


def same_rows(a: Rows, b: Rows) -> bool:
    """Whether two epochs are equal, or a part of one has no row more often than the whole."""
    if a.whole and b.whole:
        return np.array_equal(a.hashes, b.hashes)
    whole, part = (a, b) if a.whole else (b, a)
    values, counts = np.unique(part.hashes, return_counts=True)
    held = np.searchsorted(whole.hashes, values, "right") - np.searchsorted(whole.hashes, values)
    return len(values) > 0 and bool((counts <= held).all())


@functools.cache
def _weights(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1 << 64, size=count, dtype=np.uint64) | np.uint64(1)


def _mix(hashes: np.ndarray, salt: str) -> np.ndarray:
    hashes = (hashes + np.uint64(zlib.crc32(salt.encode()))) * _weights(1)
    return (hashes ^ (hashes >> np.uint64(32))) * _weights(1)


def _hash_strings(strings: Iterable[Any]) -> np.ndarray:
    return np.array(
        [zlib.crc32(s.encode() if isinstance(s, str) else s) for s in strings], np.uint64
    )


def _hash_lists(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    values, offsets = values.reshape(-1), offsets * np.prod(values.shape[1:], dtype=int)
    if values.dtype == np.uint8:
        return _hash_strings(np.split(values[: offsets[-1]], offsets[1:-1]))
    lengths = np.diff(offsets)
    position = np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)
    words = values.view(f"u{values.itemsize}").astype(np.uint64) + np.uint64(1)
    weighted = words * _weights(1 << int(lengths.max()).bit_length())[position]
    sums = np.concatenate([np.zeros(1, np.uint64), weighted.cumsum()])
    return _mix(np.diff(sums[offsets]), values.dtype.name)


def _hash_column(column: Any) -> np.ndarray:
    if hasattr(column, "offsets"):
        return _hash_lists(np.asarray(column.values), np.asarray(column.offsets))
    array = np.ascontiguousarray(column)
    if array.dtype == object:
        return _hash_strings(array)
    row_bytes = array.reshape(len(array), -1).view(np.uint8)
    words = row_bytes.view(f"u{np.gcd(row_bytes.shape[1], 8)}").astype(np.uint64, copy=False)
    return _mix(words @ _weights(words.shape[1]), f"{array.dtype.name}{array.shape[1:]}")


def hash_rows(batch: Mapping[str, Any] | tuple[Any, Mapping[str, Any]]) -> np.ndarray:
    """A number for each row, of its columns' names, types, shapes and values, and its pool."""
    key, columns = batch if isinstance(batch, tuple) else ("", batch)
    hashes = [_mix(_hash_column(column), f"{key}/{name}") for name, column in columns.items()]
    return np.sum(hashes, axis=0)  # type: ignore[no-any-return]


def count_rows(batch: Mapping[str, Any] | tuple[Any, Mapping[str, Any]]) -> int:
    column = next(iter((batch[1] if isinstance(batch, tuple) else batch).values()))
    return len(column.offsets) - 1 if isinstance(column, Lists) else len(column)
