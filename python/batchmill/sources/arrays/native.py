"""From the tables to native sources."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from batchmill import _core
from batchmill.schema import (
    Fixed,
    Spec,
    column_type,
    column_types,
    is_open,
    scalar_name,
    with_dtype,
)
from batchmill.sources.arrays.agreement import list_spec
from batchmill.sources.arrays.entries import (
    Array,
    Column,
    Decoder,
    Part,
    Readable,
    Runs,
    SlowColumn,
    encoded,
)
from batchmill.sources.callback import callback_source
from batchmill.sources.handover import array_handover
from batchmill.sources.views.view import arranged


def build(schema: dict[str, Spec], parts: Sequence[Part]) -> _core.Source:
    """A source of these columns, which each of the parts can read."""
    fast = {name: spec for name, spec in schema.items() if _are_all(Column, name, spec, parts)}
    apart = {name: spec for name, spec in schema.items() if name not in fast}
    sources = [_build_apart(name, spec, parts) for name, spec in apart.items()]
    sources[:0] = [_build_fast(fast, parts)] if fast or not apart else []
    return arranged(_core.zip(sources), fast | apart, schema)


def read_column(column: Readable, rows: np.ndarray | None = None) -> Any:
    """Some rows of one column, or all of them."""
    rows = np.arange(column.rows) if rows is None else rows
    if isinstance(column, SlowColumn):
        return column.read(rows)
    schema, file = {"": column.spec}, column.array.file if isinstance(column, Column) else None
    source = build(schema, [Part(file, column.rows, {"": column})])
    return _core.read(source, rows, array_handover(schema))[""]


def decoded(column: Column | SlowColumn, spec: Spec, decoder: Decoder) -> Column | SlowColumn:
    """With a decoder of the core's for its numbers, also if Python reads those."""
    if isinstance(column, Column):
        return replace(column, spec=spec, decoder=decoder)
    return replace(column, spec=spec, read=functools.partial(_decode, column.read, spec, decoder))


def viewed(column: Column | SlowColumn, dtype: np.dtype[Any]) -> Column | SlowColumn:
    """Its numbers as those of another dtype of the same size."""
    spec = with_dtype(column.spec, dtype)
    if isinstance(column, Column):
        return replace(column, spec=spec)
    return replace(column, spec=spec, read=functools.partial(_view, column.read, dtype))


def _view(read: Callable[[np.ndarray], Any], dtype: np.dtype[Any], rows: np.ndarray) -> Any:
    return read(rows).astype(dtype)


def _decode(
    read: Callable[[np.ndarray], Any], spec: Spec, decoder: Decoder, rows: np.ndarray
) -> Any:
    stored = np.asarray(read(rows))
    return read_column(
        Column(spec, Array.in_memory("memory", stored), 0, stored.itemsize, 0, decoder)
    )


def _are_all(kind: type[Column | Runs], name: str, spec: Spec, parts: Sequence[Part]) -> bool:
    """Whether the column is of that kind in every part, and of the spec's type."""
    columns, scalar = (part.columns[name] for part in parts), scalar_name(spec.dtype)
    return all(isinstance(c, kind) and scalar_name(c.spec.dtype) == scalar for c in columns)


def _build_apart(name: str, spec: Spec, parts: Sequence[Part]) -> _core.Source:
    if _are_all(Runs, name, spec, parts) and not is_open(spec):
        runs = [cast(Runs, part.columns[name]) for part in parts]
        if len({(id(run.steps.spec), run.places is None) for run in runs}) == 1:
            return _build_runs(name, spec, parts, runs)
    return _core.concat([_build_one(name, spec, part) for part in parts])


def _build_one(name: str, spec: Spec, part: Part) -> _core.Source:
    column = part.columns[name]
    assert isinstance(column, Readable)
    stored = {name: with_dtype(spec, column.spec.dtype)}
    if isinstance(column, Column):
        source = _build_fast(stored, [part])
    elif isinstance(column, Runs):  # The cast is of its steps.
        return _build_runs(name, spec, [part], [column])
    else:
        rows, read = _core.row_numbers(part.rows), column.read
        source = callback_source(rows, stored, lambda at: {name: read(at)}, part.name)
    if scalar_name(column.spec.dtype) == scalar_name(spec.dtype):
        return source
    return _core.select(source, [(column_type(name, spec), [0])])


def _build_runs(name: str, spec: Spec, parts: Sequence[Part], runs: list[Runs]) -> _core.Source:
    """The runs are alike in their steps."""
    steps: dict[str, Spec] = {}
    if runs[0].places:
        are_short = all(run.places and run.places.spec.dtype == np.int32 for run in runs)
        steps[f"{name}/indices"] = Fixed("int32" if are_short else "int64")
    steps[name] = with_dtype(runs[0].steps.spec, spec.dtype)
    inner, cuts = [], []
    for part, run in zip(parts, runs, strict=True):
        columns: dict[str, Any] = {name: run.steps, f"{name}/indices": run.places}
        inner.append(Part(part.file, run.steps.rows, columns, within=part.within))
        cuts.append((encoded(part.name), run.rows, run.steps.rows, run.offsets))
    base = build(steps, inner)
    if runs[0].places:
        lists = [column_type(key, list_spec(step)) for key, step in steps.items()]
        return _core.scattered(_core.segments(base, lists, cuts, []), column_type(name, spec))
    lengths = zip(getattr(spec, "shape", ()), getattr(runs[0].spec, "shape", ()), strict=False)
    sides = [own for common, own in lengths if common is None]
    return _core.segments(base, [column_type(name, spec)], cuts, sides)


def _build_fast(schema: dict[str, Spec], parts: Sequence[Part]) -> _core.Source:
    return _core.array_source(column_types(schema), [*schema], parts)
