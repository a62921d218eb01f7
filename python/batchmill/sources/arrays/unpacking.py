"""Decoding stored numbers as their attributes say, the way xarray and netCDF4 do."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from batchmill.schema import Fixed, scalar_name
from batchmill.sources.arrays.entries import (
    Column,
    Entry,
    SingleValue,
    SlowColumn,
    Unreadable,
    fixed,
    text,
)
from batchmill.sources.arrays.native import decoded, viewed
from batchmill.sources.arrays.times import counting, nanoseconds_in
from batchmill.sources.meanings import Meaning

_FACTORS = {"scale_factor": 1, "add_offset": 0}
_MARKS = ("_FillValue", "missing_value")
ATTRIBUTES = {*_FACTORS, *_MARKS, "_Unsigned", "units", "calendar", "dtype", "DATETIME_UNIT"}

# What netCDF leaves where nothing was written, if a variable names no fill value.
UNWRITTEN = {"f4": 9.969209968386869e36, "f8": 9.969209968386869e36, "i2": -32767, "u2": 65535}
UNWRITTEN |= {"i4": -2147483647, "u4": 4294967295, "i8": -9223372036854775806}

_NUMPY_UNIT = re.compile(r"([1-9]\d{0,8})?([YMWDhm]|[munpfa]?s)")
_AS_STORED = "Pass unpack=False to have the stored numbers"


def unpacked(entry: Entry, dtype: np.dtype[Any], said: dict[str, Any]) -> Entry:
    """A column of stored values of that dtype, decoded by what the attributes `said` of them.

    `said["fill"]` is what the array holds where nothing was written.
    """
    if isinstance(entry, SingleValue) and entry.value:
        value = unpacked(entry.value, dtype, said)
        return replace(entry, value=value) if isinstance(value, Column) else value
    if not isinstance(entry, Column | SlowColumn):
        return entry
    notes: Any = dtype.base.metadata or {}
    if members := notes.get("enum"):
        return replace(entry, meaning=Meaning({int(code): text(n) for n, code in members.items()}))
    is_plain = isinstance(entry.spec, Fixed) and not getattr(entry, "decoder", None)
    if (
        dtype.base.itemsize == 2
        and dtype.base.kind in "iuV"
        and text(said.get("dtype")) == "bfloat16"
    ):
        if not isinstance(entry.spec, Fixed) or (
            isinstance(entry, SlowColumn) and dtype.base.kind not in "iu"
        ):
            return Unreadable(f"its bfloat16 values are stored as lists or bytes. {_AS_STORED}")
        return decoded(
            entry, fixed("float32", entry.spec.shape), ("unpacking", ("bfloat16", 1, 0, []))
        )
    if dtype.base.kind not in "iuf" or not said:
        return entry
    if (unit := text(said.get("DATETIME_UNIT", ""))) and dtype.base.str[1:] == "i8":  # PyTables'.
        if not _NUMPY_UNIT.fullmatch(unit) or not (is_plain or isinstance(entry, Column)):
            return Unreadable(f"its times in {unit!r} cannot be decoded. {_AS_STORED}")
        return viewed(entry, np.dtype(f"M8[{unit}]"))
    if not is_plain and said.keys() & {*_FACTORS, *_MARKS}:
        return Unreadable(f"its lists of numbers are packed. {_AS_STORED}")
    return _numbers(entry, said) if is_plain else _with_units(entry, said)


def _numbers(column: Column | SlowColumn, said: dict[str, Any]) -> Entry:
    assert isinstance(column.spec, Fixed)
    factors = {name: np.ravel(said[name]) for name in _FACTORS if name in said}
    marks = [np.ravel(said[name]) for name in _MARKS if name in said]
    if any(each.dtype.kind not in "iuf" for each in [*marks, *factors.values()]) or any(
        len(each) != 1 for each in factors.values()
    ):
        return Unreadable(f"the attributes that pack it are not single numbers. {_AS_STORED}")
    written = stored = np.dtype(column.spec.dtype)
    sign = {"true": "u", "false": "i"}.get(text(said.get("_Unsigned")).lower())
    if sign and written.kind in "iu":
        stored = np.dtype(f"{sign}{written.itemsize}")
    shape, time = column.spec.shape, _time(said)
    unwritten = UNWRITTEN.get(written.str[1:])
    if (factors or time or written.kind == "f") and unwritten and said.get("fill") == unwritten:
        marks.append(np.array([unwritten], written))
    marks = [each.astype(stored) if each.dtype == written else each for each in marks]
    missing = [float(mark) for each in marks for mark in each if not np.isnan(mark)]
    scale, offset = (float(factors.get(name, [neutral])[0]) for name, neutral in _FACTORS.items())
    packing = (scalar_name(stored), scale, offset, missing)
    if time:
        return decoded(column, fixed(time[0], shape), ("times", (*packing, *time[1:])))
    if factors or missing:
        column = decoded(column, fixed(_float_for(stored, factors), shape), ("unpacking", packing))
    elif stored != written or (written.itemsize == 1 and text(said.get("dtype")) == "bool"):
        column = viewed(column, stored if stored != written else np.dtype(bool))
    return _with_units(column, said)


def _time(said: dict[str, Any]) -> tuple[Any, ...] | None:
    """Its dtype and how it is counted, if it holds times."""
    units = text(said.get("units", ""))
    if text(said.get("dtype")).startswith("timedelta64") and (size := nanoseconds_in(units)):
        return "m8[ns]", size, 0, 0
    count = " since " in units and counting(units, _calendar(said))
    return ("M8[ns]", *count) if count else None


def _calendar(said: dict[str, Any]) -> str:
    return text(said.get("calendar", "standard")).strip().lower()


def _with_units(column: Column | SlowColumn, said: dict[str, Any]) -> Entry:
    units = " ".join(text(said.get("units", "")).split())
    units += f" in the calendar {_calendar(said)}" * (" since " in units)
    return replace(column, meaning=Meaning(units=units)) if units else column


def _float_for(stored: np.dtype[Any], factors: dict[str, np.ndarray]) -> str:
    """The type that xarray chooses."""
    if not factors:
        is_short = stored.itemsize <= (4 if stored.kind == "f" else 2)
    else:
        is_short = all(each.dtype == np.float32 for each in factors.values())
        if "add_offset" in factors:
            is_short &= len(factors) == 2 and (stored.kind == "f" or stored.itemsize != 4)
    return "float32" if is_short else "float64"
