"""Reading a little of a file: its metadata, or a sample."""

import os
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self, cast

from batchmill import _core
from batchmill.base.progress import REMOTE_WORK
from batchmill.errors import CorruptDataError
from batchmill.storage.stored_bytes import StoredBytes, mismatch

if TYPE_CHECKING:
    from batchmill.storage.remote.file import RemoteFile


_EDGE = 4096
_LONGEST_READ = 1 << 30


def as_remote(file: _core.File) -> "RemoteFile | None":
    """Importing that class takes time, which programs that read local files need not spend."""
    return cast("RemoteFile", file) if file.remote else None


def cost_of(file: _core.File) -> float:
    """The size of some work on the whole file, for `map_files`."""
    return REMOTE_WORK if file.remote else file.size


def waiting_for(files: Iterable[_core.File]) -> float:
    """That of a look at these files, which is worth threads only over a network."""
    return REMOTE_WORK if any(file.remote for file in files) else 0


def read_at(file: _core.File, offset: int, size: int) -> bytes:
    """Bytes that lie inside the file, and are no metadata."""
    remote = as_remote(file)
    return remote.at(offset, size, keep=False) if remote else file.read_local(offset, size)


def read_all(file: _core.File, extents: list[tuple[int, int]]) -> list[bytes]:
    """The same for many, in one round trip."""
    if remote := as_remote(file):
        return remote.read_all(extents)
    return [file.read_local(*extent) for extent in extents]


def sample_of(file: _core.File, offset: int = 0, size: int | None = None) -> int:
    """The checksum of the start, the middle and the end of these bytes, or of the file."""
    size = file.size if size is None else size
    if size <= 3 * _EDGE:
        return _core.crc32c(read_at(file, offset, size) if size else b"")
    starts = (offset + third * (size - _EDGE) // 2 for third in range(3))
    return _core.crc32c(b"".join(read_at(file, start, _EDGE) for start in starts))


def edges_of(file: _core.File) -> int:
    """The checksum of the first and the last bytes, which a published index has too."""
    size = min(_EDGE, file.size)
    return _core.crc32c(
        read_at(file, 0, size) + read_at(file, file.size - size, size) if size else b""
    )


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

    def read_checked(self, stored: StoredBytes, place: str) -> bytes:
        """All that it holds, if its checksum is right."""
        data = self.read(stored, 0, stored.size, place)
        if stored.crc32 not in (None, zlib.crc32(data)):
            raise mismatch(stored, place)
        return data
