"""Rebuilds the NumPy values that a parsed pickle describes, from their bytes alone."""

import math
import re
from typing import Any

import numpy as np

from batchmill._pickles import Call

_PLAIN_DTYPE = re.compile(r"[biufcSUO]\d{1,9}|[mM]8")
_UNIT = re.compile(r"[a-zA-Z]{1,7}")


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
    module, _, function = call.function.rpartition(".")
    if not module.startswith(("numpy.core.", "numpy._core.")):
        return None
    match function, call.args, call.state:
        case "scalar", (dtype, data), _:
            values = _array(dtype, data, (), "C")
            return None if values is None or values.dtype.hasobject else values[()]
        case "_reconstruct", _, (_, tuple(shape), dtype, bool(fortran), data):
            return _array(dtype, data, shape, "F" if fortran else "C")
        case "_frombuffer", (data, dtype, tuple(shape), "C" | "F" as order), _:
            return _array(dtype, data, shape, order)
    return None


def _array(pickled_dtype: Any, data: Any, shape: tuple[Any, ...], order: Any) -> np.ndarray | None:
    dtype = _dtype(pickled_dtype)
    if dtype is None:
        return None
    if len(shape) > 32 or not all(type(size) is int and 0 <= size < 2**44 for size in shape):
        raise ValueError("a NumPy array has an impossible shape")
    if dtype.hasobject and isinstance(data, list):
        return np.fromiter(data, object, len(data)).reshape(shape)
    stored = as_bytes(data)
    if stored is None or dtype.hasobject or len(stored) != dtype.itemsize * math.prod(shape):
        raise ValueError("a NumPy array's data does not fit its shape")
    return np.ndarray(shape, dtype, stored, order=order)


def _dtype(value: Any) -> np.dtype[Any] | None:
    match value:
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
