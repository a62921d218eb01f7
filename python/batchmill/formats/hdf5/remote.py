"""h5py over a remote file."""

import asyncio
import contextlib
import gc
import io
import threading
from collections.abc import Iterator
from typing import Any

from batchmill.formats.hdf5.scout import SUPERBLOCK, fetch_below, fetch_from_root, index_leads
from batchmill.storage.remote.event_loop import run
from batchmill.storage.remote.file import RemoteFile

_waiting = threading.RLock()


class RemoteBytes(io.RawIOBase):
    """What h5py reads from. It loads indexes whole and keeps what it reads, if it `describes`."""

    def __init__(self, file: RemoteFile, describes: bool) -> None:
        self._file, self._describes = file, describes
        self._at = self._base = 0
        self._error: BaseException | None = None
        self._foresees = describes and not file.published
        if self._foresees:
            fetch_from_root(file)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Raises the error of a read, whatever h5py has made of it."""
        try:
            with _without_collection():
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
            data = self._file.at(self._at, len(out), keep=self._describes)
            if data == SUPERBLOCK:
                self._base = self._at
            elif self._foresees and (leads := list(index_leads(data))):
                fetch_below(self._file, self._base, leads)
        except BaseException as error:
            self._error = self._error or error
            raise
        memoryview(out).cast("B")[:] = data.ljust(len(out), b"\0")
        self._at += len(data)
        return len(data)


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A read waits for the event loop while it holds h5py's lock. If the loop's thread collected an
    h5py object meanwhile, each would wait for the other. Python cannot keep just one thread from
    collecting."""
    with _waiting:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            run(asyncio.sleep, 0)  # A collection that has begun there ends first.
            yield
        finally:
            if was_enabled:
                gc.enable()
