"""Rebuilds the NumPy values that a parsed pickle describes, from their bytes alone."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from batchmill._pickles import Call, Name

_PLAIN_DTYPE = re.compile(r"[biufcSUO]\d{1,9}|[mM]8")
_UNIT = re.compile(r"[a-zA-Z]{1,7}")
_STRING_DTYPE = "numpy._core._internal._convert_to_stringdtype_kwargs"
_MAX_RANK = 64


def as_bytes(value: Any) -> bytes | None:
    """The bytes, in any of the ways that pickle writes them."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):  # from Python 2
        return value.encode("utf-8", "surrogateescape")
    match value:
        case Call("_codecs.encode", (str(text), "latin1")):
            return text.encode("latin-1")
        case Call("__builtin__.bytes" | "builtins.bytes", ()):
            return b""
    return None


def as_numpy(call: Call) -> np.ndarray | np.generic | None:
    """The array or scalar; None if it is something else. ValueError if it contradicts itself.

    The items of an object array are left as they were parsed.
    """
    layout = _layout(call)
    dtype = layout and _dtype(layout.dtype)
    if layout is None or dtype is None:
        return None
    values = _array(layout, dtype)
    if call.function.endswith(".scalar"):
        return None if dtype.hasobject else values[()]
    return values


def bfloat16_bits(call: Call) -> np.ndarray | None:
    """The bits, if it is an array of the bfloat16 that ml_dtypes gives NumPy."""
    layout = _layout(call)
    match layout and layout.dtype:
        case Call("numpy.dtype", (Name("ml_dtypes.bfloat16"), *_), (_, "<" | "=", *_)) if layout:
            return _array(layout, np.dtype("<i2"))
    return None


class _Layout(NamedTuple):
    dtype: Any
    data: Any
    shape: tuple[Any, ...]
    order: Any = "C"
    axes: tuple[Any, ...] | None = None  # What transposes the stored array into the saved one.


def _layout(call: Call) -> _Layout | None:
    module, _, function = call.function.rpartition(".")
    if not module.startswith(("numpy.core.", "numpy._core.")):
        return None
    match function, call.args, call.state:
        case "scalar", (dtype, bytes() | str() | Call() as data), _:
            return _Layout(dtype, data, ())
        case "_reconstruct", _, (_, tuple(shape), dtype, bool(fortran), data):
            return _Layout(dtype, data, shape, "F" if fortran else "C")
        case "_frombuffer", (data, dtype, tuple(shape), "C" | "F" as order), _:
            return _Layout(dtype, data, shape, order)
        case "_frombuffer", (data, dtype, tuple(shape), "C" | "F" as order, None), _:
            return _Layout(dtype, data, shape, order)
        case "_frombuffer", (data, dtype, tuple(shape), "K", tuple(axes)), _:
            return _Layout(dtype, data, shape, "C", axes)
    return None


def _array(layout: _Layout, dtype: np.dtype[Any]) -> np.ndarray:
    _, data, shape, order, axes = layout
    if len(shape) > _MAX_RANK or not all(type(size) is int and 0 <= size < 2**44 for size in shape):
        raise ValueError("a NumPy array has an impossible shape")
    if dtype.hasobject and isinstance(data, list):
        return np.fromiter(data, object, len(data)).reshape(shape)
    stored = as_bytes(data)
    if stored is None or dtype.hasobject or len(stored) != dtype.itemsize * math.prod(shape):
        raise ValueError("a NumPy array's data does not fit its shape")
    values = np.ndarray(shape, dtype, stored, order=order)
    if axes is not None and not all(type(axis) is int for axis in axes):
        raise ValueError("a NumPy array has an impossible order of axes")
    return values if axes is None else values.transpose(axes)


def _dtype(value: Any) -> np.dtype[Any] | None:
    match value:
        case Call(function) if function == _STRING_DTYPE:
            return np.dtype(object)
        case Call("numpy.dtype", (str(code), *_), (_, "<" | ">" | "|" | "=" as order, *rest)):
            if not _PLAIN_DTYPE.fullmatch(code):
                return None
            match rest:
                case [*_, (_, (unit, int(count), _, _))] if code[0] in "mM":
                    name = (as_bytes(unit) or b"").decode("ascii")
                    code += f"[{count}{name}]" if _UNIT.fullmatch(name) else ""
            try:
                return np.dtype(object if code[0] == "O" else order + code)
            except TypeError:
                return None
    return None
