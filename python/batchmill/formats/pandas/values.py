"""Columns whose stored values stand for others: text, categories and pickled objects."""

import codecs
import dataclasses
from typing import Any

import numpy as np

from batchmill import _pickles
from batchmill.columns import Bytes, bytes_column
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.formats.numpy import pickled_numpy
from batchmill.formats.pandas.frame import Frame, attribute
from batchmill.schema import Fixed, is_bytes
from batchmill.sources.arrays.leaves import Budget
from batchmill.sources.arrays.native import read_column
from batchmill.sources.arrays.tables import (
    Array,
    Column,
    Described,
    Padding,
    Runs,
    SlowColumn,
    Unreadable,
    fixed,
    lookup,
    padded_text,
)
from batchmill.sources.arrays.tree import Walk

_STEPS_PER_ROW = 1 << 16  # Bounds the work on a pickle that repeats its parts.


def as_text(frame: Frame, column: Described, mark: str | None) -> Described:
    """Text as UTF-8, and empty where it is `mark`. Any other column stays as it is."""
    if isinstance(column, Unreadable) or not is_bytes(column.spec.dtype):
        return column
    assert not isinstance(column, Runs)
    encoding = codecs.lookup(frame.encoding).name
    errors = attribute(frame.group, "errors") or "strict"
    missing = (mark or "").encode(encoding, "surrogateescape" if errors == "strict" else errors)
    if isinstance(column, Column):
        column = dataclasses.replace(column, decoder=padded_text(Padding.ZEROS, missing))
        if encoding in ("utf-8", "ascii"):
            return column
    reason = f"is recoded from {encoding} in Python"
    read = _Recoded(frame.place, column, encoding, missing)
    return SlowColumn(column.spec, column.rows, read, getattr(column, "reason", reason))


def missing_mark(node: Any, name: str) -> str:
    """What stands for missing text, by an attribute that may be absent or empty."""
    mark = attribute(node, name)
    return "nan" if mark is None else mark


def looked_up(frame: Frame, codes: Described, values: Described | None) -> Described:
    """The categories in place of their codes, which differ from file to file."""
    if isinstance(codes, Unreadable):
        return codes
    if isinstance(values, Unreadable):
        return values
    if values is not None and (not isinstance(values.spec, Fixed) or values.spec.shape):
        return Unreadable("its categories are not single values. Convert them to text")
    categories = bytes_column([]) if values is None else read_column(values)

    dtype: Any = "bytes"
    if isinstance(categories, Bytes):
        decoder = lookup(categories.values, np.r_[0, categories.offsets], has_missing=True)
    else:
        dtype = categories.dtype
        missing = {"f": "nan", "c": "nan", "m": "NaT", "M": "NaT"}.get(dtype.kind)
        steps = np.concatenate([np.array([missing or 0], dtype), categories])
        decoder = lookup(steps, np.arange(len(steps) + 1), has_missing=missing is not None)
    spec = fixed(dtype, ())
    if isinstance(codes, SlowColumn):
        return dataclasses.replace(
            codes, spec=spec, read=_LookedUp(frame.place, codes, spec, decoder)
        )
    assert isinstance(codes, Column)
    return dataclasses.replace(codes, spec=spec, decoder=decoder)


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


def object_column(place: str, items: np.ndarray) -> Described:
    """Parsed objects as a column, if they are all text, all numbers or all arrays."""
    rows = [_plain(item) for item in items.tolist()]
    if all(isinstance(row, str | bytes) or _is_missing(row) for row in rows):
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
        return column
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


@dataclasses.dataclass(slots=True)
class _LookedUp:
    place: str
    codes: SlowColumn
    spec: Any
    decoder: Any

    def __call__(self, rows: np.ndarray) -> Any:
        codes = np.asarray(self.codes.read(rows))
        array = Array.in_memory(self.place, codes)
        return read_column(Column(self.spec, array, 0, codes.itemsize, 0, self.decoder))
