"""Files, and the stretches of them that hold data."""

import os
import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

from batchmill import _core
from batchmill.errors import CorruptDataError

# The number and the options of each filter, in the order of writing.
Filters: TypeAlias = Sequence[tuple[int, Sequence[int]]]

_EDGE = 4096


class StoredBytes(NamedTuple):
    """Bytes of a file that hold `size` bytes, as they are or through filters."""

    file: _core.File
    offset: int
    size: int
    stored_size: int
    filters: Filters = ()
    crc32: int | None = None


class OpenFile:
    """Reads a file's metadata. It holds a descriptor while its `with` block runs."""

    def __init__(self, file: _core.File) -> None:
        self.file = file
        self.path = file.path
        self.size = file.size

    def __enter__(self) -> Self:
        self._descriptor = os.open(self.file.location, os.O_RDONLY)
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._descriptor)

    def whole(self) -> StoredBytes:
        return StoredBytes(self.file, 0, self.size, self.size)

    def at(self, offset: int, size: int) -> bytes:
        """These bytes of the file, or as many as there are."""
        size = min(size, self.size - offset)
        return os.pread(self._descriptor, size, offset) if size > 0 and offset >= 0 else b""

    def read(self, stored: StoredBytes, start: int, size: int, place: str) -> bytes:
        """These bytes of what `stored` holds, or as many as there are."""
        end = min(start + size, stored.size)
        if not stored.filters:
            return self.at(stored.offset + start, end - start)
        # Deflate adds little to what it cannot compress, but a block begins with its tables.
        packed = self.at(stored.offset, min(stored.stored_size, 2 * end + _EDGE))
        try:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, max(end, 1))[start:end]
        except zlib.error as error:
            raise CorruptDataError(f"{place} at byte offset {stored.offset}: {error}") from None
