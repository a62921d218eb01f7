"""What the two formats of pandas share: attributes, labels, and types on top of HDF5's."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from batchmill import _core, _pickles
from batchmill.columns import bytes_column
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.hdf5.bits import Attributes
from batchmill.formats.hdf5.columns import dataset_columns
from batchmill.formats.numpy import pickled_numpy
from batchmill.schema import Fixed
from batchmill.sources.arrays.entries import (
    Column,
    Entry,
    Runs,
    SlowColumn,
    Unreadable,
    fixed,
    join,
    text,
)
from batchmill.sources.arrays.native import read_column, viewed

# Describes a column that takes time, if it is wanted, while the frame's file is open.
Later: TypeAlias = Callable[[], Entry]

_TIME = re.compile(r"(datetime64|timedelta64)(?:\[(\w+))?.*")
_PLAIN = (str, bytes, int, float, np.number, np.bool_)
_AS_STORED = re.compile(r"(u?int|float|complex|bytes|string|str|integer)\d*")


@dataclasses.dataclass(slots=True)
class Contents:
    """What a frame offers. A label is None if it has no text."""

    rows: int
    columns: list[tuple[str | None, Entry | Later]]
    extras: dict[str, Later] = dataclasses.field(default_factory=dict)  # The index, and codes.


@dataclasses.dataclass(slots=True)
class Frame:
    """The group of one frame or series."""

    file: _core.File
    key: str
    group: Any

    @property
    def place(self) -> str:
        return f"{self.file.path}, frame {self.key!r}"

    @property
    def encoding(self) -> str:
        return attribute(self.group, "encoding") or "utf-8"

    def columns(self, name: str, dataset: Any) -> dict[tuple[str, ...], Entry]:
        return dataset_columns(self.file, dataset, join(self.key, name))

    def read(self, entry: Entry) -> Any:
        """All of a small column. Labels are compressed too, by a filter that h5py may lack."""
        if isinstance(entry, Unreadable):
            raise UnsupportedError(f"{self.place}: its labels cannot be read: {entry.reason}")
        return read_column(entry)

    def damage(self, cause: str) -> CorruptDataError:
        return CorruptDataError(f"{self.place}: it is damaged: {cause}")


def label(value: Any) -> str | None:
    """`str` of what pandas would give for this parsed label; None if that takes pandas to tell."""
    parts = value if isinstance(value, tuple) else (value,)
    plain = [pickled_numpy.as_numpy(p) if isinstance(p, _pickles.Call) else p for p in parts]
    for part, given in zip(plain, parts, strict=True):
        if given is not None and not isinstance(part, _PLAIN):
            return None
    plain = [part.item() if isinstance(part, np.generic) else part for part in plain]
    return str(tuple(plain) if isinstance(value, tuple) else plain[0])


def attribute(node: Any, name: str) -> str | None:
    """A text attribute, and "" for one of another type. PyTables writes None as a pickle."""
    value = Attributes(node).get(name)
    if value is None or (isinstance(value, bytes) and value == b"N." and not _is_utf8(node, name)):
        return None
    return text(value) if isinstance(value, bytes | str) else ""


def name_of(node: Any) -> str | None:
    """That of a series or an index. PyTables pickles one that is not text."""
    from h5py import Empty

    name = Attributes(node).get("name")
    if isinstance(name, bytes):
        is_pickle = name.endswith(b".") and not _is_utf8(node, "name")
        name = _pickles.parse(name).value if is_pickle else text(name)
    if isinstance(name, Empty):
        return ""
    return None if name is None else label(name)


def _is_utf8(node: Any, name: str) -> bool:
    """PyTables marks the text of Python 3 so, and never a pickle."""
    return bool(node.attrs.get_id(name).get_type().get_cset() == 1)


def pickled_attribute(node: Any, name: str) -> Any:
    value = Attributes(node)[name]
    return _pickles.parse(value).value if isinstance(value, bytes) else value


def typed(entry: Entry, pandas_type: str | None) -> Entry:
    """The column with the type that pandas noted for it. Zoned times stay in UTC."""
    if isinstance(entry, Unreadable) or pandas_type is None or _AS_STORED.fullmatch(pandas_type):
        return entry
    if time := _TIME.fullmatch(pandas_type):
        dtype = np.dtype(f"{time[1]}[{time[2] or 'ns'}]")
    elif pandas_type == "bool":
        dtype = np.dtype(bool)
    else:
        return Unreadable(f"it holds {pandas_type}. Convert it to numbers or datetimes")
    spec = entry.spec
    if (
        not isinstance(spec, Fixed)
        or isinstance(spec.dtype, str)
        or spec.dtype.itemsize != dtype.itemsize
    ):
        raise ValueError(f"{spec} cannot hold {pandas_type}")
    assert not isinstance(entry, Runs)
    return viewed(entry, dtype)


def split_block(block: Entry, count: int) -> list[Entry]:
    """A column for each of the `count` values in a row of the block."""
    if isinstance(block, Unreadable):
        return [block] * count
    spec = block.spec
    if not isinstance(spec, Fixed) or spec.shape not in ((count,), () if count == 1 else None):
        raise ValueError(f"a block of {spec} has {count} labels")
    if not spec.shape:
        return [block]
    one = fixed(spec.dtype, ())
    assert not isinstance(block, Runs)
    if isinstance(block, SlowColumn):
        return [
            dataclasses.replace(block, spec=one, read=_Picked(block.read, i, count))
            for i in range(count)
        ]
    array, offset, swap, decoder = block.array, block.offset, block.swap, block.decoder
    if len(array.shape) == 2:
        return [
            Column(one, array, offset, block.size, swap, decoder, index=i) for i in range(count)
        ]
    size = block.size // max(count, 1)
    return [Column(one, array, offset + i * size, size, swap, decoder) for i in range(count)]


@dataclasses.dataclass(slots=True)
class _Picked:
    read: Any
    index: int
    count: int

    def __call__(self, rows: np.ndarray) -> Any:
        block = self.read(rows)
        if isinstance(block, np.ndarray):
            return block[:, self.index]
        return bytes_column(block.values.tolist()[self.index :: self.count])
