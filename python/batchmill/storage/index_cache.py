"""Indexes kept on disk. They are disposable: whatever goes wrong here only costs time.

They hold pieces of the data, such as inflate windows, so only their owner may read them.
"""

import contextlib
import fcntl
import os
import struct
from collections.abc import Iterator

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.errors import CorruptDataError
from batchmill.storage.drafts import PRIVATE, write_whole
from batchmill.storage.files import OpenFile, edges_of

_SAMPLED = 4096
_SAMPLES = 16
_COMPARED_WHOLE = 4 << 20
# After the index: the indexed file's inode, change time and checksum, and a digest of those and
# of all that must be the same in any case.
_TRAILER = struct.Struct("<QqI24s")


def cache_folder() -> str:
    if chosen := os.environ.get("BATCHMILL_CACHE"):
        return chosen
    import platformdirs

    return platformdirs.user_cache_dir("batchmill")


class CacheEntry:
    """The place for one file's index under some options. A newer index replaces an older one.

    `checked` says that every read compares the record's frame with the index.
    """

    def __init__(self, file: _core.File, options: object, checked: bool) -> None:
        name = digest(file.location if file.remote else os.path.realpath(file.location), options)
        self._file, self._checked = file, checked
        self._path = os.path.join(cache_folder(), f"{name}.index")
        self._facts: tuple[object, ...] = (name, file.version[1:])
        self._marks = (0, 0)  # A remote object's version says it all.
        if not file.remote:
            self._facts += (edges_of(file),)
            status = os.stat(file.location)
            self._marks = (status.st_ino, status.st_ctime_ns)

    def load(self) -> _core.RecordIndex | None:
        try:
            cached = _core.File(os.fsencode(self._path))
            with OpenFile(cached) as data:
                *marks, _ = _TRAILER.unpack(data.at(cached.size - _TRAILER.size, _TRAILER.size))
            index = _core.load_index(cached, self._trailer(*marks))
            is_checked = index is not None and self._checked and not index.damage
            return index if index and self._is_same_file(is_checked, *marks) else None
        except (OSError, CorruptDataError, struct.error):
            return None

    def load_bytes(self) -> bytes | None:
        """What `store_bytes` was given."""
        with contextlib.suppress(OSError, struct.error), open(self._path, "rb") as cached:
            stored = cached.read()
            sealed, trailer = stored[: -_TRAILER.size], stored[-_TRAILER.size :]
            *marks, _ = _TRAILER.unpack(trailer)
            if trailer == self._trailer(*marks) and self._is_same_file(False, *marks):
                return _unsealed(sealed)
        return None

    def store_bytes(self, data: bytes) -> None:
        self.store(_sealed(data))

    def store(self, index: _core.RecordIndex | bytes) -> bool:
        """Gives whether it could."""
        try:
            marks = (*self._marks, 0 if self._file.remote else self._checksum())
            write_whole(self._path, [index, self._trailer(*marks)], PRIVATE)
        except OSError:
            return False
        return True

    def _trailer(self, *marks: int) -> bytes:
        return _TRAILER.pack(*marks, digest(self._facts, marks).encode())

    def _is_same_file(self, is_checked: bool, inode: int, changed: int, crc: int) -> bool:
        # Tools can restore the modification time, but not the change time.
        if (inode, changed) == self._marks:
            return True
        # Samples will do for a renumbered file, if reading would show up a stale index.
        renumbered = inode != self._marks[0] and is_checked
        return (renumbered or self._file.size <= _COMPARED_WHOLE) and crc == self._checksum()

    def _checksum(self) -> int:
        """Of a small file, or of samples spread over a large one."""
        size = self._file.size
        with OpenFile(self._file) as data:
            if size <= _COMPARED_WHOLE:
                return _core.crc32c(data.at(0, size))
            starts = (size * (n + 1) // (_SAMPLES + 1) for n in range(_SAMPLES))
            return _core.crc32c(b"".join(data.at(start, _SAMPLED) for start in starts))

    @contextlib.contextmanager
    def claim(self) -> Iterator[bool]:
        """Gives False if another process is indexing this file. Death ends a claim."""
        lock_path = f"{self._path}.lock"
        with contextlib.ExitStack() as held:
            claimed = True
            try:
                os.makedirs(os.path.dirname(lock_path), exist_ok=True)
                lock = held.enter_context(open(lock_path, "ab"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held.callback(_remove, lock_path)
            except BlockingIOError:
                claimed = False
            except OSError:
                pass  # No folder or no locks here, so every process does its own work.
            yield claimed


def load_derived(kind: str, identity: str) -> bytes | None:
    """What `store_derived` was given for the data with this identity."""
    with contextlib.suppress(OSError), open(f"{cache_folder()}/{identity}.{kind}", "rb") as cached:
        return _unsealed(cached.read())
    return None


def store_derived(kind: str, identity: str, data: bytes) -> None:
    with contextlib.suppress(OSError):
        os.makedirs(cache_folder(), exist_ok=True)
        write_whole(f"{cache_folder()}/{identity}.{kind}", [_sealed(data)], PRIVATE)


def _sealed(data: bytes) -> bytes:
    return _core.crc32c(data).to_bytes(4) + data


def _unsealed(stored: bytes) -> bytes | None:
    return data if stored[:4] == _core.crc32c(data := stored[4:]).to_bytes(4) else None


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
