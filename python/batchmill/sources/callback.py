"""Columns that Python code makes, a batch at a time: the slow path."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.columns import Batch, Bytes, Ragged
from batchmill.errors import SchemaError
from batchmill.schema import Fixed, Sequence, Spec, VarLen, column_types, storage_dtype
from batchmill.sources.indices import Int64s

# A column's values, and its offsets from the innermost level to the outermost.
Flat = tuple[np.ndarray, list[np.ndarray]]


def callback_source(
    base: _core.Source,
    schema: Mapping[str, Spec],
    function: Callable[[Any], Batch],
    what: str,
    explain: Callable[[Exception, Int64s], None] | None = None,
) -> _core.Source:
    """The rows of `base`, with the columns that `function` makes from its single column.

    Blocks are still decoded ahead on the pool, but `function` runs on the thread that asks for the
    batch. Over `_core.row_numbers(...)` it gets an int64 array of the rows wanted. `what` names it
    in errors. If it fails, `explain(error, rows)` may raise a better one.
    """
    types = column_types(schema)

    def call(values: np.ndarray, offsets: np.ndarray | None) -> list[Flat]:
        given = values.view(np.int64) if offsets is None else Bytes(values, offsets)
        batch = function(given)
        columns = []
        for (name, spec), expected in zip(schema.items(), types, strict=True):
            if name not in batch:
                raise SchemaError(f"{what} gave no column {name!r}, only {list(batch)}")
            flat = flatten(batch[name])
            if not _stores_as(flat, spec, expected):
                found = spec_of(batch[name])
                raise SchemaError(f"{what} gave {name!r} as {found}, but the schema has {spec}")
            if len(batch[name]) != len(given):
                raise SchemaError(
                    f"{what} gave {len(batch[name])} rows of {name!r} for {len(given)}"
                )
            columns.append(flat)
        return columns

    return _core.callback(base, types, call, explain)


def _stores_as(flat: Flat, spec: Spec, expected: _core.ColumnType) -> bool:
    values, offsets = flat
    found = (values.dtype, list(values.shape[1:]), len(offsets))
    return values.ndim > 0 and found == (storage_dtype(spec.dtype), expected.shape, expected.depth)


def flatten(column: Any) -> Flat:
    """Takes any column apart into contiguous NumPy arrays in native byte order."""
    offsets: list[np.ndarray] = []
    while isinstance(column, Ragged | Bytes):
        offsets.insert(0, np.ascontiguousarray(np.asarray(column.offsets), np.int64))
        column = column.values
    values = np.asarray(column)
    return np.asarray(values, values.dtype.newbyteorder("="), order="C"), offsets


def spec_of(column: Any) -> Spec:
    """The spec that describes this column. TypeError if it is none that a batch can hold."""
    if isinstance(column, Bytes):
        return Fixed("bytes")
    if isinstance(column, Ragged):
        step = spec_of(column.values)
        return VarLen(step.dtype) if isinstance(step, Fixed) and not step.shape else Sequence(step)
    values = np.asarray(column)
    if values.ndim == 0:
        raise TypeError(f"a column has a row for each record, but this is one value: {column!r}")
    return Fixed(values.dtype, values.shape[1:])
