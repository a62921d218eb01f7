"""Writing TFRecord files."""

import contextlib
import errno
import os
import weakref
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO, Self

from batchmill import _core
from batchmill.base.messages import warn
from batchmill.formats.custom.framings import LARGEST_RECORD
from batchmill.formats.tfrecord.example_columns import column_to_write
from batchmill.formats.tfrecord.source import compression_name
from batchmill.storage.paths import Path
from batchmill.storage.urls import is_url, shown

_PENDING_BYTES = 1 << 20


class TFRecordWriter:
    """Writes a TFRecord file, which appears, whole, when the writer is closed.

    `compression` is None, `"gzip"` or `"zlib"`. Integers and booleans become int64 lists, floats
    become float32 lists, and `bytes` and `str` (as UTF-8) become bytes lists; arrays are flattened.
    Leaving a `with` block by an exception discards what was written.

    >>> with bm.TFRecordWriter("train.tfrecord") as writer:
    ...     writer.write({"label": 1, "ids": [3, 14], "query": "shoes"})
    """

    __module__ = "batchmill"

    def __init__(self, path: Path, compression: str | None = None) -> None:
        window_bits = {"gzip": 31, "zlib": 15}.get(compression_name(compression))
        self._compressor = zlib.compressobj(wbits=window_bits) if window_bits else None
        if is_url(os.fsdecode(path)):
            raise ValueError(
                f"{shown(os.fsdecode(path))} is a URL. Write a local file, and upload that"
            )
        self._path = os.path.realpath(path)
        folder, name = os.path.split(self._path)
        # Hidden, so that a glob over the folder does not read it meanwhile.
        self._partial = os.path.join(folder, f".{name[:60]}.{os.urandom(6).hex()}.partial")
        if os.path.isdir(self._path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
        try:
            self._file = open(self._partial, "xb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        # A buffered file would be flushed a second time by a forked child that exits.
        self._pending = bytearray()
        self._owner = os.getpid()
        self._finished = False
        self._if_dropped = weakref.finalize(
            self, _dropped, self._file, self._partial, self._path, self._owner
        )

    def write(self, row: Mapping[str, Any]) -> None:
        """Writes one Example. A value that is None is left out.

        A `Ragged` or a list of lists is a feature list with a step for each member, and makes the
        record a SequenceExample.
        """
        columns = [column_to_write(name, [row[name]]) for name in row if row[name] is not None]
        self._append(_core.encode_records(columns, 1).data)

    def write_batch(self, batch: Mapping[str, Any]) -> None:
        """Writes a record for each row. Columns are as in a loader's batches, or lists of rows.

        A `Ragged` whose values are a `Ragged` or have several axes is a feature list.
        """
        rows = {name: len(column) for name, column in batch.items()}
        if len(set(rows.values())) > 1:
            raise ValueError(f"the columns differ in their numbers of rows: {rows}")
        if count := next(iter(rows.values()), 0):
            columns = [column_to_write(name, column) for name, column in batch.items()]
            self._append(_core.encode_records(columns, count).data)

    def write_record(self, record: bytes) -> None:
        """Writes any bytes as one record."""
        if memoryview(record).nbytes > LARGEST_RECORD:
            raise ValueError("a record must be smaller than 2 GiB")
        header, footer = _core.frame([record])
        self._append(b"".join([header, record, footer]))

    def close(self) -> None:
        """Finishes the file and gives it its name."""
        if self._finished:
            return
        self._append(b"")
        self._finished = True
        try:
            if self._compressor:
                self._pending += self._compressor.flush()
            self._flush()
            os.fsync(self._file.fileno())
            os.replace(self._partial, self._path)
        finally:
            self._discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is None:
            self.close()
        self._finished = True
        self._discard()

    def _append(self, frames: bytes | memoryview) -> None:
        if self._owner != os.getpid():
            raise RuntimeError("this writer was opened before a fork; open one in each process")
        if self._file.closed:
            raise ValueError("the writer is closed, or gave up its file after a failed write")
        try:
            self._pending += self._compressor.compress(frames) if self._compressor else frames
            if len(self._pending) >= _PENDING_BYTES:
                self._flush()
        except BaseException:
            self._discard()  # Part of a record may be in the file.
            raise

    def _flush(self) -> None:
        while self._pending:
            del self._pending[: self._file.write(self._pending)]

    def _discard(self) -> None:
        if self._owner == os.getpid() and self._if_dropped.detach():
            _remove(self._file, self._partial)


def _remove(file: BinaryIO, partial: str) -> None:
    with contextlib.suppress(OSError):
        file.close()
    with contextlib.suppress(FileNotFoundError):
        os.unlink(partial)


def _dropped(file: BinaryIO, partial: str, path: str, owner: int) -> None:
    if os.getpid() == owner:
        _remove(file, partial)
        warn(f"{path} was not written, because its TFRecordWriter was never closed")
