"""pandas' table format: one compound dataset, with a field for each block or data column."""

import codecs
import dataclasses
from collections import defaultdict
from typing import Any

import numpy as np

from batchmill.columns import Bytes, bytes_column
from batchmill.errors import CorruptDataError
from batchmill.formats.pandas.frame import (
    Columns,
    Frame,
    attribute,
    pickled_attribute,
    split_block,
    typed,
)
from batchmill.schema import is_bytes
from batchmill.sources.arrays.native import read_column
from batchmill.sources.arrays.tables import (
    Array,
    Column,
    Described,
    Padding,
    SlowColumn,
    Unreadable,
    fixed,
    join,
    lookup,
    padded_text,
)


def table_columns(frame: Frame) -> Columns:
    group, table = frame.group, frame.group["table"]
    fields = frame.columns("table", table)
    by_label: dict[str, list[Described]] = defaultdict(list)
    for field in pickled_attribute(group, "values_cols"):
        labels = pickled_attribute(table, f"{field}_kind")
        block = typed(fields[(field,)], attribute(table, f"{field}_dtype"))
        for label, column in zip(labels, split_block(block, len(labels)), strict=True):
            if attribute(table, f"{field}_meta") == "category":
                column = _categorical(frame, field, column)
            elif not isinstance(column, Unreadable) and is_bytes(column.spec.dtype):
                column = _text(frame, table, field, column)
            by_label[frame.label(label)].append(column)

    # The levels of a MultiIndex of rows are stored as columns too.
    levels = pickled_attribute(group, "levels") if "levels" in group.attrs else 1
    index = {frame.label(level) for level in levels} if isinstance(levels, list) else set()
    ((_, labels),) = pickled_attribute(group, "non_index_axes")
    ordered = [frame.label(label) for label in labels]
    return len(table), [(name, by_label[name].pop()) for name in ordered if name not in index]


def _text(frame: Frame, table: Any, field: str, column: Column | SlowColumn) -> Described:
    """Text as UTF-8, and empty where it is missing."""
    mark = attribute(table, f"{field}_nan_rep")
    if mark is None:
        default = None if frame.group.attrs.get("data_col_nan_rep") else "nan"
        mark = attribute(frame.group, "nan_rep") or default
    encoding = codecs.lookup(frame.encoding).name
    missing = (mark or "").encode(encoding, "surrogateescape")
    if isinstance(column, Column):
        column = dataclasses.replace(column, decoder=padded_text(Padding.ZEROS, missing))
        if encoding in ("utf-8", "ascii"):
            return column
    reason = f"is recoded from {encoding} in Python"
    read = _Recoded(frame.place, column, encoding, missing)
    return SlowColumn(column.spec, column.rows, read, getattr(column, "reason", reason))


def _categorical(frame: Frame, field: str, codes: Described) -> Described:
    """The categories in place of their codes, which differ from file to file."""
    if isinstance(codes, Unreadable):
        return codes
    path = f"meta/{field}/meta"
    categories: Any = bytes_column([])
    if path in frame.group:  # pandas writes nothing if there are none.
        inner = Frame(frame.file, join(frame.key, path), frame.group[path])
        ((_, column),) = table_columns(inner)[1]
        if isinstance(column, Unreadable):
            return column
        categories = read_column(column)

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
    return dataclasses.replace(codes, spec=spec, decoder=decoder)


@dataclasses.dataclass(slots=True)
class _Recoded:
    place: str
    column: Column | SlowColumn
    encoding: str
    missing: bytes

    def __call__(self, rows: np.ndarray) -> Bytes:
        stored = [b"" if row == self.missing else row for row in read_column(self.column, rows)]
        try:
            return bytes_column([row.decode(self.encoding) for row in stored])
        except UnicodeError as error:
            raise CorruptDataError(f"{self.place}: {error}") from None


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
