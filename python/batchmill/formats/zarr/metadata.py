"""What a Zarr array's JSON says, in either version. Damage raises a built-in error."""

import base64
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from batchmill.sources.arrays.entries import Shape

# The core's numbers for filters. gzip and LZ4 are framed otherwise than in HDF5.
ZLIB, SHUFFLE, _CRC32C = 1, 2, 65538
_FILTERS = {"zlib": ZLIB, "shuffle": SHUFFLE, "fletcher32": 3, "blosc": 32001, "zstd": 32015}
_FILTERS |= {"gzip": 65537, "crc32c": _CRC32C, "lz4": 65539}
_STRINGS = ("vlen-utf8", "vlen-bytes")
_CHANGE_NOTHING = ("bitround",)  # When they decode.
_FIELDS = {"zarr_format", "node_type", "shape", "data_type", "chunk_grid", "chunk_key_encoding"}
_FIELDS |= {"fill_value", "codecs", "attributes", "dimension_names", "storage_transformers"}
_TEXT_KINDS = {
    "fixed_length_utf32": ("U", 4),
    "null_terminated_bytes": ("S", 1),
    "raw_bytes": ("V", 1),
}
_TIME_KINDS = {"numpy.datetime64": "M8", "numpy.timedelta64": "m8"}


class NotReadError(Exception):
    """The array is sound, but has this, such as "the codec 'bz2'"."""


@dataclass
class Sharding:
    shape: Shape
    index_is_last: bool
    index_is_checked: bool
    index_dtype: str


@dataclass
class Metadata:
    shape: Shape
    dtype: np.dtype[Any]  # That of objects, for strings of any length.
    chunk_shape: Shape
    order: Shape  # The axes of a chunk, from the outermost.
    fill_value: Any
    prefix: str = ""  # Of each chunk's key.
    separator: str = "."
    filters: list[tuple[int, tuple[int, ...]]] = field(default_factory=list)
    sharding: Sharding | None = None
    holds_bytes: bool = False  # Its strings of any length are no text.

    def add_codec(self, name: str, options: dict[str, Any]) -> None:
        name = name.removeprefix("numcodecs.")
        self.holds_bytes |= name == "vlen-bytes"
        if name in _CHANGE_NOTHING or (name in _STRINGS and self.dtype.hasobject):
            return
        if name not in _FILTERS or options.get("location", "end") != "end":
            raise NotReadError(f"the codec {name!r}")
        size = (max(1, int(options.get("elementsize", 4))),) if name == "shuffle" else ()
        self.filters.append((_FILTERS[name], size))

    def fill_text(self) -> bytes:
        """The string of any length that a missing chunk holds."""
        value = self.fill_value if isinstance(self.fill_value, str) else ""
        return base64.standard_b64decode(value) if self.holds_bytes else value.encode()

    def fill(self) -> bytes:
        """The item that a missing chunk holds; empty for zeros."""
        value, dtype = self.fill_value, self.dtype
        if value is None and dtype.kind in "mM":
            value = "NaT"
        if value is None or value == "":
            return b""
        if dtype.kind in "SV":
            return base64.standard_b64decode(value).ljust(dtype.itemsize, b"\0")[: dtype.itemsize]
        if dtype.kind == "c":
            part = np.dtype(f"{dtype.str[0]}f{dtype.itemsize // 2}")
            real, imaginary = value
            return _number(real, part) + _number(imaginary, part)
        return _number(value, dtype)


def _number(value: Any, dtype: np.dtype[Any]) -> bytes:
    if dtype.kind == "f" and isinstance(value, str) and value.startswith("0x"):
        return np.array(int(value, 16), dtype.str.replace("f", "u")).tobytes()
    with np.errstate(all="ignore"):
        item = np.array(value, dtype)
    if item.shape:
        raise ValueError(f"the fill value {value!r} is no single value")
    return item.tobytes()


def lengths(given: Any, least: int = 0, rank: int | None = None) -> Shape:
    are_sound = all(type(n) is int and least <= n < 2**62 for n in given)
    if not are_sound or rank not in (None, len(given)):
        raise ValueError(f"{given} cannot be a shape here")
    return tuple(given)


def parsed(meta: dict[str, Any]) -> Metadata:
    return _version_3(meta) if "node_type" in meta else _version_2(meta)


def _version_2(meta: dict[str, Any]) -> Metadata:
    shape, given = lengths(meta["shape"]), meta["dtype"]
    dtype = np.dtype(given if isinstance(given, str) else _fields_of(given))
    order = tuple(range(len(shape)))[:: {"C": 1, "F": -1}[meta["order"]]]
    found = Metadata(
        shape, dtype, lengths(meta["chunks"], 1, len(shape)), order, meta["fill_value"]
    )
    found.separator = _separator(meta.get("dimension_separator") or ".")
    for codec in filter(None, [*(meta.get("filters") or ()), meta["compressor"]]):
        found.add_codec(codec["id"], codec)
    return found


def _fields_of(given: Any) -> list[tuple[Any, ...]]:
    return [
        (name, kind if isinstance(kind, str) else _fields_of(kind), *map(tuple, shape))
        for name, kind, *shape in given
    ]


def _separator(given: Any) -> str:
    if given not in (".", "/"):
        raise ValueError(f"{given!r} separates no chunk key")
    return str(given)


def _named(given: Any) -> tuple[str, dict[str, Any]]:
    return (
        (given, {}) if isinstance(given, str) else (given["name"], given.get("configuration", {}))
    )


def _version_3(meta: dict[str, Any]) -> Metadata:
    for name in meta.keys() - _FIELDS:
        if not (isinstance(meta[name], dict) and meta[name].get("must_understand") is False):
            raise NotReadError(f"the extension {name!r}")
    grid, sizes = _named(meta["chunk_grid"])
    keys, key_options = _named(meta["chunk_key_encoding"])
    if grid != "regular" or keys not in ("default", "v2") or meta.get("storage_transformers"):
        raise NotReadError("an irregular grid, keys of its own or a storage transformer")
    shape = lengths(meta["shape"])
    chunks, order = lengths(sizes["chunk_shape"], 1, len(shape)), tuple(range(len(shape)))
    found = Metadata(shape, _dtype(*_named(meta["data_type"])), chunks, order, meta["fill_value"])
    found.separator = _separator(key_options.get("separator", "/" if keys == "default" else "."))
    found.prefix = "c" if keys == "default" else ""

    codecs = list(map(_named, meta["codecs"]))
    if [name for name, _ in codecs] == ["sharding_indexed"]:
        options = codecs[0][1]
        found.sharding = _sharding(chunks, options)
        found.chunk_shape = lengths(options["chunk_shape"], 1, len(shape))
        if any(outer % inner for outer, inner in zip(chunks, found.chunk_shape, strict=True)):
            raise ValueError(f"chunks of {found.chunk_shape} do not tile a shard of {chunks}")
        codecs = list(map(_named, options["codecs"]))
    for name, options in codecs:
        if name == "transpose":
            found.order = tuple(found.order[axis] for axis in options["order"])
            if sorted(found.order) != list(order):
                raise ValueError(f"{options['order']} is no order of its axes")
        elif name == "bytes":
            found.dtype = found.dtype.newbyteorder(_byte_order(options))
        else:
            found.add_codec(name, options)
    return found


def _byte_order(options: dict[str, Any]) -> Any:
    return {"little": "<", "big": ">"}[options.get("endian", "little")]


def _dtype(name: str, options: dict[str, Any]) -> np.dtype[Any]:
    if name in ("string", "bytes", "variable_length_bytes"):
        return np.dtype(object)
    if name in _TEXT_KINDS:
        kind, width = _TEXT_KINDS[name]
        return np.dtype(f"{kind}{options['length_bytes'] // width}")
    if name in _TIME_KINDS:
        return np.dtype(f"{_TIME_KINDS[name]}[{options['scale_factor']}{options['unit']}]")
    if (
        name.rstrip("0123456789") not in ("bool", "int", "uint", "float", "complex")
        or name not in np.sctypeDict
    ):
        raise NotReadError(f"the type {name!r}")
    return np.dtype(name)


def _sharding(shape: Shape, options: dict[str, Any]) -> Sharding:
    codecs = dict(map(_named, options["index_codecs"]))
    if list(codecs) not in (["bytes"], ["bytes", "crc32c"]):
        raise NotReadError(f"an index of shards with the codecs {list(codecs)}")
    is_last = {"end": True, "start": False}[options.get("index_location", "end")]
    return Sharding(shape, is_last, "crc32c" in codecs, _byte_order(codecs["bytes"]) + "u8")


def strides_of(found: Metadata) -> tuple[Shape, int]:
    """Those of a decoded chunk, and its size."""
    sides = [found.chunk_shape[axis] for axis in found.order]
    steps = [found.dtype.itemsize * math.prod(sides[at:]) for at in range(len(sides) + 1)]
    return tuple(steps[1 + found.order.index(axis)] for axis in range(len(sides))), steps[0]
