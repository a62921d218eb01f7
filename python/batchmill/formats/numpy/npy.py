"""NumPy's .npy and .npz files."""

import ast
import functools
import math
import re
from typing import Any

import numpy as np

from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.sources.arrays.tables import Array, Entry, Shape, Unreadable, c_strides, item_columns
from batchmill.storage.files import OpenFile, StoredBytes
from batchmill.storage.zip import zip_member

MAGIC = b"\x93NUMPY"
_MAX_HEADER = 1 << 17
_PICKLED = "it holds Python objects as a pickle. Save numbers or fixed-width text instead"


def npy_columns(opened: OpenFile, stored: StoredBytes, name: str, place: str) -> dict[str, Entry]:
    """The columns of the .npy data in `stored`. Without a name, fields go by their own."""
    start = opened.read(stored, 0, 12, place)
    if not start.startswith(MAGIC) or len(start) < 12:
        raise CorruptDataError(f"{place}: it does not begin as .npy data does")
    if start[6] not in (1, 2, 3):
        raise CorruptDataError(f"{place}: byte 6 gives the unknown .npy version {start[6]}")
    header_at = 10 if start[6] == 1 else 12
    length = int.from_bytes(start[8:header_at], "little")
    origin = header_at + length
    if origin > stored.size:
        raise CorruptDataError(f"{place}: it is cut short inside its header, at byte {stored.size}")
    if length > _MAX_HEADER:
        raise UnsupportedError(f"{place}: its header is over {_MAX_HEADER} bytes; use fewer fields")
    try:
        header = opened.read(stored, header_at, length, place)
        dtype, shape, strides = _parse(header.decode("utf-8" if start[6] == 3 else "latin-1"))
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

    if dtype.hasobject:
        return {name or "data": Unreadable(_PICKLED)}
    if not shape:
        return {name or "data": Unreadable("it is a single value, with no rows", missed=False)}
    end = origin + dtype.itemsize * math.prod(shape)
    if end > stored.size:
        raise CorruptDataError(
            f"{place}: it is cut short at byte {stored.size}; shape {shape} takes {end} bytes"
        )
    if end < stored.size and name:
        raise CorruptDataError(
            f"{place}: it has {stored.size} bytes, but shape {shape} takes {end}"
        )
    if end < stored.size and opened.read(stored, end, len(MAGIC), place) == MAGIC:
        raise UnsupportedError(
            f"{place}: a second array follows at byte {end}. Save each one to a file of its own"
        )
    array = Array.strided(place, stored, dtype.itemsize, shape, strides, origin)
    return item_columns(name or ("" if dtype.names else "data"), array, dtype)


@functools.lru_cache(256)
def _parse(text: str) -> tuple[np.dtype[Any], Shape, Shape]:
    header = ast.literal_eval(re.sub(r"(?<=\d)L(?=[,)])", "", text))  # Python 2 wrote (3L,).
    dtype = np.lib.format.descr_to_dtype(header["descr"])
    shape = tuple(header["shape"])
    if not all(type(size) is int and size >= 0 for size in shape):
        raise ValueError(shape)
    if header["fortran_order"]:
        return dtype, shape, c_strides(shape[::-1], dtype.itemsize)[::-1]
    return dtype, shape, c_strides(shape, dtype.itemsize)


def npz_columns(opened: OpenFile, members: dict[str, Any]) -> dict[str, Entry]:
    columns: dict[str, Entry] = {}
    for name in members:
        stored = zip_member(opened, members[name])
        if name.endswith(".npy") and not name.startswith("__MACOSX/"):
            place = f"{opened.path}, member {name!r}"
            columns |= npy_columns(opened, stored, name.removesuffix(".npy") or name, place)
    if members and not columns:
        raise CorruptDataError(f"{opened.path}: this zip file is neither .npz nor torch.save's")
    return columns
