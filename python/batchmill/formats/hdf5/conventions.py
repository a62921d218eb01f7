"""What the formats built on HDF5 say about a dataset: that it is no data, or what it means."""

import contextlib
from typing import Any

import numpy as np

from batchmill.formats.hdf5.bits import single_value
from batchmill.sources.arrays.entries import Column, SingleValue, Unreadable, text, value_column
from batchmill.sources.arrays.unpacking import ATTRIBUTES

_NO_VARIABLE = "This is a netCDF dimension but not a netCDF variable"
_VIRTUAL = 3  # libhdf5's number for that layout.
_EMPTY_MARKS = {"MATLAB_empty", "Python.Empty"}
_KNOWN = {"NAME", "CLASS", "MATLAB_object_decode", "shape", "value_type"}
_KNOWN |= {*ATTRIBUTES, *_EMPTY_MARKS}


def attributes(node: Any) -> dict[str, Any]:
    """Those that matter here. One of a type that h5py lacks does not keep the values from use."""
    from h5py import h5a

    found = {}
    with contextlib.suppress(OSError, RuntimeError, TypeError, ValueError, KeyError):
        for name in sorted(_KNOWN.intersection(node.attrs if h5a.get_num_attrs(node.id) else ())):
            value = node.attrs[name]
            found[name] = value.flat[0] if np.ndim(value) and value.size == 1 else value
    return found


def fill_of(dataset: Any) -> dict[str, Any]:
    """What it holds where nothing was written, if that is set and a number."""
    from h5py import h5d

    with contextlib.suppress(OSError, RuntimeError, TypeError, ValueError):
        is_set = dataset.id.get_create_plist().fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED
        if is_set and dataset.dtype.kind in "iuf":
            return {"fill": dataset.fillvalue.item()}
    return {}


def is_bookkeeping(group: Any) -> bool:
    """MATLAB's stores for cells and objects, and PyTables' indexes and undo log."""
    name = text(group.name).rpartition("/")[2]
    return name in ("#refs#", "#subsystem#") or (
        name.startswith(("_i_", "_p_"))
        and text(attributes(group).get("CLASS")) in ("TINDEX", "TRANSGROUP")
    )


def no_column(place: str, dataset: Any, said: dict[str, Any]) -> Unreadable | None:
    """Why the dataset with these attributes has no rows to give, if that is so."""
    if text(said.get("NAME")).startswith(_NO_VARIABLE):
        return Unreadable("it is a netCDF dimension, which has no values", missed=False)
    is_marked = any(np.any(said[name]) for name in _EMPTY_MARKS & said.keys())
    if is_marked or said.keys() >= {"CLASS", "shape", "value_type"} or dataset.shape is None:
        return Unreadable("it only stands in for an empty array", missed=False)
    if "MATLAB_object_decode" in said:
        return Unreadable("it is a handle on a MATLAB object. Save that as a plain array")
    if not dataset.shape:
        reason = "it is a single value, with no rows. If it is named, it is repeated on each"
        return SingleValue(reason, False, _value_of(place, dataset))
    return None


def _value_of(place: str, dataset: Any) -> Column | None:
    """One that lies in another file might be libhdf5's fill for a missing one."""
    plist = dataset.id.get_create_plist()
    if plist.get_layout() == _VIRTUAL or plist.get_external_count():
        return None
    with contextlib.suppress(OSError, RuntimeError, TypeError, ValueError, KeyError):
        return value_column(place, single_value(dataset))
    return None


def axis_names(dataset: Any) -> list[str]:
    """Labels, or else the names of netCDF's dimensions. It is empty for an axis with neither."""
    own = [text(dataset.name).rpartition("/")[2]] if dataset.is_scale else []
    names = []
    for axis in dataset.dims:
        scales = (text(scale.name).rpartition("/")[2] for scale in axis.values())
        names.append(axis.label or next(scales, own.pop() if own else ""))
    return names
