"""The columns of one HDF5 dataset: itself, or each of its fields."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.hdf5.bits import innermost
from batchmill.formats.hdf5.file import holder_of, noted
from batchmill.formats.hdf5.slow import SlowDataset
from batchmill.formats.hdf5.storage import NotNativeError, stored_array
from batchmill.sources.arrays.agreement import ragged_spec
from batchmill.sources.arrays.entries import (
    Array,
    Column,
    Entry,
    Padding,
    Unreadable,
    fixed,
    item_column,
    padded_text,
    swap_width,
    text,
)

_REFERENCE_SIZE = 16
_MAX_NESTING = 32


@dataclass(slots=True)
class _Field:
    path: tuple[str, ...]
    dtype: np.dtype[Any]  # With the axes of every array type around it.
    type: Any  # Its HDF5 type, or None if its values do not lie side by side.
    offset: int


def dataset_columns(file: _core.File, dataset: Any, path: str) -> dict[tuple[str, ...], Entry]:
    """The columns by field; the key of a dataset without fields is (). `path` leads to it."""
    if not dataset.shape:
        return {(): Unreadable("it is a single value, with no rows")}
    place = f"{file.path}, dataset {path!r}"
    hdf5_type = dataset.id.get_type()
    dtype = _dtype(hdf5_type, 0)
    fields = list(_fields((), dtype, hdf5_type, 0))
    lacking = next(filter(None, (_lack(field.dtype) for field in fields)), None)

    by_h5py: SlowDataset | Unreadable | None = lacking

    def slow(field: _Field, has: NotNativeError) -> Entry:
        nonlocal by_h5py
        try:
            by_h5py = by_h5py or SlowDataset(file, path, dataset)
        except (CorruptDataError, UnsupportedError, FileNotFoundError, BlockingIOError) as error:
            by_h5py = Unreadable.by(error)
        if isinstance(by_h5py, Unreadable):
            return by_h5py
        return by_h5py.column(field.path, field.dtype, str(has))

    try:
        item_size = _item_size(dataset, dtype, hdf5_type)
        array = stored_array(place, holder_of(file, dataset), dataset, item_size)
    except NotNativeError as has:
        return {field.path: slow(field, has) for field in fields}
    except (UnsupportedError, BlockingIOError) as error:
        return {field.path: Unreadable.by(error) for field in fields}
    except (TypeError, ValueError):  # h5py's, if it had to look at the values.
        if lacking is None:
            raise
        return {field.path: lacking for field in fields}

    columns: dict[tuple[str, ...], Entry] = {}
    for field in fields:
        try:
            columns[field.path] = _lack(field.dtype) or _column(array, field, dataset)
        except NotNativeError as has:
            columns[field.path] = slow(field, has)
    return columns


def field_dtypes(dataset: Any) -> dict[tuple[str, ...], np.dtype[Any]]:
    """The dtype of each of those columns, with what h5py notes of enums and lists."""
    dtype = _dtype(dataset.id.get_type(), 0)
    return {field.path: field.dtype for field in _fields((), dtype, None, 0)}


def _dtype(type: Any, depth: int) -> np.dtype[Any]:
    """h5py's dtype, with a mark in place of each part that it has none for."""
    from h5py import h5t

    try:
        dtype: np.dtype[Any] = type.dtype
        if _depth(dtype.base) + depth <= _MAX_NESTING:
            return dtype
        cause = f"it nests over {_MAX_NESTING} deep"
    except (TypeError, ValueError) as error:
        cause = str(error)
    if type.get_class() != h5t.COMPOUND or depth >= _MAX_NESTING:
        return np.dtype("S1", metadata={"lack": cause})
    members = range(type.get_nmembers())
    return np.dtype(
        [
            (text(type.get_member_name(i)), _dtype(type.get_member_type(i), depth + 1))
            for i in members
        ]
    )


def _depth(dtype: np.dtype[Any]) -> int:
    return max((1 + _depth(dtype[name].base) for name in dtype.names or ()), default=0)


def _lack(dtype: np.dtype[Any]) -> Unreadable | None:
    cause = noted(dtype, "lack")
    return Unreadable(f"NumPy has no type for it ({cause}). Store it as numbers") if cause else None


def _fields(
    path: tuple[str, ...], dtype: np.dtype[Any], type: Any, offset: int
) -> Iterator[_Field]:
    if dtype.base.names is None:
        yield _Field(path, dtype, type, offset)
        return
    for index, name in enumerate(dtype.base.names):
        inner = dtype.base[name]
        if type is None or dtype.shape:
            nested = np.dtype((inner.base, dtype.shape + inner.shape))
            yield from _fields((*path, name), nested, None, 0)
        else:
            at = offset + type.get_member_offset(index)
            yield from _fields((*path, name), inner, type.get_member_type(index), at)


def _item_size(dataset: Any, dtype: np.dtype[Any], hdf5_type: Any) -> int:
    """libhdf5 gives the sizes and offsets in memory. Pointers make those differ from the file's."""
    if not dtype.hasobject:
        return int(hdf5_type.get_size())
    if dtype.kind != "O" or "vlen" not in (dtype.metadata or {}):
        raise NotNativeError("variable-length values inside a compound or array type")
    if dataset.file.id.get_create_plist().get_sizes() != (8, 8):
        raise NotNativeError("variable-length values in a file with short addresses")
    return _REFERENCE_SIZE


def _column(array: Array, field: _Field, dataset: Any) -> Entry:
    from h5py import h5t

    dtype, type = field.dtype, field.type
    if type is None:
        raise NotNativeError("an array of compound values")
    if dtype.hasobject:
        return _heap_column(array, field, dataset)
    type = innermost(type)
    if dtype.base.shape or not _is_stored_as(type, dtype.base):
        raise NotNativeError("numbers in a form that NumPy lacks")
    column = item_column(array, dtype, field.offset)
    if isinstance(column, Column) and type.get_class() == h5t.STRING:
        paddings = {h5t.STR_NULLTERM: Padding.TERMINATOR, h5t.STR_SPACEPAD: Padding.SPACES}
        column.decoder = padded_text(paddings.get(type.get_strpad(), Padding.ZEROS))
    return column


def _heap_column(array: Array, field: _Field, dataset: Any) -> Column:
    import h5py

    element = h5py.check_vlen_dtype(field.dtype)
    if element in (str, bytes):
        spec: Any = fixed("bytes", array.shape[1:])
        swap = 0
    elif (
        element.base.kind in "biufc"
        and (element.base.isnative or not element.shape)  # PyTables mislabels such vectors.
        and math.prod(array.shape[1:]) == len(array.shape) == 1
        and _is_stored_as(innermost(field.type.get_super()), element.base)
    ):
        spec, swap = ragged_spec(element.base, element.shape), swap_width(element.base)
    else:
        raise NotNativeError("variable-length values of a nested type")
    decoder = "heap_reference", (array.file, dataset.file.userblock_size, swap)
    return Column(spec, array, 0, _REFERENCE_SIZE, 0, decoder)


def _is_stored_as(type: Any, dtype: np.dtype[Any]) -> bool:
    """Whether h5py would read these bytes into this dtype without changing them."""
    from h5py import h5t

    if type.get_size() != dtype.itemsize:
        return False
    if type.get_class() == h5t.ENUM:
        if dtype.kind == "b":
            return [type.enum_valueof(name) for name in (b"FALSE", b"TRUE")] == [0, 1]
        type = type.get_super()
    if type.get_class() == h5t.INTEGER:
        return bool(type.get_precision() == 8 * dtype.itemsize)
    if type.get_class() == h5t.FLOAT:
        own = h5t.py_create(dtype)
        return bool((type.get_fields(), type.get_ebias()) == (own.get_fields(), own.get_ebias()))
    return bool(type.get_class() != h5t.COMPOUND or type == h5t.py_create(dtype))
