"""The columns of one HDF5 dataset: itself, or each of its fields."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.formats.hdf5.slow import slow_column
from batchmill.formats.hdf5.storage import NotNativeError, stored_array
from batchmill.schema import VarLen
from batchmill.sources.arrays.tables import (
    Array,
    Column,
    Described,
    Padding,
    Unreadable,
    fixed,
    item_column,
    padded_text,
    swap_width,
)

_REFERENCE_SIZE = 16
_MAX_NESTING = 32


@dataclass(slots=True)
class _Field:
    path: tuple[str, ...]
    dtype: np.dtype[Any]  # With the axes of every array type around it.
    type: Any  # Its HDF5 type, or None if its values do not lie side by side.
    offset: int


def dataset_columns(file: _core.File, dataset: Any, path: str) -> dict[tuple[str, ...], Described]:
    """The columns by field; the key of a dataset without fields is (). `path` leads to it."""
    if not dataset.shape:
        return {(): Unreadable("it is a single value, with no rows", missed=False)}
    try:
        dtype = dataset.dtype
    except TypeError as error:
        return {(): Unreadable(f"NumPy has no type for it ({error}). Store it as numbers")}

    place = f"{file.path}, dataset {path!r}"
    holder = _holder(file, dataset)
    hdf5_type = dataset.id.get_type()
    fields = list(_fields((), dtype, hdf5_type, 0))
    try:
        item_size = _item_size(dataset, dtype, hdf5_type)
        array = stored_array(place, holder, dataset, item_size)
    except NotNativeError as has:
        return {f.path: slow_column(file, path, dataset, f.path, f.dtype, str(has)) for f in fields}

    columns: dict[tuple[str, ...], Described] = {}
    for field in fields:
        try:
            columns[field.path] = _column(array, field, dataset)
        except NotNativeError as has:
            columns[field.path] = slow_column(
                file, path, dataset, field.path, field.dtype, str(has)
            )
    return columns


def _holder(file: _core.File, dataset: Any) -> _core.File:
    """The file with the dataset's bytes, which is another one behind an external link."""
    from h5py import h5f

    name = h5f.get_name(dataset.id)
    return file if name == os.fsencode(file.location) else _core.File(name)


def _fields(
    path: tuple[str, ...], dtype: np.dtype[Any], type: Any, offset: int
) -> Iterator[_Field]:
    if dtype.base.names is None:
        yield _Field(path, dtype, type, offset)
        return
    if len(path) > _MAX_NESTING:
        raise ValueError(f"a compound type nests over {_MAX_NESTING} deep")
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


def _column(array: Array, field: _Field, dataset: Any) -> Described:
    from h5py import h5t

    dtype, type = field.dtype, field.type
    if type is None:
        raise NotNativeError("an array of compound values")
    if dtype.hasobject:
        return _heap_column(array, field, dataset)
    while type.get_class() == h5t.ARRAY:
        type = type.get_super()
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
        element.kind in "biufc"
        and math.prod(array.shape[1:]) == len(array.shape) == 1
        and _is_stored_as(field.type.get_super(), element)
    ):
        spec, swap = VarLen(element), swap_width(element)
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
