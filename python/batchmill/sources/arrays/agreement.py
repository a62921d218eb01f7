"""Chooses columns, and checks that they agree: on their length, and from file to file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from batchmill import _core, schema
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.schema import Fixed, Spec, VarLen
from batchmill.sources.arrays.tables import Column, Entry, Part, Unreadable
from batchmill.sources.names import nearest_names

_MOST_LISTED = 40


def chosen(entries: Mapping[str, Any], names: list[str] | None, place: str) -> dict[str, Any]:
    """The entries that the user named, or all of them. Raises if one of those cannot be read."""
    if names is None:
        return dict(entries)
    for name in names:
        if name not in entries:
            raise SchemaError(f"{place}: there is no column {name!r}{nearest_names(name, entries)}")
        if isinstance(entries[name], Unreadable):
            raise UnsupportedError(unreadable(place, name, entries[name]).reason)
    return {name: entries[name] for name in names}


def column_names(columns: str | Iterable[str] | None) -> list[str] | None:
    if columns is None:
        return None
    names = [columns] if isinstance(columns, str) else list(columns)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"columns must be a list of names, not {columns!r}")
    if not names:
        raise ValueError("columns is empty; pass None to take them all")
    return names


def listing(items: Iterable[str]) -> str:
    items = list(items)
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def unreadable(place: str, name: str, entry: Unreadable) -> Unreadable:
    """The same, with a reason that names the place."""
    return Unreadable(f"{place}: column {name!r} cannot be read: {entry.reason}", entry.has_rows)


def part_of(file: _core.File | None, columns: dict[str, Entry], cure: str) -> Part:
    """The part with these columns, if they have the same number of rows."""
    part = Part(file, 0, columns)
    rows = {name: c.rows for name, c in columns.items() if not isinstance(c, Unreadable)}
    if columns and not rows:
        name, entry = next(iter(columns.items()))
        assert isinstance(entry, Unreadable)
        raise UnsupportedError(unreadable(part.name, name, entry).reason)
    if len(set(rows.values())) > 1:
        lengths = listing(f"{name!r} has {count}" for name, count in rows.items())
        raise SchemaError(f"{part.name}: the columns differ in their rows: {lengths}. {cure}")
    part.rows = next(iter(rows.values()), 0)
    return part


def common_schema(
    parts: Sequence[Part], cure: str
) -> tuple[dict[str, Spec], dict[str, Unreadable]]:
    """The columns that every part can read, in the first part's order, and the others."""
    left_out: dict[str, Unreadable] = {}
    for part in parts:
        for name, entry in part.columns.items():
            if isinstance(entry, Unreadable) and name not in left_out:
                left_out[name] = unreadable(part.name, name, entry)

    specs: dict[str, Spec] = {}
    for part in parts:
        found = {
            name: column
            for name, column in part.columns.items()
            if not isinstance(column, Unreadable) and name not in left_out
        }
        if part is parts[0]:
            specs = {name: column.spec for name, column in found.items()}
        if found.keys() != specs.keys():
            raise SchemaError(f"{part.name}: {_difference(specs, found)} {parts[0].name}. {cure}")
        for name, column in found.items():
            if column.spec is specs[name] or _same(column.spec, specs[name]):
                continue
            ragged = _ragged(column)
            if ragged is None or not _same(ragged, _ragged(parts[0].columns[name])):
                raise SchemaError(
                    f"{part.name}: column {name!r} is {column.spec}, but in {parts[0].name} it is "
                    f"{specs[name]}. {cure}"
                )
            specs[name] = ragged
    return specs, left_out


def _same(a: Spec, b: Spec | None) -> bool:
    return repr(a) == repr(b)


def _difference(expected: Mapping[str, Any], found: Mapping[str, Any]) -> str:
    lacks = listing(repr(name) for name in expected if name not in found)
    adds = listing(repr(name) for name in found if name not in expected)
    changes = [f"{verb} {names}" for verb, names in (("lacks", lacks), ("has", adds)) if names]
    return f"its columns differ: it {' and '.join(changes)}, unlike"


def _ragged(column: Entry) -> Spec | None:
    """The column's spec if the rows' lengths may vary, where it can be read so."""
    if not isinstance(column, Column) or not column.listed:
        return None
    if not isinstance(column.spec, Fixed):
        return column.spec
    return ragged_spec(column.spec.dtype, column.spec.shape[1:]) if column.spec.shape else None


def ragged_spec(dtype: Any, step_shape: tuple[int, ...]) -> Spec:
    return schema.Sequence(Fixed(dtype, step_shape)) if step_shape else VarLen(dtype)
