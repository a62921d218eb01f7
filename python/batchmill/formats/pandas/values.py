"""Columns whose stored values stand for others: text, categories and pickled objects."""

import codecs
import dataclasses
import functools
from typing import Any

import numpy as np

from batchmill import _pickles
from batchmill.columns import Bytes, bytes_column
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.formats.numpy import pickled_numpy
from batchmill.formats.pandas.frame import Frame, attribute
from batchmill.schema import Fixed, is_bytes
from batchmill.sources.arrays.entries import (
    Array,
    Column,
    Entry,
    Flag,
    Padding,
    Runs,
    SlowColumn,
    Unreadable,
    fixed,
    lookup,
    padded_text,
)
from batchmill.sources.arrays.leaves import Budget
from batchmill.sources.arrays.native import decoded, read_column
from batchmill.sources.arrays.tree import Walk

_STEPS_PER_ROW = 1 << 16  # Bounds the work on a pickle that repeats its parts.


def as_text(frame: Frame, column: Entry, mark: str | None) -> Entry:
    """Text as UTF-8, which is missing where it is `mark`. Any other column stays as it is."""
    if isinstance(column, Unreadable) or not is_bytes(column.spec.dtype):
        return column
    assert not isinstance(column, Runs)
    encoding = codecs.lookup(frame.encoding).name
    errors = attribute(frame.group, "errors") or "strict"
    missing = (mark or "").encode(encoding, "surrogateescape" if errors == "strict" else errors)
    flag = Flag(_presence(column, missing)) if mark is not None else None
    if isinstance(column, Column):
        column = dataclasses.replace(column, decoder=padded_text(Padding.ZEROS, missing), flag=flag)
        if encoding in ("utf-8", "ascii"):
            return column
    reason = f"is recoded from {encoding} in Python"
    read = _Recoded(frame.place, column, encoding, missing)
    return SlowColumn(column.spec, column.rows, read, getattr(column, "reason", reason), flag=flag)


def _presence(column: Column | SlowColumn, missing: bytes) -> Column | SlowColumn:
    spec = fixed("bool", ())
    if isinstance(column, Column):
        return dataclasses.replace(column, spec=spec, decoder=("text_is_present", (missing,)))
    return dataclasses.replace(column, spec=spec, read=functools.partial(_differ, column, missing))


def _differ(column: SlowColumn, missing: bytes, rows: np.ndarray) -> np.ndarray:
    return np.array([row != missing for row in column.read(rows)], bool)


def missing_mark(node: Any, name: str) -> str:
    """What stands for missing text, by an attribute that may be absent or empty."""
    mark = attribute(node, name)
    return "nan" if mark is None else mark


def looked_up(frame: Frame, codes: Entry, values: Entry | None) -> Entry:
    """The categories in place of their codes, which differ from file to file."""
    if isinstance(codes, Unreadable):
        return codes
    if isinstance(values, Unreadable):
        return values
    if values is not None and (not isinstance(values.spec, Fixed) or values.spec.shape):
        return Unreadable("its categories are not single values. Convert them to text")
    categories = bytes_column([]) if values is None else read_column(values)

    assert not isinstance(codes, Runs)
    ends = np.arange(len(categories) + 2)
    flag = Flag(decoded(codes, fixed("bool", ()), lookup(ends[:-1] > 0, ends)))
    if isinstance(categories, Bytes):
        decoder = lookup(categories.values, np.r_[0, categories.offsets])
        return dataclasses.replace(decoded(codes, fixed("bytes", ()), decoder), flag=flag)
    missing = {"f": "nan", "c": "nan", "m": "NaT", "M": "NaT"}.get(categories.dtype.kind)
    steps = np.concatenate([np.array([missing or 0], categories.dtype), categories])
    column = decoded(codes, fixed(categories.dtype, ()), lookup(steps, ends))
    return column if missing else dataclasses.replace(column, flag=flag)


def unpickled(frame: Frame, name: str) -> np.ndarray:
    """The array that a dataset holds as one pickle. Its items are as they were parsed."""
    stored = frame.read(frame.columns(name, frame.group[name])[()])
    pickled = _pickles.parse(stored.values.tobytes()).value
    array = pickled_numpy.as_numpy(pickled) if isinstance(pickled, _pickles.Call) else None
    if not isinstance(array, np.ndarray):
        raise UnsupportedError(
            f"{frame.place}: {name} is a pickle of something else than a NumPy array. Write the "
            'frame with format="table"'
        )
    return array


def object_column(place: str, items: np.ndarray) -> Entry:
    """Parsed objects as a column, if they are all text, all numbers or all arrays."""
    rows = [_plain(item) for item in items.tolist()]
    flag = None
    if all(isinstance(row, str | bytes) or _is_missing(row) for row in rows):
        valid = np.array([isinstance(row, str | bytes) for row in rows], bool)
        flag = Flag(Column(fixed("bool", ()), Array.in_memory(place, valid), 0, 1))
        rows = [row if isinstance(row, str | bytes) else b"" for row in rows]
    if not rows:
        empty = Array.in_memory(place, np.zeros(0, "S1"))
        return Column(fixed("bytes", ()), empty, 0, 1, 0, padded_text(Padding.ZEROS))
    try:
        budget = Budget(_STEPS_PER_ROW * (len(rows) + 64))
        found = Walk(place, _plain, budget).columns({"values": rows})
    except SchemaError as error:
        return Unreadable(str(error))
    if isinstance(column := found.get("values"), Column):
        return dataclasses.replace(column, flag=flag)
    return Unreadable("it holds objects that are not all text, numbers or arrays. Convert it")


def _plain(item: Any) -> Any:
    value = pickled_numpy.as_numpy(item) if isinstance(item, _pickles.Call) else None
    return item if value is None else value


def _is_missing(item: Any) -> bool:
    match item:
        case _pickles.Name(name) | _pickles.Call(name):
            return name.startswith("pandas") and name.endswith((".NA", ".NaT", "_nat_unpickle"))
    return item is None or (isinstance(item, float | np.floating) and bool(np.isnan(item)))


@dataclasses.dataclass(slots=True)
class _Recoded:
    place: str
    column: Column | SlowColumn
    encoding: str
    missing: bytes

    def __call__(self, rows: np.ndarray) -> Bytes:
        stored = [b"" if row == self.missing else row for row in read_column(self.column, rows)]
        try:
            if self.encoding not in ("utf-8", "ascii"):
                stored = [row.decode(self.encoding).encode() for row in stored]
        except UnicodeError as error:
            raise UnsupportedError(f"{self.place}: {error}. Write it as UTF-8") from None
        return bytes_column(stored)
