"""A small value that a process shares with its DataLoader workers, and with no one else."""

from __future__ import annotations

import fcntl
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd
from typing import Any

import msgpack
from torch.utils.data import get_worker_info

_SLOTS = 256  # Records share a block of memory, as each block takes a descriptor.
_SLOT_BYTES = (1 << 24) + 4096  # Fits any 3-byte length. Only written pages take memory.


class SharedRecord:
    """Holds tuples of numbers. It gets a slot in shared memory when a child process starts.

    A copy, or a child that is no worker (a rank, say), keeps the value and goes its own way.
    """

    def __init__(self, value: Any = None, slot: _Slot | None = None, children: int = 0) -> None:
        self.value = value
        self.children = children  # The processes started with this record. A child counts itself.
        self._slot = slot
        _records[id(self)] = self

    def __reduce__(self) -> tuple[Any, ...]:
        if get_spawning_popen() is None:
            with self.locked():
                return SharedRecord, (self.value,)
        self.prepare_for_child()
        return SharedRecord, (self.value, self._slot, self.children)

    def prepare_for_child(self) -> None:
        with self.locked():  # Brings the value up to date.
            self.children += 1
        if not self.is_shared():
            self._slot = _new_slot()

    def is_shared(self) -> bool:
        """Whether it has a slot, and this is the process that made it or one of its workers."""
        slot = self._slot
        return slot is not None and (slot[0].owner == os.getpid() or get_worker_info() is not None)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Reads `value`, and stores it if it is changed. The kernel frees a dead process's lock."""
        if self._slot is None or not self.is_shared():
            yield
            return
        block, offset = self._slot
        fcntl.lockf(block.fd, fcntl.LOCK_EX, 1, offset)
        try:
            if size := int.from_bytes(os.pread(block.fd, 3, offset)):
                self.value = msgpack.unpackb(os.pread(block.fd, size, offset + 3), use_list=False)
            before = self.value
            yield
            if self.value != before:
                data = msgpack.packb(self.value)
                os.pwrite(block.fd, len(data).to_bytes(3) + data, offset)
        finally:
            fcntl.lockf(block.fd, fcntl.LOCK_UN, 1, offset)


class _Block:
    """Nameless shared memory, which goes with the last process that holds it."""

    def __init__(self, fd: Any, owner: int) -> None:
        # A spawned child gets the descriptor in the wrapper that `__reduce__` put it in.
        self.fd: int = fd if isinstance(fd, int) else fd.detach()
        self.owner = owner
        weakref.finalize(self, os.close, self.fd).atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _Block, (DupFd(self.fd), self.owner)


_Slot = tuple[_Block, int]
_records: weakref.WeakValueDictionary[int, SharedRecord] = weakref.WeakValueDictionary()
_unused: list[_Slot] = []  # No slot is used twice: workers may outlive their parent's record.


def _new_slot() -> _Slot:
    if not _unused or _unused[-1][0].owner != os.getpid():
        if hasattr(os, "memfd_create"):
            fd = os.memfd_create("batchmill")
        else:  # On macOS, the nearest thing that can be locked is a file without a name.
            with tempfile.TemporaryFile() as file:
                fd = os.dup(file.fileno())
        block = _Block(fd, os.getpid())
        _unused[:] = [(block, number * _SLOT_BYTES) for number in reversed(range(_SLOTS))]
    return _unused.pop()


def _before_fork() -> None:
    for reference in _records.valuerefs():
        if (record := reference()) and get_worker_info() is None:
            record.prepare_for_child()


os.register_at_fork(before=_before_fork)
