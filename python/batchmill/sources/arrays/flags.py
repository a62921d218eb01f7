"""The rule for missing values: outside floats, they are read only beside their flags."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from batchmill import _core
from batchmill.errors import CorruptDataError
from batchmill.schema import Spec
from batchmill.sources.arrays import native
from batchmill.sources.arrays.entries import (
    Aside,
    Column,
    Entry,
    Flag,
    Part,
    Readable,
    Runs,
    SlowColumn,
    aside,
    encoded,
    value_column,
)

_RUNS, _RUN_ROWS = 16, 256  # The sample, where finding a flag takes reading its column.


def offering_flags(columns: Mapping[str, Entry]) -> dict[str, Entry]:
    """With each flag beside its column, to be had by its name."""
    offered: dict[str, Entry] = {}
    for name, entry in columns.items():
        offered[name] = entry
        if isinstance(entry, Readable) and entry.flag:
            offered.setdefault(f"{name}/{entry.flag.ending}", aside(entry.flag.column))
    return offered


def settle_flags(parts: Sequence[Part], is_default: bool) -> None:
    """Gives all parts the flags that any has. A default schema has those that mark something."""
    for name, ending in _flagged(parts).items():
        columns, key = [_flag_in(part, name, ending) for part in parts], f"{name}/{ending}"
        is_shown = is_default and _marks_any(columns, ending == "mask")
        for part, column in zip(parts, columns, strict=True):
            if isinstance(part.columns.get(key), Aside | None):
                part.columns[key] = column if is_shown else aside(column)


def build_complete(schema: dict[str, Spec], parts: Sequence[Part]) -> _core.Source:
    """As `native.build`, but a value that is missing is an error unless its flag is there too."""
    alone = {n: e for n, e in _flagged(parts).items() if n in schema and f"{n}/{e}" not in schema}
    if not alone:
        return native.build(schema, parts)
    flags = [{f"{n}/{e}": _flag_in(part, n, e) for n, e in alone.items()} for part in parts]
    wider = [
        replace(part, columns=part.columns | own) for part, own in zip(parts, flags, strict=True)
    ]
    source = native.build(schema | {key: column.spec for key, column in flags[0].items()}, wider)
    for name, ending in reversed(alone.items()):
        cause = (
            f"{name!r} has no value there. Read {f'{name}/{ending}'!r} beside it, which tells such "
            "rows, or leave the column out"
        )
        source = _core.complete(source, ending == "mask", encoded(cause))
    return source


def _flagged(parts: Sequence[Part]) -> dict[str, str]:
    entries = (item for part in parts for item in part.columns.items())
    return {name: flag.ending for name, entry in entries if (flag := getattr(entry, "flag", None))}


def _flag_in(part: Part, name: str, ending: str) -> Readable:
    flag: Flag | None = getattr(part.columns.get(name), "flag", None)
    return flag.column if flag else constant(part.name, ending != "mask", part.rows)


def constant(place: str, value: bool, rows: int) -> Runs:
    one = value_column(place, value)
    assert one
    return Runs(one.spec, one, rows)


def _marks_any(columns: list[Readable], mark: bool) -> bool:
    """Flags that are stored as such are read whole, and others are sampled."""
    sampled = [c for c in columns if isinstance(c, SlowColumn) or getattr(c, "decoder", None)]
    whole = (c for c in columns if isinstance(c, Column) and not c.decoder)
    if any((native.read_column(column) == mark).any() for column in whole):
        return True
    sampled = sampled[:: -(-len(sampled) // _RUNS) or 1]
    for column in sampled:
        starts = np.linspace(
            0, max(0, column.rows - _RUN_ROWS), _RUNS // len(sampled), dtype=np.int64
        )
        rows = np.unique(starts[:, None] + np.arange(min(_RUN_ROWS, column.rows)))
        with contextlib.suppress(CorruptDataError):  # Reading those rows will say so.
            if (np.asarray(native.read_column(column, rows)) == mark).any():
                return True
    return False
