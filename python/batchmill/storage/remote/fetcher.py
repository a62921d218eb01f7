"""Carries out the fetches that the core queues."""

import asyncio
import contextlib
import errno
import functools
import os
import threading
import time
import weakref
from typing import Protocol

from batchmill import _core
from batchmill.errors import CorruptDataError
from batchmill.storage.remote.event_loop import event_loop

# How many run at once. Large ones fill a fast link with few; more would only delay the first.
_LARGE = 1 << 20
_LARGE_AT_ONCE, _SMALL_AT_ONCE = 24, 64


class Fetchable(Protocol):
    @property
    def key(self) -> int: ...

    async def fill(self, offset: int, out: memoryview, counts: _core.FetchCounts) -> None: ...


_lock = threading.Lock()
_files: weakref.WeakValueDictionary[int, Fetchable] = weakref.WeakValueDictionary()


def serve(file: Fetchable) -> None:
    """From now on, and for as long as the file lives."""
    loop = event_loop()
    with _lock:
        _fetcher(loop)
        _files[file.key] = file


@functools.cache
def _fetcher(loop: asyncio.AbstractEventLoop) -> "_Fetcher":
    return _Fetcher(loop)


class _Fetcher:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._large = asyncio.Semaphore(_LARGE_AT_ONCE)
        self._small = asyncio.Semaphore(_SMALL_AT_ONCE)
        self._tasks: set[asyncio.Task[None]] = set()
        loop.call_soon_threadsafe(loop.add_reader, _core.open_jobs(), self._take)

    def _take(self) -> None:
        for job in _core.take_jobs():
            task = asyncio.create_task(self._carry_out(job))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _carry_out(self, job: _core.Job) -> None:
        turn = self._large if job.size >= _LARGE else self._small
        try:
            async with contextlib.nullcontext() if job.urgent else turn:
                if (buffer := job.buffer()) is None:  # Nobody wants it any more.
                    return
                began = time.monotonic_ns()
                await _files[job.file_key].fill(job.offset, buffer.data, job.counts)
                job.counts.ns = time.monotonic_ns() - began
            job.succeed()
        except CorruptDataError as error:
            job.refuse(os.fsencode(str(error)))
        except OSError as error:
            job.fail(
                error.errno or errno.EIO, os.fsencode(error.filename or ""), error.strerror or ""
            )
        except BaseException as error:  # A thread may be waiting for it, whatever has happened.
            code = errno.ENOMEM if isinstance(error, MemoryError) else errno.ECANCELED
            job.fail(code, b"a remote file", repr(error))
