"""Files, and the stretches of them that hold data."""

import os
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias, cast

from batchmill import _core
from batchmill.base.progress import REMOTE_WORK
from batchmill.errors import CorruptDataError

if TYPE_CHECKING:
    from batchmill.storage.remote.file import RemoteFile

# The number and the options of each filter, in the order of writing.
Filters: TypeAlias = Sequence[tuple[int, Sequence[int]]]

_EDGE = 4096
_LONGEST_READ = 1 << 30


def as_remote(file: _core.File) -> "RemoteFile | None":
    """Importing that class takes time, which programs that read local files need not spend."""
    return cast("RemoteFile", file) if file.remote else None


def cost_of(file: _core.File) -> float:
    """The size of some work on the whole file, for `map_files`."""
    return REMOTE_WORK if file.remote else file.size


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
        self._descriptor = -1 if self.file.remote else os.open(self.file.location, os.O_RDONLY)
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.file.remote:
            os.close(self._descriptor)

    def whole(self) -> StoredBytes:
        return StoredBytes(self.file, 0, self.size, self.size)

    def at(self, offset: int, size: int) -> bytes:
        """These bytes of the file, or as many as there are."""
        if remote := as_remote(self.file):
            return remote.at(offset, size)
        size = min(size, self.size - offset)
        starts = range(offset, offset + size, _LONGEST_READ) if offset >= 0 else ()
        return b"".join(
            os.pread(self._descriptor, min(_LONGEST_READ, offset + size - at), at) for at in starts
        )

    def edges(self) -> int:
        """The checksum of the first and the last bytes."""
        return _core.crc32c(self.at(0, _EDGE) + self.at(max(0, self.size - _EDGE), _EDGE))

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
