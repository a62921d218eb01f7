"""The arrays, tensors and containers that `Arrays` is given, as opposed to paths."""

import math
import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.messages import warn
from batchmill.columns import Bytes, Ragged
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.formats.hdf5.columns import dataset_columns
from batchmill.sources.arrays.agreement import readable
from batchmill.sources.arrays.entries import Aside, Column, Entry, Readable, Unreadable
from batchmill.sources.arrays.leaves import BFloat16, Budget, InPlace, Masked
from batchmill.sources.arrays.native import read_column
from batchmill.sources.arrays.tree import Walk

# Loading less costs little, and frees the source from whatever becomes of the file.
_WORTH_LEAVING = 8 << 20
_MARKS_OF_MEMORY = ("__array_interface__", "__dlpack__", "to_numpy")


def memory_columns(given: Any) -> dict[str, Entry]:
    """Raises unless there is at least one column that can be read."""
    try:
        columns = Walk("Arrays", _plain, Budget(sys.maxsize)).columns(given)
    except SchemaError as error:
        raise ValueError(str(error)) from None
    if any(isinstance(entry, Readable) for entry in columns.values()):
        # Whatever was given was meant to be read.
        return {
            name: entry if isinstance(entry, Readable | Aside) else Unreadable(entry.reason)
            for name, entry in columns.items()
        }
    for name, entry in columns.items():
        if isinstance(entry, Unreadable):
            raise TypeError(f"{name!r} is neither paths nor a column: {entry.reason}")
    raise ValueError("Arrays was given no column")


def _plain(value: Any) -> Any:
    """Tensors, and whatever else NumPy can view, as NumPy arrays over the same memory."""
    if type(value) is np.ndarray:
        if value.dtype.kind == "V" and value.dtype.name == "bfloat16":  # from ml_dtypes
            return BFloat16(value.view(np.int16))
        return value
    if isinstance(value, int | float | str | dict | np.generic | Bytes | Ragged):
        return value
    if torch := sys.modules.get("torch"):
        if isinstance(value, torch.Tensor):
            return _from_tensor(torch, value)
        if type(value) is torch.utils.data.TensorDataset:
            return value.tensors
    if (h5py := sys.modules.get("h5py")) and isinstance(value, h5py.Dataset):
        return _from_dataset(value)
    if (arrow := sys.modules.get("pyarrow")) and isinstance(value, arrow.Table | arrow.RecordBatch):
        return dict(zip(value.column_names, value.columns, strict=True))
    if (masked := _with_missing(value)) is not None:
        return masked
    if not hasattr(value, "__array__") and not isinstance(value, range):
        return value
    if getattr(value, "chunks", None) or not any(hasattr(value, m) for m in _MARKS_OF_MEMORY):
        _warn_of_loading(value, f"a {type(value).__name__}", "Save it as .npy or HDF5 files")
    return _plain(np.asarray(value))


def _with_missing(value: Any) -> Masked | np.ndarray | None:
    """Of a masked array, or a column of Arrow, pandas or polars, that lacks some values."""
    if isinstance(value, np.ma.MaskedArray) and value.dtype.names is None:
        missing, present = np.ma.getmaskarray(value), value.compressed()
    elif hasattr(value, "is_null") and hasattr(value, "__arrow_c_stream__") | hasattr(
        value, "__arrow_c_array__"
    ):
        missing = np.asarray(value.is_null())
        present = np.asarray((getattr(value, "drop_null", None) or value.drop_nulls)())
    elif hasattr(value, "isna") and getattr(value, "ndim", 0) == 1:
        missing, present = np.asarray(value.isna()), np.asarray(value.dropna())
    else:
        return None
    if not missing.any():
        return None
    blank = {"f": np.nan, "c": np.nan, "m": "NaT", "M": "NaT"}.get(present.dtype.kind)
    values = np.zeros(missing.shape, present.dtype)
    if blank or values.dtype == object:
        values[...] = blank or b""
    values[~missing] = present
    return values if blank else Masked(values, ~missing)


def _from_tensor(torch: Any, tensor: Any) -> Any:
    if tensor.dtype == torch.bfloat16:
        return BFloat16(tensor.detach().cpu().resolve_neg().view(torch.int16).numpy())
    try:
        return tensor.numpy(force=True)
    except TypeError as error:  # It is sparse, or of a dtype that NumPy lacks.
        return Unreadable(str(error))


def _from_dataset(dataset: Any) -> InPlace | np.ndarray:
    def load() -> np.ndarray:
        advice = "Close its file and open that with bm.HDF5"
        _warn_of_loading(dataset, f"the h5py dataset {dataset.name!r}", advice)
        return np.asarray(dataset)

    is_settled = dataset.file.mode == "r" and not dataset.file.swmr_mode
    may_stay = is_settled and _size(dataset) >= _WORTH_LEAVING and not dataset.dtype.hasobject
    # Describing data that lies in other files also checks that none of it is missing.
    fields = _fields(dataset) if may_stay or dataset.is_virtual or dataset.external else {}
    native = {key: entry for key, entry in fields.items() if isinstance(entry, Column)}
    if not may_stay or not native or len(native) < len(fields):
        return load()
    # That maps the file, which may then be deleted.
    read_column(next(iter(native.values())), np.zeros(1, np.int64))
    return InPlace(native, load)


def _fields(dataset: Any) -> Mapping[tuple[str, ...], Entry]:
    file = _file_of(dataset)
    if file is None:
        return {}
    try:
        found = dataset_columns(file, dataset, dataset.name)
        return {key: readable(file.path, dataset.name, entry) for key, entry in found.items()}
    except (UnsupportedError, BlockingIOError):  # h5py may read it all the same.
        return {}


def _file_of(dataset: Any) -> _core.File | None:
    """The file, if h5py reads a plain one that still has its name."""
    file = dataset.file
    if file.driver != "sec2" or not dataset.name or not os.path.exists(file.filename):
        return None
    is_same = os.path.samestat(os.fstat(file.id.get_vfd_handle()), os.stat(file.filename))
    return _core.File(os.fsencode(file.filename)) if is_same else None


def _size(value: Any) -> int:
    shape, dtype = getattr(value, "shape", None), getattr(value, "dtype", None)
    if not isinstance(shape, tuple) or not isinstance(dtype, np.dtype):
        return 0
    return math.prod(shape) * dtype.itemsize


def _warn_of_loading(value: Any, what: str, advice: str) -> None:
    if (size := _size(value)) >= _WORTH_LEAVING:
        warn(
            f"Arrays loads all {size:,} bytes of {what} into memory. {advice} to read it in "
            "place, or pass np.asarray() of it to silence this"
        )
