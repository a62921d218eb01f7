"""Writing TFRecord files."""

import errno
import os
import sys
import weakref
import zlib
from collections.abc import Mapping
from typing import Any, Self

from batchmill import _core
from batchmill.formats.custom.framings import LARGEST_RECORD
from batchmill.formats.tfrecord.example_columns import column_to_write
from batchmill.formats.tfrecord.source import compression_name
from batchmill.storage.drafts import Draft
from batchmill.storage.paths import Path
from batchmill.storage.urls import is_url, shown

_PENDING_BYTES = 1 << 20


class TFRecordWriter:
    """Writes a TFRecord file, which appears, whole, when the writer is closed.

    `compression` is None, `"gzip"` or `"zlib"`. Integers and booleans become int64 lists, floats
    become float32 lists, and `bytes` and `str` (as UTF-8) become bytes lists; arrays are flattened.
    A writer that is dropped, or still open when the program ends, is closed then. Leaving a `with`
    block by an exception discards what was written, and so does an exception that ends the program.

    >>> with bm.TFRecordWriter("train.tfrecord") as writer:
    ...     writer.write({"label": 1, "ids": [3, 14], "query": "shoes"})
    """

    __module__ = "batchmill"

    def __init__(self, path: Path, compression: str | None = None) -> None:
        window_bits = {"gzip": 31, "zlib": 15}.get(compression_name(compression))
        if is_url(os.fsdecode(path)):
            raise ValueError(
                f"{shown(os.fsdecode(path))} is a URL. Write a local file, and upload that"
            )
        if os.path.isdir(path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
        try:
            self._output = _Output(Draft(os.path.realpath(path)), window_bits)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        self._append = self._output.append
        weakref.finalize(self, self._output.abandon)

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
        self._output.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is None:
            self.close()
        self._output.discard()


class _Output:
    """A writer's file, which must outlive a writer that is dropped."""

    def __init__(self, draft: Draft, window_bits: int | None) -> None:
        self._draft = draft
        self._compressor = zlib.compressobj(wbits=window_bits) if window_bits else None
        self._pending = bytearray()
        self._is_over = False
        self._earlier_error = getattr(sys, "last_value", None)

    def append(self, frames: bytes | memoryview) -> None:
        if not self._draft.is_ours:
            raise RuntimeError("this writer was opened before a fork; open one in each process")
        if self._draft.file.closed:
            raise ValueError("the writer is closed, or gave up its file after a failed write")
        try:
            self._pending += self._compressor.compress(frames) if self._compressor else frames
            if len(self._pending) >= _PENDING_BYTES:
                self._draft.write([self._pending])
                self._pending = bytearray()
        except BaseException:
            self._draft.close()  # Part of a record may be in the file.
            raise

    def finish(self) -> None:
        if self._is_over:
            return
        self.append(b"")
        try:
            self._draft.write(
                [self._pending, self._compressor.flush() if self._compressor else b""]
            )
            os.fsync(self._draft.file.fileno())
            self._draft.commit()
        finally:
            self.discard()

    def discard(self) -> None:
        self._is_over = True
        self._draft.close()

    def abandon(self) -> None:
        """Python notes an exception that nothing caught as `sys.last_value`."""
        has_failed = getattr(sys, "last_value", None) is not self._earlier_error
        is_at_prompt = hasattr(sys, "ps1")
        if self._draft.is_ours and not self._draft.file.closed and (is_at_prompt or not has_failed):
            self.finish()
        self.discard()
