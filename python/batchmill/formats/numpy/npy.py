"""NumPy's .npy files."""

import ast
import functools
import math
import re
from typing import Any, NamedTuple

import numpy as np

from batchmill import _pickles
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.numpy import pickled_values
from batchmill.sources.arrays.entries import (
    Array,
    Column,
    Entry,
    Shape,
    SingleValue,
    c_strides,
    fixed,
    item_column,
    item_columns,
)
from batchmill.sources.arrays.leaves import NO_ROWS
from batchmill.sources.arrays.tree import Walk
from batchmill.storage.files import OpenFile
from batchmill.storage.stored_bytes import StoredBytes

MAGIC = b"\x93NUMPY"
_MAX_HEADER = 1 << 17
_SAVE_PLAIN = "Save numbers and text in arrays, lists or dicts rather than such a pickle"


class Header(NamedTuple):
    dtype: np.dtype[Any]
    is_bfloat16: bool  # Then `dtype` is that of its bits.
    shape: Shape
    strides: Shape


def npy_columns(opened: OpenFile) -> dict[str, Entry]:
    stored, place = opened.whole(), opened.path
    header, origin = read_header(opened, stored, place)
    if header.dtype.hasobject:
        return object_columns(opened, stored, origin, "", place)
    return array_columns(opened, stored, header, origin, "", place)


def read_header(opened: OpenFile, stored: StoredBytes, place: str) -> tuple[Header, int]:
    """The header, and where the data begins."""
    start = opened.read(stored, 0, 12, place)
    if not start.startswith(MAGIC) or len(start) < 12:
        raise CorruptDataError(f"{place}: it does not begin as .npy data does")
    if start[6] not in (1, 2, 3):
        raise UnsupportedError(
            f"{place}: byte 6 gives the unknown .npy version {start[6]}. Save it as version 3"
        )
    header_at = 10 if start[6] == 1 else 12
    length = int.from_bytes(start[8:header_at], "little")
    origin = header_at + length
    if origin > stored.size:
        raise CorruptDataError(f"{place}: it is cut short inside its header, at byte {stored.size}")
    if length > _MAX_HEADER:
        raise UnsupportedError(f"{place}: its header is over {_MAX_HEADER} bytes; use fewer fields")
    try:
        header = opened.read(stored, header_at, length, place)
        return _parse(header.decode("utf-8" if start[6] == 3 else "latin-1")), origin
    except _UnknownTypeError as error:
        raise UnsupportedError(
            f"{place}: it holds {error}, a type that NumPy lacks here. Convert it before saving"
        ) from None
    except (
        ValueError,
        TypeError,
        LookupError,
        SyntaxError,
        RecursionError,
        OverflowError,
        MemoryError,
        Warning,
    ) as error:
        raise CorruptDataError(f"{place}: its header at byte {header_at} is damaged") from error


def array_columns(
    opened: OpenFile, stored: StoredBytes, header: Header, origin: int, name: str, place: str
) -> dict[str, Entry]:
    """Without a name, fields go by their own."""
    dtype, is_bfloat16, shape, strides = header
    if not shape:
        value = None
        if origin + dtype.itemsize <= stored.size and not is_bfloat16:
            value = item_column(
                Array.strided(place, stored, dtype.itemsize, (1,), (0,), origin), dtype
            )
        return {
            name or "data": SingleValue(
                NO_ROWS, False, value if isinstance(value, Column) else None
            )
        }
    end = origin + dtype.itemsize * math.prod(shape)
    if end > stored.size:
        raise CorruptDataError(
            f"{place}: it is cut short at byte {stored.size}; shape {shape} takes {end} bytes"
        )
    _check_end(opened, stored, end, place)
    if end < stored.size and name:
        raise CorruptDataError(
            f"{place}: it has {stored.size} bytes, but shape {shape} takes {end}"
        )
    array = Array.strided(place, stored, dtype.itemsize, shape, strides, origin)
    if is_bfloat16:
        return {name or "data": Column(fixed("bfloat16", shape[1:]), array, 0, 2)}
    return item_columns(name or ("" if dtype.names else "data"), array, dtype)


def object_columns(
    opened: OpenFile, stored: StoredBytes, origin: int, name: str, place: str
) -> dict[str, Entry]:
    """Those of an array of Python objects, which is stored as a pickle."""
    data = pickled_values.read_checked(opened, stored, place)
    resolve = functools.partial(pickled_values.plain_value, advice=_SAVE_PLAIN)
    try:
        parsed = _pickles.parse(data, origin)
        _check_end(opened, stored, parsed.end, place)
        walk = Walk(place, resolve, pickled_values.budget_for(len(data)))
        return walk.columns(parsed.value, name)
    except (ValueError, OverflowError) as error:
        raise pickled_values.refusal(place, error) from None


def _check_end(opened: OpenFile, stored: StoredBytes, end: int, place: str) -> None:
    if end < stored.size and opened.read(stored, end, len(MAGIC), place) == MAGIC:
        raise UnsupportedError(
            f"{place}: a second array follows at byte {end}. Save each one to a file of its own"
        )


class _UnknownTypeError(Exception):
    """A sound header names a dtype of another package, platform or version."""


@functools.lru_cache(256)
def _parse(text: str) -> Header:
    header = ast.literal_eval(re.sub(r"(?<=\d)L(?=[,)])", "", text))  # Python 2 wrote (3L,).
    descr = header["descr"]
    is_bfloat16 = descr in ("bfloat16", "<bfloat16")
    try:
        dtype = np.dtype("<i2") if is_bfloat16 else np.lib.format.descr_to_dtype(descr)
    except TypeError:
        raise _UnknownTypeError(repr(descr)) from None
    shape = tuple(header["shape"])
    if not all(type(size) is int and size >= 0 for size in shape):
        raise ValueError(shape)
    if header["fortran_order"]:
        return Header(dtype, is_bfloat16, shape, c_strides(shape[::-1], dtype.itemsize)[::-1])
    return Header(dtype, is_bfloat16, shape, c_strides(shape, dtype.itemsize))
