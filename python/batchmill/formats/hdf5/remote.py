"""h5py over a remote file. The reads that an index will take are foreseen, and made at once."""

import asyncio
import contextlib
import gc
import io
import struct
import threading
from collections.abc import Iterator
from typing import Any

from batchmill.storage.remote.event_loop import run
from batchmill.storage.remote.file import Extents, RemoteFile, may_wait

_SUPERBLOCK = b"\x89HDF\r\n\x1a\n"
# A node of the usual chunk index: its mark, its level and the number of its children. Two siblings
# follow, and then keys with an address between each two.
_NODE = struct.Struct("<5sBH16x")
_NODE_MARK = b"TREE\1"
_FAN_OUT = 64
# The index of a growing dataset in the newer format. These blocks end in addresses and a checksum.
_ARRAY_MARKS = (b"EAIB", b"EASB")
_ARRAY_BLOCK = 24 << 10
_UNDEFINED = 2**64 - 1

_waiting = threading.RLock()


class Stream(io.RawIOBase):
    """What h5py reads from. It loads indexes whole and keeps what it reads, if it `describes`."""

    def __init__(self, file: RemoteFile, describes: bool) -> None:
        self._file, self._describes = file, describes
        self._at = self._base = 0
        self._foreseen: set[int] = set()
        self._error: BaseException | None = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Raises the error of a read, whatever h5py has made of it."""
        try:
            with _without_collection() if may_wait.get() else contextlib.nullcontext():
                yield
        except Exception:
            if self._error is None:
                raise
        error, self._error = self._error, None
        if error:
            raise error

    def root(self, name: bytes) -> Any:
        from h5py import File, h5f, h5fd, h5p

        access = h5p.create(h5p.FILE_ACCESS)
        access.set_fileobj_driver(h5fd.fileobj_driver, self)
        return File(h5f.open(name, h5f.ACC_RDONLY, access))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._file.size)[whence]
        return self._at

    def readinto(self, out: Any) -> int:
        try:
            data = self._file.at(self._at, len(out), wait=may_wait.get(), keep=self._describes)
            if data == _SUPERBLOCK:
                self._base = self._at
            elif self._describes and (data[:4] in _ARRAY_MARKS or self._at not in self._foreseen):
                self._foresee(data)
        except BaseException as error:
            self._error = self._error or error
            raise
        memoryview(out).cast("B")[:] = data.ljust(len(out), b"\0")
        self._at += len(data)
        return len(data)

    def _foresee(self, block: bytes) -> None:
        """Loads what lies below a block of an index, a level at a time."""
        blocks = [block]
        while below := [e for b in blocks for e in self._children(b) if e[0] not in self._foreseen]:
            self._file.load(below := list(dict(below).items()), wait=may_wait.get())
            self._foreseen.update(offset for offset, _ in below)
            blocks = [self._file.at(*extent) for extent in below] if block[:5] == _NODE_MARK else []

    def _children(self, block: bytes) -> Extents:
        places, size = range(0), len(block)
        if block.startswith(_NODE_MARK) and size > _NODE.size:
            _, level, count = _NODE.unpack_from(block)
            key, rest = divmod(size - _NODE.size - 8 * _FAN_OUT, _FAN_OUT + 1)
            if level and key > 0 and not rest:
                places = range(_NODE.size + key, size, key + 8)[:count]
        elif block.startswith(_ARRAY_MARKS):
            places, size = range(size - 12, 13, -8), _ARRAY_BLOCK
        children = []
        for address in (int.from_bytes(block[at : at + 8], "little") for at in places):
            if 0 < address < self._file.size - self._base:
                children.append((self._base + address, size))
            elif address != _UNDEFINED:
                break
        return children


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A read waits for the event loop while it holds h5py's lock. If the loop's thread collected an
    h5py object meanwhile, each would wait for the other."""
    with _waiting:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            run(asyncio.sleep, 0)  # A collection that has begun there ends first.
            yield
        finally:
            if was_enabled:
                gc.enable()
