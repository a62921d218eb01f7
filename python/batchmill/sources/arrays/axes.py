"""Which way the rows of a file's arrays run."""

import dataclasses
import math
import operator
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np

from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.schema import LARGEST_ITEM, Fixed, is_bytes
from batchmill.sources.arrays.agreement import (
    counted,
    is_whole,
    list_spec,
    readable,
    repeating,
)
from batchmill.sources.arrays.entries import (
    NEW_AXIS,
    Array,
    Aside,
    Column,
    Entry,
    Part,
    Readable,
    Runs,
    SingleValue,
    SlowColumn,
    Turned,
    Unreadable,
    aside,
    fixed,
)
from batchmill.sources.arrays.native import read_column

One: TypeAlias = int | str | None
Axis: TypeAlias = One | tuple[One, One]
# The axis of a column's trajectories, and that of its rows. Where it has none, it repeats.
_Pair: TypeAlias = tuple[int | None, int | None]


def as_axis(axis: Any) -> Axis:
    def one(given: Any) -> One:
        if isinstance(given, bool) or not (
            isinstance(given, str | None) or hasattr(given, "__index__")
        ):
            raise TypeError(f"axis must be a number, a name, a pair of those or None, not {axis!r}")
        return given if isinstance(given, str | None) else operator.index(given)

    if not isinstance(axis, tuple | list):
        return one(axis)
    if len(axis) != 2 or axis[0] == axis[1]:
        raise ValueError(f"a pair of axes is that of trajectories and that of steps, unlike {axis}")
    return one(axis[0]), one(axis[1])


def arranged(
    part: Part, axis: Axis, cure: str, named: Collection[str], own: Mapping[str, Any] = {}
) -> list[Part]:
    """The part with rows along that axis, or a part for each trajectory.

    A column that is not `named` is left out if it does not fit. `own` has the axes of those that
    have their own, and of all if `axis` has names, as numbers.
    """
    paired = isinstance(axis, tuple)
    entries, pairs = dict(part.columns), dict[str, _Pair]()
    for name, entry in part.columns.items():
        given = own.get(name, axis)
        pair = given if isinstance(given, tuple) else (given, None) if paired else (None, given)
        if pair != (None, 0) and isinstance(entry, Aside):
            entries[name] = Unreadable("it repeats other columns", False)
        if not isinstance(entry, Readable):
            continue
        try:
            pairs[name] = _checked(f"{part.name}: column {name!r}", entry, pair)
            if axis == 0 and name not in named and isinstance(entry, Column):
                entry.array.native.check_rows()
        except (SchemaError, UnsupportedError) as error:
            if name in named:
                raise
            entries[name] = Unreadable.by(error)
            pairs.pop(name, None)

    def at(index: int, within: str) -> Part:
        piece = dataclasses.replace(part, columns=dict(entries), within=part.within + within)
        return _with_rows(piece, pairs, index, axis is None, named, cure)

    if not paired:
        return [at(0, "")]
    counts = {n: _shape(entries[n])[pair[0]] for n, pair in pairs.items() if pair[0] is not None}
    if len(set(counts.values())) != 1:
        at(0, "")  # It says why, if no column can be read.
        raise SchemaError(
            f"{part.name}: the columns differ in their trajectories: {counts}. {cure}"
        )
    if not max(counts.values()):  # Their axis stands in for that of the steps, to give no rows.
        pairs = {n: (pair[1], pair[0]) for n, pair in pairs.items() if pair[0] is not None}
        entries = {n: entry for n, entry in entries.items() if n in pairs}
        return [at(0, "")]
    return [at(index, f", trajectory {index}") for index in range(max(counts.values()))]


def _with_rows(
    part: Part,
    pairs: dict[str, _Pair],
    index: int,
    one_row: bool,
    named: Collection[str],
    cure: str,
) -> Part:
    repeats = {}
    for name, (outer, inner) in pairs.items():
        column = part.columns[name]
        assert isinstance(column, Readable)
        if inner is None:
            repeats[name] = column if outer is None else turned(column, NEW_AXIS, outer, index)
            part.columns[name] = Unreadable("it has no axis for rows to run along", missed=False)
        elif (outer, inner) != (None, 0):
            part.columns[name] = turned(column, inner, outer, index)
    has_steps = any(inner is not None for _, inner in pairs.values())
    is_sample = one_row and not has_steps
    part.rows = 1 if is_sample else counted(part, cure).rows
    for name, column in repeats.items():
        is_taken = pairs[name][0] is not None
        runs = Runs(column.spec, column, part.rows) if is_taken else _whole(column, part.rows)
        is_default = name in named or is_taken or one_row
        part.columns[name] = runs if is_default else aside(runs)
    part.columns = repeating(part.columns, part.rows, part.columns if one_row else named)
    return counted(part, cure) if is_sample else part


def _shape(column: Entry) -> tuple[int, ...]:
    assert isinstance(column, Readable)
    return column.array.shape if isinstance(column, Column) else (column.rows,)


def _checked(place: str, column: Readable, pair: tuple[Any, Any]) -> _Pair:
    if pair in ((None, 0), (None, None)):
        return pair
    if isinstance(column, SlowColumn):
        raise UnsupportedError(
            f"{place} {column.reason}, and so only along its first axis or whole. Write it again "
            "as a plain array"
        )
    rank = len(_shape(column))
    outer, inner = (axis if axis is None or axis >= 0 else axis + rank for axis in pair)
    if outer == inner or not all(axis is None or 0 <= axis < rank for axis in (outer, inner)):
        axes = " and ".join(str(axis) for axis in pair if axis is not None)
        raise SchemaError(
            f"{place} has the shape {_shape(column)}, so it has no axis {axes}. Give it one of its "
            "own with bm.Variable(path, axis=...)"
        )
    if not isinstance(column, Column) and (outer, inner) != (None, 0):
        raise UnsupportedError(f"{place} is made of lists, which are read only as rows or whole")
    return outer, inner


def turned(column: Readable, first: int, dropped: int | None = None, index: int = 0) -> Column:
    """With that axis of its array as the rows, and at `index` along the `dropped` one."""
    assert isinstance(column, Column)
    array, spec = column.array, column.spec
    rest = (axis for axis in range(len(array.shape)) if axis not in (first, dropped))
    view = Array(array.place, Turned(array, (first, *rest), index))
    if isinstance(spec, Fixed):
        spec = fixed(spec.dtype, view.shape[1:] + spec.shape[len(array.shape) - 1 :])
    flag = column.flag and column.flag._replace(
        column=turned(column.flag.column, first, dropped, index)
    )
    return dataclasses.replace(column, spec=spec, array=view, flag=flag)


def _whole(column: Readable, rows: int) -> Runs | Unreadable:
    step = column.spec
    if not isinstance(step, Fixed) or (is_bytes(step.dtype) and step.shape):
        return Runs(list_spec(step), column, rows)
    if column.rows * math.prod(step.shape) > LARGEST_ITEM:
        return Unreadable("it has over 2**40 values. Split the array")
    return Runs(fixed(step.dtype, (column.rows, *step.shape)), column, rows)


def as_rows(entry: Entry) -> Column | None:
    """A column whose array has the entry's numbers as its items, and a row as its first axis."""
    column = entry.steps if isinstance(entry, Runs) and is_whole(entry) else entry
    if not isinstance(column, Column) or column.index is not None:
        return None
    if column.flag or (column.decoder and column.decoder[0] not in ("unpacking", "times")):
        return None
    return column if column is entry else turned(column, NEW_AXIS)


def cut_by(
    place: str, steps: Readable, offsets: Entry, rows: int | None = None, kind: str | None = None
) -> Runs:
    """Rows of a flat column, by n + 1 "bounds", n "ends" or n "starts". Without a `kind` they are
    one of the first two: `rows` says which, or a first 0."""
    cuts = readable(
        place, "offsets", offsets.repeated(1) if isinstance(offsets, SingleValue) else offsets
    )
    if (
        not isinstance(cuts.spec, Fixed)
        or cuts.spec.shape
        or str(cuts.spec.dtype)[:3] not in ("int", "uin")
    ):
        raise SchemaError(f"{place}: its offsets must be one list of integers, not {cuts.spec}")
    ends = read_column(cuts).astype(np.int64)
    are_ends = len(ends) == rows or (len(ends) and ends[0] != 0 and len(ends) - 1 != rows)
    if kind == "starts":
        ends = np.append(ends, steps.rows)
    elif kind == "ends" or not len(ends) or (are_ends and not kind):
        ends = np.concatenate([[0], ends])
    for at in np.flatnonzero((np.diff(ends) < 0) | (ends[:-1] < 0))[:1]:
        raise CorruptDataError(
            f"{place}: its offsets fall from {ends[at]} to {ends[at + 1]} in row {at}"
        )
    if ends[-1] > steps.rows:
        raise CorruptDataError(
            f"{place}: its offsets run to {ends[-1]}, past its {steps.rows} values"
        )
    return Runs(list_spec(steps.spec), steps, len(ends) - 1, ends)
