"""From the tables to native sources."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.schema import Spec, column_type, scalar_name, with_dtype
from batchmill.sources.arrays.tables import Column, Part, SlowColumn
from batchmill.sources.callback import callback_source
from batchmill.sources.handover import array_handover


def build(schema: dict[str, Spec], parts: Sequence[Part]) -> _core.Source:
    """A source of these columns, which each of the parts can read."""
    apart = [name for name, spec in schema.items() if not _is_uniform(name, spec, parts)]
    if not apart:
        return _build_fast(schema, parts)
    fast = {name: spec for name, spec in schema.items() if name not in apart}
    sources = [_core.concat([_build_one(n, schema[n], part) for part in parts]) for n in apart]
    if fast:
        sources.insert(0, _build_fast(fast, parts))
    number = {name: i for i, name in enumerate([*fast, *apart])}
    outputs = [(column_type(name, spec), [number[name]]) for name, spec in schema.items()]
    return _core.select(_core.zip(sources), outputs)


def read_column(column: Column | SlowColumn, rows: np.ndarray | None = None) -> Any:
    """Some rows of one column, or all of them."""
    rows = np.arange(column.rows) if rows is None else rows
    if isinstance(column, SlowColumn):
        return column.read(rows)
    schema = {"": column.spec}
    source = _build_fast(schema, [Part(column.array.file, column.rows, {"": column})])
    return _core.read(source, rows, array_handover(schema))[""]


def _is_uniform(name: str, spec: Spec, parts: Sequence[Part]) -> bool:
    """Whether the core reads the column from every part, and as the same type."""
    columns, scalar = (part.columns[name] for part in parts), scalar_name(spec.dtype)
    return all(isinstance(c, Column) and scalar_name(c.spec.dtype) == scalar for c in columns)


def _build_one(name: str, spec: Spec, part: Part) -> _core.Source:
    column = part.columns[name]
    assert isinstance(column, Column | SlowColumn)
    stored = {name: with_dtype(spec, column.spec.dtype)}
    if isinstance(column, Column):
        source = _build_fast(stored, [part])
    else:
        rows, read = _core.row_numbers(part.rows), column.read
        source = callback_source(rows, stored, lambda at: {name: read(at)}, part.name)
    if scalar_name(column.spec.dtype) == scalar_name(spec.dtype):
        return source
    return _core.select(source, [(column_type(name, spec), [0])])


def _build_fast(schema: dict[str, Spec], parts: Sequence[Part]) -> _core.Source:
    return _core.array_source([column_type(*column) for column in schema.items()], [*schema], parts)
