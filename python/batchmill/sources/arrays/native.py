"""From the tables to native sources."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.packing import packer_for
from batchmill.schema import Spec, column_type
from batchmill.sources.arrays.tables import Column, Part, SlowColumn, encoded
from batchmill.sources.callback import callback_source


def build(schema: dict[str, Spec], parts: Sequence[Part]) -> _core.Source:
    """A source of these columns, which each of the parts can read."""
    slow = [n for n in schema if any(isinstance(part.columns[n], SlowColumn) for part in parts)]
    if not slow:
        return _build_fast(schema, parts)
    fast = {name: spec for name, spec in schema.items() if name not in slow}
    sources = [_core.concat([_build_one(name, part) for part in parts]) for name in slow]
    if fast:
        sources.insert(0, _build_fast(fast, parts))
    position = {name: i for i, name in enumerate([*fast, *slow])}
    outputs = [(column_type(name, spec), [position[name]]) for name, spec in schema.items()]
    return _core.select(_core.zip(sources), outputs)


def read_column(column: Column | SlowColumn, rows: np.ndarray | None = None) -> Any:
    """Some rows of one column, or all of them."""
    rows = np.arange(column.rows) if rows is None else rows
    if isinstance(column, SlowColumn):
        return column.read(rows)
    schema = {"": column.spec}
    source = _build_fast(schema, [Part(column.array.file, column.rows, {"": column})])
    return _core.read(source, rows, packer_for(schema))[""]


def _build_one(name: str, part: Part) -> _core.Source:
    column = part.columns[name]
    if isinstance(column, Column):
        return _build_fast({name: column.spec}, [part])
    assert isinstance(column, SlowColumn)
    read = column.read
    rows = _core.row_numbers(part.rows)
    return callback_source(rows, {name: column.spec}, lambda at: {name: read(at)}, part.name)


def _build_fast(schema: dict[str, Spec], parts: Sequence[Part]) -> _core.Source:
    return _core.array_source(
        [column_type(name, spec) for name, spec in schema.items()],
        [
            (encoded(part.name), part.rows, [_fields(part.columns[name]) for name in schema])
            for part in parts
        ],
    )


def _fields(column: Any) -> tuple[Any, ...]:
    extent = column.array.shape[1:]
    box = ((0,) * len(extent), extent) if column.index is None else ((column.index,), (1,))
    decoder = column.decoder and getattr(_core, column.decoder[0])(*column.decoder[1])
    return (
        column.array.native,
        *box,
        column.offset,
        column.size,
        column.swap,
        decoder,
        column.strings,
    )
