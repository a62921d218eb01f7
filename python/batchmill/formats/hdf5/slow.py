"""Columns that only h5py can read."""

import contextlib
import functools
import os
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.columns import Bytes, Ragged, bytes_column, lists_of
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.hdf5.file import opened, text
from batchmill.formats.hdf5.storage import filters_of
from batchmill.schema import Sequence, Spec, VarLen, is_bytes
from batchmill.sources.arrays.tables import SlowColumn, Unreadable, fixed

_MAX_ROW_BYTES = 1 << 32
_MAX_BYTES = 1 << 44


def slow_column(
    file: _core.File,
    path: str,
    dataset: Any,
    field: tuple[str, ...],
    dtype: np.dtype[Any],
    has: str,
) -> SlowColumn | Unreadable:
    """`has` is what keeps the core from reading it."""
    if dataset.nbytes > min(_MAX_BYTES, _MAX_ROW_BYTES * len(dataset)) or len(dataset) > _MAX_BYTES:
        raise UnsupportedError(
            f"{file.path}, dataset {path!r}: its shape {dataset.shape} is over the limit of "
            f"{_MAX_ROW_BYTES} bytes in a row or {_MAX_BYTES} in all. Split it"
        )
    spec = _spec(dtype.base, dataset.shape[1:] + dtype.shape)
    if spec is None:
        return Unreadable("it holds references or nested lists. Store it as numbers or text")
    if missing := _missing_filter(dataset):
        return Unreadable(
            f"it needs the HDF5 filter {missing}. Install hdf5plugin, or set HDF5_PLUGIN_PATH"
        )
    if missing := _missing_source(dataset):
        raise FileNotFoundError(
            2, f"{file.path}, dataset {path!r} takes data from a missing file", missing
        )
    read = functools.partial(_read, file, path, field, spec)
    return SlowColumn(spec, len(dataset), read, f"is read through h5py, since it has {has}")


def _spec(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Spec | None:
    import h5py

    element = h5py.check_vlen_dtype(dtype)
    if dtype.kind in "biufcmM":
        return fixed(dtype, shape)
    if dtype.kind == "S" or (dtype.kind == "V" and not dtype.shape) or element in (str, bytes):
        return fixed("bytes", shape)
    if element is None or element.kind not in "biufc":
        return None
    return Sequence(VarLen(element)) if shape else VarLen(element)


def _missing_filter(dataset: Any) -> str | None:
    from h5py import h5z

    for number, _, name in filters_of(dataset):
        if not h5z.filter_avail(number):
            with contextlib.suppress(ImportError):
                import hdf5plugin  # noqa: F401  Importing it registers its filters.
        if not h5z.filter_avail(number):
            return repr(name)
    return None


def _missing_source(dataset: Any) -> str | None:
    """libhdf5 would read the rows of a virtual dataset's missing file as the fill value."""
    if not dataset.is_virtual:
        return None
    plist = dataset.id.get_create_plist()
    own = os.path.dirname(dataset.file.filename)
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", own).split(":")
    for name in {text(plist.get_virtual_filename(i)) for i in range(plist.get_virtual_count())}:
        tail = os.path.basename(name) if os.path.isabs(name) else name
        places = [name, *(os.path.join(folder, tail) for folder in (own, "", *prefixes))]
        if name != "." and "%" not in name and not any(map(os.path.exists, places)):
            return name
    return None


def _read(
    file: _core.File, path: str, field: tuple[str, ...], spec: Spec, rows: np.ndarray
) -> np.ndarray | Bytes | Ragged:
    """Opens the file each time, so that nothing is held across a fork or against a writer."""
    if _core.File(os.fsencode(file.location)).version != file.version:
        raise CorruptDataError(f"{file.path}: the file was changed or replaced after it was opened")
    wanted, order = np.unique(rows, return_inverse=True)
    span = f", rows {wanted[0]} to {wanted[-1]}" if len(wanted) else ""
    with opened(file, f"{file.path}, dataset {path!r}{span}") as root:
        dataset = root[path.encode(errors="surrogateescape")]
        _missing_filter(dataset)  # A spawned process has yet to load the plug-ins.
        dataset = dataset.fields([field[0]]) if field else dataset
        consecutive = len(wanted) and wanted[-1] - wanted[0] + 1 == len(wanted)
        values = dataset[wanted[0] : wanted[-1] + 1] if consecutive else dataset[wanted]
    for name in field:
        values = values[name]
    return _as_column(values[order], spec)


def _as_column(values: np.ndarray, spec: Spec) -> np.ndarray | Bytes | Ragged:
    if not is_bytes(spec.dtype) and not values.dtype.hasobject:
        return values
    items = values.ravel().tolist()
    if is_bytes(spec.dtype):
        lists: Bytes | Ragged = bytes_column(items)
    else:
        empty = np.zeros(0, spec.dtype)
        lists = Ragged(
            *lists_of(items, lambda rows: np.concatenate([empty, *rows], dtype=empty.dtype))
        )
    if values.ndim == 1:
        return lists
    return Ragged(lists, np.arange(len(values) + 1) * np.prod(values.shape[1:], dtype=np.int64))
