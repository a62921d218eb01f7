"""From the values that users write to the three kinds of list that an Example has."""

import math
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.columns import Bytes, Ragged, bytes_column, lists_of
from batchmill.sources.callback import flatten

_TEXT = bytes | bytearray | memoryview | str
# An empty Python list has no type, so it is written as a feature with no kind.
_NOTHING = np.empty(0, "V1")


def column_to_write(
    name: str, column: Any
) -> tuple[bytes, _core.Kind, np.ndarray, list[np.ndarray]]:
    """`column` is an array, a tensor, `Ragged`, `Bytes`, or a list with a value for each row."""
    if not isinstance(name, str):
        raise TypeError(f"a feature's name must be a str, not {name!r}")
    try:
        column = _packed(column)
        values, offsets = flatten(column)
        kind, values = _typed(column, values)
    except (TypeError, ValueError, OverflowError) as error:
        kind_of_error = TypeError if isinstance(error, TypeError) else ValueError
        raise kind_of_error(f"feature {name!r} cannot be written: {error}") from error

    # Dense values, and single strings, are lists of equal length.
    if kind == _core.Kind.bytes and len(offsets) == 1:
        offsets.append(np.arange(len(offsets[0]), dtype=np.int64))
    elif values.ndim > 1 or not offsets:
        offsets.insert(0, np.arange(len(values) + 1, dtype=np.int64) * math.prod(values.shape[1:]))
    if len(offsets) > (3 if kind == _core.Kind.bytes else 2):
        raise ValueError(f"feature {name!r} nests lists deeper than a SequenceExample can")
    return name.encode(), kind, values, offsets


def _packed(column: Any) -> Any:
    """The column as an array, `Ragged` or `Bytes`."""
    if isinstance(column, Bytes):
        return column
    if isinstance(column, Ragged):
        return Ragged(_packed(column.values), column.offsets)
    if not isinstance(column, list | tuple):
        array = _as_array(column)
        if array.dtype.kind not in "SUOT":
            return array
        if array.ndim > 1:
            array = array.reshape(len(array), -1)
        column = array.tolist()

    if any(isinstance(row, _TEXT) for row in column):
        return bytes_column(column)
    rows: list[Any] = [
        row if isinstance(row, list | tuple | Ragged | Bytes) else _as_array(row) for row in column
    ]
    if all(isinstance(row, np.ndarray) and row.dtype.kind in "biuf" for row in rows):
        if len({row.shape for row in rows}) <= 1:
            return _joined([row[None] for row in rows])
        return Ragged(*lists_of([row.ravel() for row in rows], _joined))
    if any(
        isinstance(row, np.ndarray) and row.ndim == 0 and row.dtype.kind not in "SU" for row in rows
    ):
        raise TypeError("it must hold integers, floats, bytes or text, nested equally deep")
    members = [np.ravel(row) if isinstance(row, np.ndarray) else row for row in rows]
    return Ragged(*lists_of(members, _members_packed))


def _members_packed(rows: list[Any]) -> Any:
    """What lists hold, as one column."""
    if all(isinstance(row, Bytes) for row in rows):
        return bytes_column([string for row in rows for string in row])
    members = [member for row in rows for member in row]
    types = set(map(type, members))
    if types and types <= {int, float, bool}:
        return np.array(members, np.float64 if float in types else np.int64)
    return _packed(members)


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    typed = [array for array in arrays if array.size] or arrays
    if typed and all(array.dtype.kind != "f" for array in typed):
        typed = [_as_int64(array) for array in typed]  # uint64 with int64 would become float64.
    return np.concatenate(typed) if typed else _NOTHING


def _as_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        is_short = values.is_floating_point() and values.element_size() < 4
        values = values.float() if is_short else values
    return np.asarray(values)


def _as_int64(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint64 and values.size and values.max() >= 2**63:
        raise ValueError(f"{values.max()} does not fit int64")
    return values.astype(np.int64, copy=False)


def _typed(column: Any, values: np.ndarray) -> tuple[_core.Kind, np.ndarray]:
    while isinstance(column, Ragged):
        column = column.values
    if isinstance(column, Bytes):
        return _core.Kind.bytes, values
    if column is _NOTHING:
        return _core.Kind.none, values
    if values.dtype.kind in "biu":
        return _core.Kind.int64, _as_int64(values)
    if values.dtype.kind != "f":
        raise TypeError(f"an Example has no list for {values.dtype}; store array.tobytes() instead")
    try:
        with np.errstate(over="raise"):
            short = values.astype(np.float32, copy=False)
    except FloatingPointError:
        raise ValueError("it has a value too large for float32") from None
    if values.itemsize > short.itemsize:
        changed = (short != values) & (values == np.trunc(values)) & (np.abs(values) < 2**53)
        for value in values[changed][:1]:
            raise ValueError(
                f"an Example's floats are float32, in which {value:.0f} becomes "
                f"{np.float32(value):.0f}. Give it as an integer, or cast it to float32 first"
            )
    return _core.Kind.float32, short
