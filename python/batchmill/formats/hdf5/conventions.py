"""What the formats built on HDF5 say about a dataset: that it is no data, or what it means."""

import contextlib
from typing import Any

import numpy as np

from batchmill.base.digest import digest
from batchmill.base.messages import listing
from batchmill.formats.hdf5.file import noted, text
from batchmill.sources.arrays.tables import Unreadable

_NO_VARIABLE = "This is a netCDF dimension but not a netCDF variable"
_NEUTRAL = {"scale_factor": 1, "add_offset": 0, "_FillValue": np.nan, "missing_value": np.nan}
_MAP_PROJECTION = {"grid_mapping_name", "crs_wkt", "spatial_ref"}
_EMPTY_MARKS = {"MATLAB_empty", "Python.Empty"}
_KNOWN = {
    *_NEUTRAL,
    *_MAP_PROJECTION,
    *_EMPTY_MARKS,
    *(
        "NAME",
        "CLASS",
        "MATLAB_object_decode",
        "shape",
        "value_type",
        "_Unsigned",
        "units",
        "dtype",
    ),
}


def attributes(node: Any) -> dict[str, Any]:
    """Those that matter here. One of a type that h5py lacks does not keep the values from use."""
    found = {}
    with contextlib.suppress(OSError, RuntimeError, TypeError, ValueError, KeyError):
        for name in sorted(_KNOWN.intersection(node.attrs)):
            value = node.attrs[name]
            found[name] = value.flat[0] if np.ndim(value) and value.size == 1 else value
    return found


def is_bookkeeping(group: Any) -> bool:
    """MATLAB's stores for cells and objects, and PyTables' indexes and undo log."""
    name = text(group.name).rpartition("/")[2]
    return name in ("#refs#", "#subsystem#") or (
        name.startswith(("_i_", "_p_"))
        and text(attributes(group).get("CLASS")) in ("TINDEX", "TRANSGROUP")
    )


def no_column(dataset: Any, said: dict[str, Any]) -> Unreadable | None:
    """Why the dataset with these attributes has no rows to give, if that is so."""
    if text(said.get("NAME")).startswith(_NO_VARIABLE):
        return Unreadable("it is a netCDF dimension, which has no values", missed=False)
    is_marked = any(np.any(said[name]) for name in _EMPTY_MARKS & said.keys())
    if is_marked or said.keys() >= {"CLASS", "shape", "value_type"} or dataset.shape is None:
        return Unreadable("it only stands in for an empty array", missed=False)
    if "MATLAB_object_decode" in said:
        return Unreadable("it is a handle on a MATLAB object. Save that as a plain array")
    if not dataset.shape:
        return Unreadable("it is a single value, with no rows", _MAP_PROJECTION.isdisjoint(said))
    return None


def caveat(dtype: np.dtype[Any], said: dict[str, Any]) -> str | None:
    """What a reader of the stored values has to know."""
    is_opaque_pair = dtype.base.kind == "V" and dtype.base.itemsize == 2
    if is_opaque_pair or (dtype.kind in "iu" and text(said.get("dtype")) == "bfloat16"):
        return (
            "holds 2-byte values that may be bfloat16, and batches have only their bits. In map(), "
            "view them as uint16, shift those into the top of a uint32, and view that as float32"
        )
    if packing := _packing(dtype, said):
        return (
            f"has {packing}, which batches do not apply: they hold the stored numbers. Unpack or "
            "mask them with map()"
        )
    return None


def meaning(dtype: np.dtype[Any], said: dict[str, Any]) -> str | None:
    """What the numbers stand for, in words that are equal where files agree."""
    if members := noted(dtype, "enum"):
        return codes_for([f"{text(k)}={v}" for k, v in sorted(members.items(), key=lambda m: m[1])])
    units = text(said.get("units"))
    epoch = f"units={units!r}" if " since " in units else ""
    words = ", ".join(filter(None, [_packing(dtype, said), epoch]))
    return f"numbers with {words}" if words else None


def codes_for(members: list[str]) -> str:
    shown = listing(members)
    is_cut = len(shown) != len(", ".join(members))
    return f"codes for {shown}" + (f" (digest {digest(members)[:8]})" if is_cut else "")


def _packing(dtype: np.dtype[Any], said: dict[str, Any]) -> str:
    if dtype.base.kind not in "iuf":
        return ""
    found = []
    for name in filter(said.__contains__, _NEUTRAL):
        value = np.asarray(said[name])
        if value.dtype.kind not in "iuf":
            found.append(f"{name}={text(said[name])}")
        elif not ((value == _NEUTRAL[name]) | np.isnan(value)).all():
            found.append(f"{name}={value.tolist()}")
    unsigned = text(said.get("_Unsigned")).lower()
    if (unsigned, dtype.base.kind) in (("true", "i"), ("false", "u")):
        found.append(f"_Unsigned={unsigned}")
    return ", ".join(found)
