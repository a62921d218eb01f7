"""`DiskCache`: fetched bytes, kept on a local disk.

Each object has one file, a `Shelf` of the core, which reads it. Writers hold the lock of the
folder's ledger, which counts its bytes.
"""

import contextlib
import fcntl
import os
import struct
import threading
import time
from collections.abc import Iterator

from batchmill import _core
from batchmill.base.arguments import as_bytes

_SUFFIX, _VERSION = ".blocks-", 2
_LEDGER_BYTES = 4096
_COUNT = struct.Struct("<q")
_LOCK_SECONDS = 2.0
_RECOUNT_SECONDS = 5.0

_writing = threading.Lock()


class DiskCache:
    """Keeps up to `size` bytes of remote data in `folder`, for all of a user's processes.

    Once it is full, data makes way only for a source that was opened after its last use. So epochs
    over more than fits keep finding the same share. If it fails in any way, the data is fetched.

    >>> cache = bm.DiskCache("/scratch/batchmill", size="200GB")
    >>> train = bm.TFRecord("s3://lab/clicks/train-*", disk_cache=cache)
    """

    __module__ = "batchmill"

    def __init__(self, folder: str | os.PathLike[str], size: int | str = "200GB") -> None:
        self._folder = os.path.abspath(os.path.expanduser(folder))
        self._size = as_bytes(size, "size")
        self._counted_at: dict[int, float] = {}  # By the time of an opening.

    def __repr__(self) -> str:
        return f"bm.DiskCache({self._folder!r}, size={self._size})"

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return DiskCache, (self._folder, self._size)

    def _shelf(self, identity: str, size: int) -> _core.Shelf:
        path = os.path.join(self._folder, f"{identity}{_SUFFIX}{_VERSION}")
        shelf = _core.Shelf(os.fsencode(path), size, int(identity, 16) % 2**32)
        shelf.touch()
        return shelf

    def _put(self, shelf: _core.Shelf, pieces: dict[int, memoryview], opened_ns: int) -> None:
        """Keeps what fits of these bytes, by their offset, for a source that was opened then."""
        with contextlib.suppress(OSError), self._ledger() as ledger:
            shelf.touch()
            if not shelf.exists() and not (
                self._reserve(ledger, shelf.empty_bytes(), opened_ns) and shelf.create()
            ):
                return
            for offset, data in pieces.items():
                for start, size in shelf.gaps(offset, len(data)):
                    shelf.touch()
                    while size and not self._reserve(ledger, size, opened_ns):
                        size = size // 2 // _core.GRAIN * _core.GRAIN
                    shelf.put(start, data[start - offset :][:size])
            shelf.touch()

    @contextlib.contextmanager
    def _ledger(self) -> Iterator[int]:
        os.makedirs(self._folder, exist_ok=True)
        path = os.path.join(self._folder, "ledger")
        with _writing, open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "rb") as opened:
            file = opened.fileno()
            deadline = time.monotonic() + _LOCK_SECONDS  # Its holder may have been suspended.
            while not _try_lock(file):
                if time.monotonic() > deadline:
                    raise TimeoutError
                time.sleep(0.001)
            try:
                yield file
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # A forked child may share the descriptor.

    def _reserve(self, ledger: int, size: int, opened_ns: int) -> bool:
        """Counts bytes before they are written, so a crash only makes the count too high."""
        stored = os.pread(ledger, _COUNT.size, 0)
        used = _COUNT.unpack(stored)[0] if len(stored) == _COUNT.size else 0
        counted_at = self._counted_at.get(opened_ns)
        if (
            counted_at is None
            or not 0 < used <= 2 * self._size
            or (used + size > self._size and time.monotonic() > counted_at + _RECOUNT_SECONDS)
        ):
            used, has_stale = self._make_room(size, opened_ns)
            self._counted_at[opened_ns] = -_RECOUNT_SECONDS if has_stale else time.monotonic()
        fits = used + size <= self._size
        os.pwrite(ledger, _COUNT.pack(used + size * fits), 0)
        return fits

    def _make_room(self, size: int, opened_ns: int) -> tuple[int, bool]:
        """Gives the bytes in use, and whether more could make way."""
        with os.scandir(self._folder) as entries:
            statuses = {entry.path: entry.stat() for entry in entries if _SUFFIX in entry.name}
        found = [(s.st_atime_ns, 512 * s.st_blocks, path) for path, s in statuses.items()]
        used = _LEDGER_BYTES + sum(taken for _, taken, _ in found)
        stale = sorted((each for each in found if each[0] < opened_ns), reverse=True)
        if used + size > self._size:
            size += self._size // 64  # So that the next write need not count again.
        while stale and used + size > self._size:
            _, freed, path = stale.pop()
            os.unlink(path)
            used -= freed
        return used, bool(stale)


def _try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
