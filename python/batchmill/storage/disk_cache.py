"""`DiskCache`: fetched bytes, kept on a local disk.

Each object has one file: a table with a slot number and a checksum for each grain of the object,
and then the slots, in the order in which their grains arrived. Writers hold the lock of the
folder's ledger, which counts its bytes. Readers hold nothing, and believe only checksums.
"""

import contextlib
import fcntl
import os
import struct
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from batchmill import _core
from batchmill.base.arguments import as_bytes
from batchmill.storage.drafts import PRIVATE

_GRAIN = 64 << 10
_SUFFIX = ".blocks-1"  # It ends in the version of the format.
_ENTRY = struct.Struct("<II")  # The slot counts from 1, so that zeros mean no grain.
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

    @contextlib.contextmanager
    def _ledger(self) -> Iterator[int]:
        os.makedirs(self._folder, exist_ok=True)
        with (
            _writing,
            _opened(os.path.join(self._folder, "ledger"), os.O_RDWR | os.O_CREAT) as file,
        ):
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
            found = [
                (entry.stat(), entry.path) for entry in entries if entry.name.endswith(_SUFFIX)
            ]
        used = _COUNT.size + sum(status.st_size for status, _ in found)
        stale = sorted(
            ((s.st_mtime_ns, s.st_size, path) for s, path in found if s.st_mtime_ns < opened_ns),
            reverse=True,
        )
        if used + size > self._size:
            size += self._size // 64  # So that the next write need not count again.
        while stale and used + size > self._size:
            _, freed, path = stale.pop()
            os.unlink(path)
            used -= freed
        return used, bool(stale)


@dataclass(frozen=True)
class Shelf:
    """One object's place in a cache. Offsets are multiples of `grain`, and so are ends but the
    object's. Nothing here raises."""

    cache: DiskCache
    identity: str
    size: int
    opened_ns: int
    grain = _GRAIN

    def touch(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._path, ns=(time.time_ns(),) * 2)

    def take(self, offset: int, out: memoryview) -> list[tuple[int, int]]:
        """Fills in what it has, and gives the offset and size of each gap."""
        found: set[int] = set()
        with contextlib.suppress(OSError), _opened(self._path, os.O_RDONLY) as file:
            self._take(file, offset, out, found)
            self.touch()
        gaps: list[tuple[int, int]] = []
        for at in range(0, len(out), _GRAIN):
            if at not in found:
                start, before = (
                    gaps.pop() if gaps and sum(gaps[-1]) == offset + at else (offset + at, 0)
                )
                gaps.append((start, before + min(_GRAIN, len(out) - at)))
        return gaps

    def _take(self, file: int, offset: int, out: memoryview, found: set[int]) -> None:
        entries = self._entries(file, offset, len(out))
        runs: list[list[int]] = []  # The first grain, its slot, and how many follow on both.
        for grain, (slot, _) in enumerate(entries):
            if runs and (grain, slot) == (runs[-1][0] + runs[-1][2], runs[-1][1] + runs[-1][2]):
                runs[-1][2] += 1
            elif slot:
                runs.append([grain, slot, 1])
        for first, slot, count in runs:
            os.preadv(file, [out[first * _GRAIN :][: count * _GRAIN]], self._place(slot))
            for at in range(first * _GRAIN, (first + count) * _GRAIN, _GRAIN):
                if self._checksum(offset + at, out[at:][:_GRAIN]) != entries[at // _GRAIN][1]:
                    return os.unlink(self._path)
                found.add(at)

    def put(self, pieces: dict[int, memoryview]) -> None:
        """`pieces` has the bytes by their offset."""
        with contextlib.suppress(OSError), self.cache._ledger() as ledger:
            for offset, data in pieces.items():
                self._put(ledger, offset, data)
            self.touch()

    def _put(self, ledger: int, offset: int, data: memoryview) -> None:
        table = self._place(1)
        if not os.path.exists(self._path) and not self._reserve(ledger, table):
            return
        with _opened(self._path, os.O_RDWR | os.O_CREAT, PRIVATE) as file:
            end = os.fstat(file).st_size
            if end < table:
                os.ftruncate(file, end := table)
            entries = self._entries(file, offset, len(data))
            new = [grain for grain, (slot, _) in enumerate(entries) if not slot]
            first = -(-(end - table) // _GRAIN) + 1
            while new and not self._reserve(ledger, self._place(first + len(new)) - end):
                del new[len(new) // 2 :]
            grains = [data[grain * _GRAIN :][:_GRAIN] for grain in new]
            for slot, (grain, piece) in enumerate(zip(new, grains, strict=True), first):
                entries[grain] = slot, self._checksum(offset + grain * _GRAIN, piece)
            for at in range(0, len(grains), 1024):  # The most that one call takes.
                some = grains[at : at + 1024]
                if os.pwritev(file, some, self._place(first + at)) < sum(map(len, some)):
                    return
            os.pwrite(
                file, b"".join(_ENTRY.pack(*e) for e in entries), offset // _GRAIN * _ENTRY.size
            )

    def _reserve(self, ledger: int, size: int) -> bool:
        self.touch()  # Writing sets a time from a clock that lags.
        return self.cache._reserve(ledger, size, self.opened_ns)

    def _entries(self, file: int, offset: int, size: int) -> list[tuple[int, ...]]:
        length = -(-size // _GRAIN) * _ENTRY.size
        stored = os.pread(file, length, offset // _GRAIN * _ENTRY.size)
        return list(_ENTRY.iter_unpack(stored.ljust(length, b"\0")))

    def _checksum(self, offset: int, data: memoryview) -> int:
        return _core.crc32c(data, (int(self.identity, 16) + offset // _GRAIN) % 2**32)

    def _place(self, slot: int) -> int:
        return -(-self.size // _GRAIN) * _ENTRY.size + (slot - 1) * _GRAIN

    @property
    def _path(self) -> str:
        return os.path.join(self.cache._folder, self.identity + _SUFFIX)


@contextlib.contextmanager
def _opened(path: str, flags: int, mode: int = 0o666) -> Iterator[int]:
    descriptor = os.open(path, flags, mode)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
