"""What attributes say that stored numbers mean, and unpacking them as the CF conventions do."""

import dataclasses
from typing import Any

import numpy as np

from batchmill.base.digest import digest
from batchmill.base.messages import listing
from batchmill.schema import Fixed, scalar_name
from batchmill.sources.arrays.tables import (
    Column,
    Entry,
    Part,
    SingleValue,
    SlowColumn,
    Unreadable,
    fixed,
    text,
)

NEUTRAL = {"scale_factor": 1, "add_offset": 0, "_FillValue": np.nan, "missing_value": np.nan}


def add_column(
    part: Part, name: str, column: Entry, dtype: np.dtype[Any], said: dict[str, Any], unpack: bool
) -> None:
    """Adds it with what the attributes `said` of its values, which are of that dtype."""
    if unpack and dtype.base.kind in "iuf" and said.keys() & {*NEUTRAL, "_Unsigned"}:
        column = _unpacked(column, said)
        said = {key: value for key, value in said.items() if key not in (*NEUTRAL, "_Unsigned")}
    part.columns[name] = column
    if caveat := _caveat(dtype, said):
        part.caveats[name] = caveat
    if meaning := _meaning(dtype, said):
        part.meanings[name] = meaning


def _unpacked(column: Entry, said: dict[str, Any]) -> Entry:
    if isinstance(column, SingleValue) and column.value:
        value = _unpacked(column.value, said)
        return dataclasses.replace(column, value=value) if isinstance(value, Column) else value
    if isinstance(column, SlowColumn):
        return Unreadable(f"it {column.reason}, and so cannot be unpacked. Do that in map()")
    if not isinstance(column, Column) or column.decoder or not isinstance(column.spec, Fixed):
        return column
    numbers = {name: np.ravel(said[name]) for name in NEUTRAL if name in said}
    factors: dict[str, np.ndarray] = {
        name: numbers.pop(name) for name in ("scale_factor", "add_offset") if name in numbers
    }
    if any(each.dtype.kind not in "iuf" for each in [*numbers.values(), *factors.values()]) or any(
        len(each) != 1 for each in factors.values()
    ):
        return Unreadable("the attributes that pack it are not single numbers. Unpack it in map()")

    written = stored = np.dtype(column.spec.dtype)
    if written.kind in "iu" and (
        sign := {"true": "u", "false": "i"}.get(text(said.get("_Unsigned")).lower())
    ):
        stored = np.dtype(f"{sign}{written.itemsize}")
    marks = [each.astype(stored) if each.dtype == written else each for each in numbers.values()]
    missing = [float(mark) for each in marks for mark in each if not np.isnan(mark)]
    if not factors and not missing:
        return dataclasses.replace(column, spec=fixed(stored, column.spec.shape))
    scale, offset = (float(factors.get(n, [NEUTRAL[n]])[0]) for n in ("scale_factor", "add_offset"))
    decoder = "unpacking", (scalar_name(stored), scale, offset, missing)
    spec = fixed(_float_for(stored, factors), column.spec.shape)
    return dataclasses.replace(column, spec=spec, decoder=decoder)


def _float_for(stored: np.dtype[Any], factors: dict[str, np.ndarray]) -> str:
    """The type that xarray chooses."""
    if not factors:
        is_short = stored.itemsize <= (4 if stored.kind == "f" else 2)
    else:
        is_short = all(each.dtype == np.float32 for each in factors.values())
        if "add_offset" in factors:
            is_short &= len(factors) == 2 and (stored.kind == "f" or stored.itemsize != 4)
    return "float32" if is_short else "float64"


def _caveat(dtype: np.dtype[Any], said: dict[str, Any]) -> str | None:
    """What a reader of the stored values has to know."""
    is_opaque_pair = dtype.base.kind == "V" and dtype.base.itemsize == 2
    if is_opaque_pair or (dtype.kind in "iu" and text(said.get("dtype")) == "bfloat16"):
        return (
            "holds 2-byte values that may be bfloat16, and batches have only their bits. In map(), "
            "view them as uint16, shift those into the top of a uint32, and view that as float32"
        )
    if packing := _packing(dtype, said):
        return (
            f"has {packing}, which batches do not apply: they hold the stored numbers. Pass "
            "unpack=True"
        )
    return None


def _meaning(dtype: np.dtype[Any], said: dict[str, Any]) -> str | None:
    """What the numbers stand for, in words that are equal where files agree."""
    if dtype.metadata and (members := dtype.metadata.get("enum")):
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
    for name in filter(said.__contains__, NEUTRAL):
        value = np.asarray(said[name])
        if value.dtype.kind not in "iuf":
            found.append(f"{name}={text(said[name])}")
        elif not ((value == NEUTRAL[name]) | np.isnan(value)).all():
            found.append(f"{name}={value.tolist()}")
    unsigned = text(said.get("_Unsigned")).lower()
    if (unsigned, dtype.base.kind) in (("true", "i"), ("false", "u")):
        found.append(f"_Unsigned={unsigned}")
    return ", ".join(found)
