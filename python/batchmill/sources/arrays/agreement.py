"""Chooses columns, and checks that they agree: on their length, and from file to file."""

import copy
import dataclasses
import numbers
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from batchmill import _core, schema
from batchmill.base.messages import listing, nearest_names
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.schema import (
    Fixed,
    Spec,
    VarLen,
    column_type,
    dense_spec,
    is_bytes,
    is_open,
    is_real,
    with_dtype,
)
from batchmill.sources.arrays.entries import (
    Aside,
    Column,
    Entry,
    Part,
    Readable,
    Runs,
    SingleValue,
    SlowColumn,
    Unreadable,
    leaves_of,
)

P = TypeVar("P", bound=Part)


class Agreement(NamedTuple):
    """What the parts of a source have in common."""

    schema: dict[str, Spec]  # The columns that every part can read, in the first part's order.
    omitted: dict[str, Unreadable]
    mixed: dict[str, str]  # Those of the schema that need a cast, each with the error without one.


def chosen(entries: Mapping[str, Entry], names: list[str] | None, place: str) -> dict[str, Entry]:
    """The entries that the user named, or all of them. Raises if one of those cannot be read."""
    if names is None:
        return dict(entries)
    for name in names:
        if name not in entries:
            raise SchemaError(f"{place}: there is no column {name!r}{nearest_names(name, entries)}")
    return {name: named(place, name, entries[name]) for name in names}


def named(place: str, name: str, entry: Entry) -> Entry:
    """As `readable`, but a single value waits for the rows that it is to be repeated on."""
    return entry if isinstance(entry, SingleValue) and entry.value else readable(place, name, entry)


def readable(place: str, name: str, entry: Entry) -> Readable:
    """The column of an entry that the user named."""
    column = entry.describe() if isinstance(entry, Aside) else entry
    if isinstance(column, Unreadable):
        raise _error(place, name, column)
    return column


def _error(place: str, name: str, entry: Unreadable) -> Exception:
    return copy.copy(entry.error) or UnsupportedError(omitted(place, name, entry).reason)


def including(part: Part, names: list[str]) -> Part:
    """The part, able to read these columns."""
    columns = repeating(chosen(part.columns, names, part.name), part.rows, names)
    for name, rows in _rows(columns).items():
        if rows != part.rows:
            raise SchemaError(
                f"{part.name}: column {name!r} has {rows} rows, and the others have {part.rows}"
            )
    return dataclasses.replace(part, columns=part.columns | columns)


def repeating(columns: dict[str, Entry], rows: int, names: Container[str]) -> dict[str, Entry]:
    """With the single values among these names on each of so many rows."""
    return {
        name: entry.repeated(rows) if name in names and isinstance(entry, SingleValue) else entry
        for name, entry in columns.items()
    }


def column_names(columns: str | Iterable[str | int] | None) -> list[str] | None:
    if columns is None:
        return None
    given = [columns] if isinstance(columns, str) else list(columns)
    names = [str(name) for name in given if isinstance(name, str | numbers.Integral)]
    if len(names) != len(given):
        raise TypeError(f"columns must be a list of names, not {columns!r}")
    if not names:
        raise ValueError("columns is empty; pass None to take them all")
    return names


def omitted(place: str, name: str, entry: Unreadable) -> Unreadable:
    """Why the entry is not in the schema, with its place."""
    start = "" if entry.error else f"{place}: "  # An error names the place.
    return Unreadable(f"{start}column {name!r} cannot be read: {entry.reason}", entry.missed)


def part_of(file: _core.File | None, columns: dict[str, Entry], cure: str) -> Part:
    """The part with these columns, if they have the same number of rows."""
    return counted(Part(file, 0, columns), cure)


def counted(part: P, cure: str) -> P:
    """Sets the part's rows."""
    rows = _rows(part.columns)
    if part.columns and not rows:
        name, entry = max(part.columns.items(), key=lambda item: getattr(item[1], "missed", False))
        assert isinstance(entry, Unreadable)
        raise _error(part.name, name, entry)
    if len(set(rows.values())) > 1:
        rows = _without_stray_lists(part, rows)
    if len(set(rows.values())) > 1:
        lengths = listing(f"{name!r} has {count}" for name, count in rows.items())
        raise SchemaError(f"{part.name}: the columns differ in their rows: {lengths}. {cure}")
    part.rows = next(iter(rows.values()), 0)
    return part


def _without_stray_lists(part: Part, rows: dict[str, int]) -> dict[str, int]:
    """Where the arrays of a file agree, a list of another length beside them blocks only itself."""
    in_file = (
        n
        for n in rows
        if any(
            isinstance(c, SlowColumn) or (isinstance(c, Column) and c.array.file)
            for c in leaves_of(part.columns[n])
        )
    )
    lengths = {rows[name] for name in in_file}
    for name in rows if len(lengths) == 1 else ():
        if rows[name] not in lengths:
            cause = (
                f"{part.name}: {name!r} has {rows[name]} rows, and the arrays have {min(lengths)}"
            )
            part.columns[name] = Unreadable.by(SchemaError(cause))
    return _rows(part.columns)


def common_schema(parts: Sequence[Part], cure: str) -> Agreement:
    specs, left_out, mixed = agreement = Agreement({}, {}, {})
    for part in parts:
        for name, entry in part.columns.items():
            if isinstance(entry, Unreadable) and name not in left_out:
                left_out[name] = omitted(part.name, name, entry)

    seen = set()  # Groups repeat a few specs, which `fixed` keeps.
    for part in parts:
        for name in left_out.keys() & _rows(part.columns).keys():  # It is data in this file.
            left_out[name].missed = True
        found = {
            name: column
            for name, column in part.columns.items()
            if isinstance(column, Readable) and name not in left_out
        }
        if part is parts[0]:
            specs |= {name: column.spec for name, column in found.items()}
        if found.keys() != specs.keys():
            raise SchemaError(f"{part.name}: {_difference(specs, found)} {parts[0].name}. {cure}")
        for name, column in found.items():
            spec, first = column.spec, specs[name]
            if spec is first or (name, id(spec), type(column)) in seen or _same(spec, first):
                continue
            seen.add((name, id(spec), type(column)))
            differ = f"{part.name}: column {name!r} is {spec}, but in {parts[0].name} it is {first}"
            if str(spec.dtype) != str(first.dtype) and is_real(spec.dtype) and is_real(first.dtype):
                mixed.setdefault(name, f"{differ}. Cast it with select(..., dtype=). Or: {cure}")
                column = dataclasses.replace(column, spec=with_dtype(spec, first.dtype))
            if not _same(column.spec, first):
                ragged = _ragged(column)
                if is_open(first) or not _same(ragged, _ragged(parts[0].columns[name])):
                    ragged = _opened(first, column) if is_whole(parts[0].columns[name]) else None
                if ragged is None:
                    raise SchemaError(f"{differ}. {cure}")
                specs[name] = ragged
    return agreement


def _rows(columns: Mapping[str, Entry]) -> dict[str, int]:
    return {name: c.rows for name, c in columns.items() if isinstance(c, Readable)}


def _same(a: Spec | None, b: Spec | None) -> bool:
    return repr(a) == repr(b)


def _difference(expected: Mapping[str, Any], found: Mapping[str, Any]) -> str:
    lacks = listing(repr(name) for name in expected if name not in found)
    adds = listing(repr(name) for name in found if name not in expected)
    changes = [f"{verb} {names}" for verb, names in (("lacks", lacks), ("has", adds)) if names]
    return f"its columns differ: it {' and '.join(changes)}, unlike"


def _ragged(column: Entry) -> Spec | None:
    """The column's spec if the rows' lengths may vary, where it can be read so."""
    if not is_whole(column) and not (isinstance(column, Column) and column.listed):
        return None
    assert isinstance(column, Readable)
    if not isinstance(column.spec, Fixed):
        return column.spec
    return ragged_spec(column.spec.dtype, column.spec.shape[1:]) if column.spec.shape else None


def is_whole(column: Entry) -> bool:
    """Whether each row is all of an array, which has its own lengths in each part."""
    return (
        isinstance(column, Runs) and column.offsets is None and column.spec is not column.steps.spec
    )


def _opened(so_far: Spec, column: Readable) -> Spec | None:
    """For whole arrays that differ beyond their first axis."""
    spec = column.spec
    if not is_whole(column) or not isinstance(spec, Fixed) or is_bytes(spec.dtype):
        return None
    known = so_far.shape if isinstance(so_far, Fixed) else (None, *column_type("", so_far).shape)
    if len(known) != len(spec.shape) or str(so_far.dtype) != str(spec.dtype):
        return None
    lengths = zip(known, spec.shape, strict=True)
    return dense_spec(spec.dtype, [a if a == b else None for a, b in lengths])


def list_spec(step: Spec) -> Spec:
    is_dense = isinstance(step, Fixed) and not (is_bytes(step.dtype) and step.shape)
    return (
        ragged_spec(step.dtype, getattr(step, "shape", ())) if is_dense else schema.Sequence(step)
    )


def ragged_spec(dtype: Any, step_shape: tuple[int, ...]) -> Spec:
    return schema.Sequence(Fixed(dtype, step_shape)) if step_shape else VarLen(dtype)
