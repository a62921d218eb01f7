"""From a Zarr array's objects to the core's grid of chunks."""

import dataclasses
import itertools
import math
import re
import struct
from collections.abc import Iterator

import numpy as np

from batchmill import _core
from batchmill.columns import bytes_column
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.zarr.metadata import SHUFFLE, Metadata, NotReadError, strides_of
from batchmill.formats.zarr.roots import ZarrRoot
from batchmill.sources.arrays.entries import Array, Column, Entry, Grid, Shape, fixed, item_columns
from batchmill.sources.arrays.lists import lists_column
from batchmill.storage.checksums import compare
from batchmill.storage.files import read_all
from batchmill.storage.store import Together
from batchmill.storage.zip import DEFLATE

_EMPTY = 2**64 - 1
_MOST_CHUNKS = 1 << 32
_MOST_ASKED = 1 << 20
_MOST_STRINGS = 1 << 28
# Smaller chunks without a codec are read whole, as blocks. Rows of larger ones are read alone.
_LARGEST_BLOCK = 16 << 20


def array_columns(place: str, store: ZarrRoot, folder: str, meta: Metadata) -> dict[str, Entry]:
    """Named "" or "/field". An array without axes has one row."""
    if not _core.can_undo(meta.filters):
        raise NotReadError("more than one compressor")
    is_scalar = not meta.shape
    if is_scalar:
        meta = dataclasses.replace(meta, shape=(1,), chunk_shape=(1,), order=(0,))
        meta.sharding = meta.sharding and dataclasses.replace(meta.sharding, shape=(1,))
    if math.prod(_grid(meta.shape, meta.chunk_shape)) > _MOST_CHUNKS:
        raise UnsupportedError(f"{place}: it has over 2**32 chunks. Write it again in larger ones")
    objects, corners = _stored(place, store, folder, meta, is_scalar)
    zipped = np.array([key in objects.deflated for key in corners], bool)
    if zipped.any() and meta.sharding:
        raise UnsupportedError(f"{place}: the zip file compresses its shards once more. Unpack it")
    table = _table(place, objects, corners, meta)
    if zipped.any():
        table[~zipped, 3] = 1 << len(meta.filters)
        meta = dataclasses.replace(meta, filters=[*meta.filters, *DEFLATE])
    if meta.dtype.hasobject:
        return {"": _strings(place, objects, table, meta)}

    strides, size = strides_of(meta)
    if size >= 2**62:
        raise CorruptDataError(f"{place}: its chunks of shape {meta.chunk_shape} are impossible")
    grid = Grid(
        objects.file,
        meta.dtype.itemsize,
        meta.shape,
        meta.chunk_shape,
        strides,
        size,
        table.tobytes(),
    )
    grid.filters = meta.filters or [(SHUFFLE, (1,))] * (size <= _LARGEST_BLOCK)
    grid.fill, grid.named_by_place = meta.fill(), True
    columns = item_columns("", Array(place, grid), meta.dtype)
    for column in columns.values():
        if isinstance(column, Column):
            column.members = objects.members
    return {f"/{name}" if name else "": column for name, column in columns.items()}


def _grid(shape: Shape, sides: Shape) -> Shape:
    return tuple(-(-length // side) for length, side in zip(shape, sides, strict=True))


def _stored(
    place: str, store: ZarrRoot, folder: str, meta: Metadata, is_scalar: bool
) -> tuple[Together, dict[str, Shape]]:
    """The objects, and the place in the grid of those that are chunks or shards."""
    grid = _grid(meta.shape, meta.sharding.shape if meta.sharding else meta.chunk_shape)

    def key_of(at: Shape) -> str:
        if is_scalar:
            return meta.prefix or "0"
        return meta.separator.join([*filter(None, [meta.prefix]), *map(str, at)])

    def possible() -> Iterator[str]:
        if math.prod(grid) > _MOST_ASKED:
            raise UnsupportedError(
                f"{place}: a web server cannot list its {math.prod(grid):,} chunks. Use the URL of "
                "its bucket"
            )
        return map(key_of, itertools.product(*map(range, grid)))

    objects, corners = store.objects(folder, possible), {}
    for key in objects.extents:
        at = tuple(map(int, re.findall("[0-9]{1,18}", key))) or (0,)
        if len(at) == len(grid) and key == key_of(at) and all(map(int.__lt__, at, grid)):
            corners[key] = at
    return objects, corners


def _table(place: str, objects: Together, corners: dict[str, Shape], meta: Metadata) -> np.ndarray:
    """A `CHUNK` for each that is stored."""
    extents = np.array([objects.extents[key] for key in corners], np.uint64).reshape(-1, 2)
    cells = np.array([*corners.values()], np.int64).reshape(-1, len(meta.shape))
    if meta.sharding and corners:
        across = _grid(meta.sharding.shape, meta.chunk_shape)
        extents = np.concatenate(
            [*_shard_indexes(place, objects, [*corners], meta, math.prod(across))]
        )
        inner = np.indices(across).reshape(len(across), -1).T
        cells = (cells[:, None] * across + inner).reshape(-1, len(across))
    grid = _grid(meta.shape, meta.chunk_shape)
    kept = (cells < grid).all(axis=1) & (extents[:, 0] != _EMPTY)
    table = np.zeros((kept.sum(), 4), np.uint64)
    table[:, 1:3] = extents[kept]
    if len(table):
        table[:, 0] = np.ravel_multi_index(tuple(cells[kept].T), grid)
    return table


def _shard_indexes(
    place: str, objects: Together, keys: list[str], meta: Metadata, chunks: int
) -> Iterator[np.ndarray]:
    """The offset in the file and the size of each chunk of each shard."""
    assert meta.sharding
    _, is_last, is_checked, dtype = dataclasses.astuple(meta.sharding)
    length, shards = 16 * chunks + 4 * is_checked, [objects.extents[key] for key in keys]
    for key, (_, size) in zip(keys, shards, strict=True):
        if size < length:
            raise CorruptDataError(f"{place}, shard {key!r}: it is cut to {size} bytes")
    indexes = read_all(
        objects.file, [(start + (size - length) * is_last, length) for start, size in shards]
    )
    for key, (start, size), index in zip(keys, shards, indexes, strict=True):
        if is_checked and _core.crc32c(index[:-4]) != int.from_bytes(index[-4:], "little"):
            raise CorruptDataError(f"{place}, shard {key!r}: it is cut, or its index is damaged")
        extents = np.frombuffer(index, dtype, 2 * chunks).astype(np.uint64).reshape(-1, 2)
        written = (extents != _EMPTY).any(axis=1)
        if (extents[written] > size).any() or (extents[written].sum(axis=1) > size).any():
            raise CorruptDataError(f"{place}, shard {key!r}: a chunk runs past its {size} bytes")
        extents[written, 0] += np.uint64(start)
        yield extents


def _strings(place: str, objects: Together, table: np.ndarray, meta: Metadata) -> Entry:
    """They are loaded at once, as labels and names are few."""
    if len(meta.shape) != 1 or meta.shape[0] > _MOST_STRINGS:
        raise NotReadError("strings of any length on several axes, or over 2**28 of them")
    (rows,), (side,) = meta.shape, meta.chunk_shape
    strings = [meta.fill_text()] * rows
    compare(objects.members, _core.Stop())
    stored = read_all(objects.file, [(offset, size) for _, offset, size, _ in table.tolist()])
    for (cell, _, _, skipped), data in zip(table.tolist(), stored, strict=True):
        try:
            data = _core.undo_chunk(meta.filters, skipped, data)
            count = min(side, rows - cell * side)
            strings[cell * side : cell * side + count] = _split(data, side, count)
        except (CorruptDataError, struct.error) as error:
            raise CorruptDataError(f"{place}, chunk [{cell}]: {error}") from None
    text = bytes_column(strings)
    return lists_column(place, fixed("bytes", ()), text.values, text.offsets)


def _split(data: bytes, expected: int, count: int) -> list[bytes]:
    """A chunk has the number of its strings, and each one's length before it."""
    strings, end = [], 4
    for _ in range(count):
        start = end + 4
        end = start + struct.unpack_from("<I", data, end)[0]
        strings.append(data[start:end])
    if end > len(data) or struct.unpack_from("<I", data)[0] != expected:
        raise CorruptDataError("its strings are damaged")
    return strings
