"""Arrow's record batches, in a file or a stream or in memory."""

import abc
import functools
import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.tables.file import IndexedTable, TableFile, published_index, remembered
from batchmill.formats.tables.types import (
    Branch,
    Storage,
    Stored,
    branches,
    leaf_of,
    pyarrow,
    unreadable,
)
from batchmill.schema import scalar_name
from batchmill.storage.files import OpenFile, edges_of
from batchmill.storage.manifest import Published

_CODECS = ("", "lz4", "zstd")
_SAMPLED = 10
_LAYOUT = _core.TableLayout


class _Batches(TableFile):
    def _describe(self, schema: Any) -> None:
        self.rows, self.notes, self.stored, self.unsure = (
            self._batches.rows,
            schema.metadata or {},
            {},
            {},
        )
        lacks = self._batches.missing()
        for branch, kind in branches(schema):
            own, missing = _stored(branch, kind, self.path), 0
            if lacks and max(branch.fields) >= len(lacks):
                raise CorruptDataError(f"{self.path}: its batches do not fit its schema")
            for step, field in enumerate(branch.fields if lacks else ()):
                level = sum(kind != _core.TableStep.struct for kind, _ in branch.steps[:step])
                missing |= lacks[field] << level
            reason = unreadable(self.path, branch.name, "is there twice") * (
                branch.name in self.stored
            )
            # Below a missing struct or fixed list, its values may count as missing too.
            self.unsure[branch.name] = missing & ~1
            known = own.leaf.missing | missing & 1
            self.stored[branch.name] = own._replace(
                leaf=replace(own.leaf, missing=known, reason=own.leaf.reason or reason)
            )

    @functools.cached_property
    def _batches(self) -> _core.ArrowBatches:
        return self._read()

    @abc.abstractmethod
    def _read(self) -> _core.ArrowBatches: ...

    def pieces(self, names: list[str], stop: _core.Stop) -> dict[str, _core.Pieces]:
        stored = {name: self.stored[name] for name in names}
        return {
            n: self._batches.leaf(s.storage, s.fields, s.index_width) for n, s in stored.items()
        }

    def codec(self, name: str) -> str:
        return _CODECS[self._batches.codec]


class ArrowFile(_Batches, IndexedTable):
    TAG = "arrow"

    def __init__(self, file: _core.File, published: Published | None = None) -> None:
        self.file, self.path, self.checksum = file, file.path, edges_of(file)
        self._published = published_index(published, self.TAG, self.checksum)
        try:
            self.__dict__["_batches"] = self._read()  # It says best what is wrong.
        except UnsupportedError as error:
            self.slow_path = f"{error}, so pyarrow loads all of it"
            self._describe(self._loaded.schema)
        else:
            self._describe(self._through_pyarrow(lambda reader: _readable(reader.schema)))

    def index(self, stop: _core.Stop) -> bytes:
        with OpenFile(self.file) as data:
            if data.at(0, 4) == b"FEA1":
                raise UnsupportedError(f"{self.path}: it is a Feather file of version 1")
        return _core.find_messages(self.file, stop)

    def _read(self) -> _core.ArrowBatches:
        if self.slow_path:
            return _exported(self._loaded)
        found = self._published or remembered(
            self.file, self.checksum, lambda: self.index(_core.Stop())
        )
        return _core.ArrowBatches(self.file, found)

    @functools.cached_property
    def _loaded(self) -> Any:
        table = self._through_pyarrow(lambda reader: reader.read_all())
        return table.unify_dictionaries()

    def _through_pyarrow(self, take: Callable[[Any], Any]) -> Any:
        arrow = pyarrow()
        with OpenFile(self.file) as data:
            try:
                if (mark := data.at(0, 6)).startswith(b"FEA1"):
                    from pyarrow import feather

                    return take(feather.read_table(_Reading(data)).to_reader())
                opener = arrow.ipc.open_file if mark == b"ARROW1" else arrow.ipc.open_stream
                return take(opener(_Reading(data)))
            except (arrow.ArrowException, OSError, ValueError) as error:
                raise CorruptDataError(f"{self.path}: it is damaged: {error}") from None


class ArrowTable(_Batches):
    """It shares the memory of the object that it was given."""

    def __init__(self, table: Any) -> None:
        self.table = table
        self._describe(table.schema)

    def _read(self) -> _core.ArrowBatches:
        return _exported(self.table)

    def sample(self) -> str:
        """Of the first and the last rows."""
        ends = (self.table.slice(0, _SAMPLED), self.table.slice(max(0, self.rows - _SAMPLED)))
        return digest([_as_text(column) for part in ends for column in part.columns])

    def digest(self) -> str:
        """Of all the memory that it shares."""
        arrays = [(a.offset, len(a), a) for column in self.table.columns for a in column.chunks]
        return digest(
            [(at, count, [_core.crc32c(b) for b in _buffers(array)]) for at, count, array in arrays]
        )


class Constants(ArrowTable):
    """Columns with one value in all the rows. Their indices are zeros that were never written."""

    def __init__(self, values: dict[str, Any], rows: int) -> None:
        arrow, self._values = pyarrow(), values
        zeros = arrow.array(np.zeros(rows, np.int8))
        columns = {
            name: arrow.nulls(rows)
            if value is None
            else arrow.DictionaryArray.from_arrays(zeros, [value], safe=False)
            for name, value in values.items()
        }
        super().__init__(arrow.table(columns))

    def __reduce__(self) -> tuple[Any, ...]:
        return Constants, (self._values, self.rows)


class _Reading(io.RawIOBase):
    """A file for pyarrow."""

    def __init__(self, data: OpenFile) -> None:
        self._data, self._at = data, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._data.size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        found = self._data.at(self._at, size)
        self._at += len(found)
        return found


def _readable(schema: Any) -> Any:
    """pyarrow decodes names and types only when it is asked for them."""
    list(branches(schema))
    return schema


def _exported(table: Any) -> _core.ArrowBatches:
    return _core.ArrowBatches([batch.__arrow_c_array__()[1] for batch in table.to_batches()])


def _stored(branch: Branch, kind: Any, place: str) -> Stored:
    types, index_width = pyarrow().types, 0
    if types.is_dictionary(kind):
        kind, index_width = kind.value_type, kind.index_type.byte_width
    leaf = leaf_of(branch, kind, place)
    if branch.lacking:
        leaf = replace(leaf, reason=unreadable(place, branch.name, f"is in {branch.lacking}"))
    layout, width = _LAYOUT.fixed, 1
    if types.is_boolean(kind):
        layout = _LAYOUT.bits
    elif str(kind).endswith("_view"):
        layout, width = _LAYOUT.views, 16
    elif str(kind).endswith(("string", "binary")):
        layout, width = _LAYOUT.strings, 8 if str(kind).startswith("large") else 4
    elif leaf.dtype is None:
        layout = _LAYOUT.nulls
    else:
        width = kind.byte_width
    own = Stored(
        leaf, Storage(branch.steps, layout, width), fields=branch.fields, index_width=index_width
    )
    if leaf.is_decimal:
        return own._replace(kind=_core.StoredAs.decimals, scale=kind.scale)
    scalar = "uint8" if leaf.dtype is None else scalar_name(leaf.dtype)
    return own._replace(scalar="int32" if (scalar, width) == ("int64", 4) else scalar)


def _buffers(array: Any) -> list[Any]:
    own = [buffer for buffer in array.buffers() if buffer is not None]
    return own + (_buffers(array.dictionary) if hasattr(array, "dictionary") else [])


def _as_text(column: Any) -> str:
    """The same however it is chunked, and in whichever of Arrow's layouts."""
    try:
        return repr(column.to_pylist())
    except (ValueError, OverflowError, NotImplementedError, TypeError, KeyError):
        return str(column.type)  # Python has no such value.
