"""Columns that only h5py can read."""

import contextlib
import functools
import os
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.columns import Bytes, Ragged, bytes_column, lists_of
from batchmill.errors import UnsupportedError
from batchmill.formats.hdf5.bits import bits_type, read_bits
from batchmill.formats.hdf5.borrowed import Loan, loans, surroundings
from batchmill.formats.hdf5.file import explained, holder_of, noted, opened
from batchmill.formats.hdf5.handles import MOST_FILES, held
from batchmill.formats.hdf5.storage import filters_of
from batchmill.schema import Sequence, Spec, VarLen, is_bytes
from batchmill.sources.arrays.agreement import ragged_spec
from batchmill.sources.arrays.entries import Shape, SlowColumn, Unreadable, fixed

_MAX_ROW_BYTES = 1 << 32
_MAX_BYTES = 1 << 44


class SlowDataset:
    """Reads the rows of one dataset through h5py. It pickles, and any thread may call it."""

    def __init__(self, file: _core.File, path: str, dataset: Any) -> None:
        self._file, self._path = file, path.encode(errors="surrogateescape")
        self._place = f"{file.path}, dataset {path!r}"
        self._shape = shape = dataset.shape
        if dataset.nbytes > min(_MAX_BYTES, _MAX_ROW_BYTES * shape[0]) or shape[0] > _MAX_BYTES:
            raise UnsupportedError(
                f"{self._place}: its shape {shape} is over the limit of {_MAX_ROW_BYTES} bytes in "
                f"a row or {_MAX_BYTES} in all. Split it"
            )
        self._holder = holder_of(file, dataset)
        self._loans = loans(self._place, self._holder, dataset)
        self._spans = np.array([(loan.start, loan.stop) for loan in self._loans], np.int64)
        self._surroundings = surroundings() if self._loans else None
        self._filters = {number: name for number, _, name in filters_of(dataset)}
        for loan in self._loans:
            self._filters |= loan.filters

    def column(
        self, field: tuple[str, ...], dtype: np.dtype[Any], has: str
    ) -> SlowColumn | Unreadable:
        """`has` is what keeps the core from reading it."""
        spec = _spec(dtype.base, self._shape[1:] + dtype.shape)
        if spec is None:
            return Unreadable("it holds references or nested lists. Store it as numbers or text")
        if dtype.hasobject and not list_element(dtype).base.isnative:  # h5py does not swap them.
            return Unreadable("it holds big-endian lists. Write it again as little-endian")
        if lack := _load_filters(self._filters):
            return Unreadable(lack)
        read = functools.partial(self._read, field, spec, list_element(dtype).shape)
        return SlowColumn(spec, self._shape[0], read, f"is read through h5py, since it has {has}")

    def _read(
        self, field: tuple[str, ...], spec: Spec, step_shape: Shape, rows: np.ndarray
    ) -> np.ndarray | Bytes | Ragged:
        if lack := _load_filters(self._filters):  # A spawned process has yet to load them.
            raise UnsupportedError(f"{self._place}: {lack}")
        if self._loans and self._surroundings != surroundings():
            self._find_loans_again()
        wanted, order = np.unique(rows, return_inverse=True)
        values = self._values(field, wanted)
        for name in field:
            values = values[name]
        return _as_column(values[order], spec, step_shape)

    def _values(self, field: tuple[str, ...], rows: np.ndarray) -> Any:
        files = self._files_for(rows)
        # libhdf5 opens them all at once, and takes a lack of descriptors for a missing file.
        if len(files) > MOST_FILES and len(rows) > 1:
            halves = np.array_split(rows, 2)
            if len(self._files_for(halves[0])) < len(files):
                return np.concatenate([self._values(field, half) for half in halves])
        for file in files:
            file.check()
        place = f"{self._place}, rows {rows[0]} to {rows[-1]}" if len(rows) else self._place
        with explained(self._file, place), held(self, self._path, files) as dataset:
            return _rows_of(dataset, field, rows)

    def _files_for(self, rows: np.ndarray) -> list[_core.File]:
        before = np.searchsorted(rows, self._spans.reshape(-1, 2))
        used = [self._loans[i] for i in np.flatnonzero(before[:, 0] < before[:, 1])]
        files = [self._file, self._holder, *(file for loan in used for file in loan.files)]
        return list({file.location: file for file in files}.values())

    def _find_loans_again(self) -> None:
        self._file.check()
        with opened(self._file, self._place) as root:
            found = loans(self._place, self._holder, root[self._path])
        if lost := _real_paths(self._loans) - _real_paths(found):
            raise UnsupportedError(
                f"{self._place}: libhdf5 no longer finds {min(lost)} but another file, since the "
                "working folder or an HDF5 prefix has changed. Open it again"
            )
        self._surroundings = surroundings()


def _rows_of(dataset: Any, field: tuple[str, ...], rows: np.ndarray) -> Any:
    if (bits := bits_type(dataset.id.get_type(), field)) is not None:
        return read_bits(dataset, bits, rows)
    view = dataset.fields([field[0]]) if field else dataset
    is_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    try:
        return view[rows[0] : rows[-1] + 1] if is_run else view[rows]
    except ValueError as error:
        # h5py fails on an empty list of vectors or of strings, so look for the rows that have one.
        # Only its words tell that from other errors.
        if "NULL pointer" not in str(error) or field or dataset.ndim > 1:
            raise
    if len(rows) == 1:
        return np.fromiter([np.zeros(0)], object)
    return np.concatenate([_rows_of(dataset, field, half) for half in np.array_split(rows, 2)])


def _real_paths(found: list[Loan]) -> set[str]:
    return {os.path.realpath(file.location) for loan in found for file in loan.files}


def list_element(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type of one step of a variable-length array; for anything else, the type of a value."""
    element = noted(dtype.base, "vlen")
    return element if isinstance(element, np.dtype) else dtype.base


def _spec(dtype: np.dtype[Any], shape: tuple[int, ...]) -> Spec | None:
    import h5py

    element = h5py.check_vlen_dtype(dtype)
    if dtype.kind in "biufcmM":
        return fixed(dtype, shape)
    if dtype.kind == "S" or (dtype.kind == "V" and not dtype.shape) or element in (str, bytes):
        return fixed("bytes", shape)
    if element is None:
        return None
    if element.kind == "S" and not shape:
        return VarLen("bytes")
    if element.base.kind not in "biufc":
        return None
    lists = ragged_spec(element.base, element.shape)
    return Sequence(lists) if shape else lists


def _load_filters(filters: dict[int, str]) -> str | None:
    """What is wrong, if libhdf5 still lacks one."""
    from h5py import h5z

    for number, name in filters.items():
        if not h5z.filter_avail(number):
            with contextlib.suppress(ImportError):
                import hdf5plugin  # noqa: F401  Importing it registers its filters.
        if not h5z.filter_avail(number):
            return f"it needs the HDF5 filter {name!r}. Install hdf5plugin, or set HDF5_PLUGIN_PATH"
    return None


def _as_column(values: np.ndarray, spec: Spec, step_shape: Shape) -> np.ndarray | Bytes | Ragged:
    if not is_bytes(spec.dtype) and not values.dtype.hasobject:
        return values
    items = values.ravel().tolist()
    lists: Bytes | Ragged
    if isinstance(spec, VarLen) and is_bytes(spec.dtype):
        lists = Ragged(*lists_of(items, lambda rows: bytes_column([s for r in rows for s in r])))
    elif is_bytes(spec.dtype):
        lists = bytes_column(items)
    else:
        empty = np.zeros((0, *step_shape), spec.dtype)
        steps = np.concatenate([empty, *filter(len, items)], dtype=empty.dtype)
        lists = Ragged(steps, np.cumsum([0, *map(len, items)]))
    if values.ndim == 1:
        return lists
    return Ragged(lists, np.arange(len(values) + 1) * np.prod(values.shape[1:], dtype=np.int64))
