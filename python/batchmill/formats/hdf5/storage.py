"""Finds the bytes of an HDF5 dataset, if the core can read them."""

import math
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.errors import CorruptDataError
from batchmill.sources.arrays.entries import Array, c_strides
from batchmill.storage.stored_bytes import Filters, StoredBytes

_REORDERING = (2, 32008)  # shuffle and bitshuffle


class NotNativeError(Exception):
    """Only h5py can read this. The text says what it has, such as "the szip filter"."""


def filters_of(dataset: Any) -> list[tuple[int, tuple[int, ...], str]]:
    """The number, options and name of each filter, in the order of writing."""
    plist = dataset.id.get_create_plist()
    found = map(plist.get_filter, range(plist.get_nfilters()))
    return [
        (number, options, name.partition(b";")[0].decode(errors="replace") or str(number))
        for number, _, options, name in found
    ]


def stored_array(place: str, file: _core.File, dataset: Any, item_size: int) -> Array:
    """The dataset's items as they are in the file, `item_size` bytes each."""
    from h5py import h5d, h5s

    plist, shape = dataset.id.get_create_plist(), dataset.shape
    layout = plist.get_layout()
    if layout == h5d.CHUNKED:
        return _chunked(place, file, dataset, plist.get_chunk(), item_size)
    if layout == h5d.VIRTUAL:
        raise NotNativeError("a virtual layout")
    if plist.get_external_count():
        raise NotNativeError("external storage")

    stored = dataset.id.get_storage_size()
    if stored == 0:  # Its offset means nothing then.
        return Array.chunked(place, file, item_size, shape, shape, fill=_fill(dataset))
    if layout != h5d.COMPACT:
        whole = StoredBytes(file, dataset.id.get_offset(), stored, stored)
        return Array.strided(place, whole, item_size, shape, c_strides(shape, item_size), 0)

    # Compact data is part of the metadata, and under 64 KiB.
    if dataset.dtype.hasobject:
        raise NotNativeError("variable-length values in a compact layout")
    if stored != item_size * math.prod(shape):
        raise CorruptDataError(f"{place}: its {stored} bytes do not match its shape {shape}")
    items = np.empty(shape, f"V{item_size}")
    dataset.id.read(h5s.ALL, h5s.ALL, items, dataset.id.get_type())
    return Array.in_memory(place, items)


def _chunked(place: str, file: _core.File, dataset: Any, chunk_shape: Any, item_size: int) -> Array:
    import h5py

    named = filters_of(dataset)
    filters: Filters = [(number, options) for number, options, _ in named]
    if filters == [(h5py.h5z.FILTER_SHUFFLE, (1,))]:  # Single bytes stay where they are.
        filters = []
    if not _core.can_undo(filters):
        names = [filter[2] for filter in named if not _core.can_undo([filter[:2]])]
        raise NotNativeError(f"the {' and '.join(names or [n for *_, n in named])} filter")
    if not hasattr(dataset.id, "chunk_iter") or (
        h5py.version.hdf5_version_tuple < (1, 14, 4) and dataset.file.userblock_size
    ):
        raise NotNativeError("chunks that this old libhdf5 cannot locate")
    shape = dataset.shape
    if len(chunk_shape) != len(shape) or 0 in chunk_shape:
        raise CorruptDataError(f"{place}: chunks of {chunk_shape} do not fit its shape {shape}")

    table, corners = _core.list_chunks(dataset.id.chunk_iter, len(shape))
    sides, ends = np.array(chunk_shape, np.uint64), np.array(shape, np.uint64)
    grid = (ends + sides - 1) // sides
    for axis in range(len(shape)):
        table[:, 0] = table[:, 0] * grid[axis] + corners[:, axis] // sides[axis]

    kept = (corners < ends).all(axis=1)
    _check_corners(dataset.maxshape, chunk_shape, corners)
    partial = kept & (corners + sides > ends).any(axis=1) & (table[:, 3] == 0)
    if (
        filters
        and partial.any()
        and (table[partial, 2] == item_size * math.prod(chunk_shape)).all()
    ):
        _check_edges_are_filtered(dataset, list(map(tuple, corners[partial].tolist())))
    complete = kept.sum() == math.prod(grid.tolist())
    fill = b"" if complete else _fill(dataset)
    return Array.chunked(
        place,
        file,
        item_size,
        shape,
        chunk_shape,
        chunks=table[kept].tobytes(),
        filters=filters,
        fill=fill,
    )


def _check_corners(maxshape: Any, chunk_shape: Any, corners: np.ndarray) -> None:
    """In the newer file format, libhdf5 1.14 lists the chunks of a dataset that can grow along one
    later axis as if they all lay along that axis."""
    if maxshape.count(None) == 1 and len(corners):
        axis = maxshape.index(None)
        is_split = any(maxshape[i] > chunk_shape[i] for i in range(axis))
        if is_split and not corners[:, :axis].any() and corners[:, axis:].any():
            raise NotNativeError("an unlimited axis that is not the first")


def _check_edges_are_filtered(dataset: Any, corners: list[tuple[int, ...]]) -> None:
    """A C writer can leave partial chunks unfiltered, and h5py does not tell. It reads them right,
    so the chunks are unfiltered if what it reads is what is stored."""
    if all(number in _REORDERING for number, _, _ in filters_of(dataset)):  # Zeros stay zeros.
        corners = [at for at in corners if dataset.id.read_direct_chunk(at)[1].strip(b"\0")]
        if not corners:
            return
    for corner in corners:
        box = tuple(slice(at, at + side) for at, side in zip(corner, dataset.chunks, strict=True))
        try:
            values = dataset[box]
        except OSError:  # It lacks the filter, which it would not have needed.
            return
        stored = dataset.id.read_direct_chunk(corner)[1]
        chunk_size = dataset.dtype.itemsize * math.prod(dataset.chunks)
        if dataset.dtype.hasobject or len(stored) != chunk_size:
            break
        items = np.frombuffer(stored, dataset.dtype).reshape(dataset.chunks + dataset.dtype.shape)
        if items[tuple(map(slice, values.shape))].tobytes() != values.tobytes():
            return
    raise NotNativeError("edge chunks that may be unfiltered")


def _fill(dataset: Any) -> bytes:
    """What an item reads as if it was never written; empty for zeros."""
    from h5py import h5d, h5t

    plist = dataset.id.get_create_plist()
    if (
        plist.fill_value_defined() != h5d.FILL_VALUE_USER_DEFINED
        or plist.get_fill_time() == h5d.FILL_TIME_NEVER
    ):
        return b""
    dtype = dataset.dtype
    if dtype.hasobject and not dataset.fillvalue:
        return b""
    type = dataset.id.get_type()
    if dtype.hasobject or dtype.shape or dtype.itemsize != type.get_size():
        raise NotNativeError("a fill value of a nested type")
    try:
        return np.array(dataset.fillvalue, dtype).tobytes()
    except (OSError, RuntimeError):
        if type.detect_class(h5t.BITFIELD):
            raise NotNativeError("a fill value of bits") from None
        raise
