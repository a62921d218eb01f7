"""`Records`: a format of the user's own, as a framing and a parser."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from batchmill import _core
from batchmill.columns import Batch, Bytes
from batchmill.formats.custom.dtype_parser import DtypeParser
from batchmill.formats.custom.framings import (
    FixedSize,
    FoundBy,
    Framing,
    FramingFunction,
    TFRecordFraming,
    as_framing,
)
from batchmill.formats.custom.native_parser import NativeParser
from batchmill.formats.custom.parser import Parser, RawParser
from batchmill.formats.custom.python_parser import PythonParser
from batchmill.sources.arrays import native
from batchmill.sources.arrays.entries import Array, Part, item_column
from batchmill.sources.records.source import RecordSource
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, expand_paths
from batchmill.storage.stored_bytes import StoredBytes


class Records(RecordSource):
    """Files of any format that is a run of records, read as one run of rows.

    `framing` finds the records: `FixedSize`, `LengthPrefixed`, `Delimited`, `TFRecordFraming`, or a
    function from a file (a read-only uint8 array) to `(offsets, lengths)`.

    `parser` turns them into columns: None for the `Bytes` column `"record"`, a NumPy dtype for a
    column per field, a function from `Bytes` to a batch, or a `NativeParser`.

    `on_error="skip"` leaves out the records that the framing finds cut or damaged.

    >>> layout = [("label", "u1"), ("image", "u1", (3, 32, 32))]
    >>> cifar = bm.Records("data_batch_*.bin", bm.FixedSize(3073), layout)
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        framing: Framing | FramingFunction,
        parser: DTypeLike | Callable[[Bytes], Batch] | NativeParser | None = None,
        *,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        self._frames = as_framing(framing)
        self._parser = _as_parser(parser)
        if isinstance(self._frames, FixedSize) and isinstance(self._parser, DtypeParser):
            size, described = self._frames.size, self._parser.dtype.itemsize
            if size != described:
                raise ValueError(
                    f"records have {size} bytes, but the dtype has {described}. For padding, give "
                    'np.dtype "offsets" and an "itemsize"'
                )
        super().__init__(
            expand_paths(paths, Access(storage_options, disk_cache, index), text_is_data=True),
            on_error,
            lambda: self._parser._find_schema(self._parsed_by),
            "TFRecord" if isinstance(self._frames, TFRecordFraming) else None,
        )

    def _framing(self) -> _core.Framing:
        return self._frames._native()

    def _index(self, files: list[_core.File]) -> list[_core.RecordIndex]:
        return self._frames._index(files, self._skip, self._access)

    def _build(self, names: list[str]) -> _core.Source:
        if not names:
            return _core.select(self._parsed_by(_core.raw_parser()), [])
        schema = {name: self._schema[name] for name in names}
        if parts := self._as_arrays():
            return native.build(schema, parts)
        return self._parser._build(self._parsed_by, schema)

    def _as_arrays(self) -> list[Part]:
        """The files as flat arrays, if that is what they are. A run of rows, such as a window of
        tokens, is then one copy."""
        frames, parser = self._frames, self._parser
        if not isinstance(frames, FixedSize) or not isinstance(parser, DtypeParser):
            return []
        if any(file.index.blocks for file in self._record_files):
            return []
        name, field = next(iter(parser.fields.items()))
        if len(parser.fields) > 1 or field.item.itemsize != frames.size or field.is_text:
            return []
        parts = []
        for file, rows in self._parts:
            if file is not None and rows > 0:
                stored = StoredBytes(file, frames.header, rows * frames.size, rows * frames.size)
                shape, strides = (rows, *field.shape), (frames.size, *field.strides)
                array = Array.strided(file.path, stored, frames.size, shape, strides, 0)
                parts.append(Part(file, rows, {name: item_column(array, field.item)}))
        return parts

    def _choices(self) -> Any:
        # What a function finds is known only from its indexes.
        frames: Any = self._frames
        if isinstance(frames, FoundBy):
            frames = [_core.crc32c(file.index) for file in self._record_files]
        return super()._choices(), frames, self._parser._choices()

    def _functions(self) -> list[object]:
        return [self._parser.function] if isinstance(self._parser, PythonParser) else []

    def _slow_paths(self, names: list[str]) -> list[str]:
        return self._parser._slow_paths() if names else []


def _as_parser(parser: Any) -> Parser:
    if parser is None:
        return RawParser()
    if isinstance(parser, NativeParser):
        return parser
    if callable(parser) and not isinstance(parser, type):
        return PythonParser(parser)
    try:
        dtype = np.dtype(parser)
    except TypeError as error:
        raise TypeError(
            f"parser must be None, a NumPy dtype, a function or a bm.NativeParser, not {parser!r}"
        ) from error
    return DtypeParser(dtype)
