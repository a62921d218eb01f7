"""The one thread that drives every request of this process."""

import asyncio
import atexit
import concurrent.futures
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

from batchmill import _core
from batchmill.base.progress import heed_stop

T = TypeVar("T")

_BETWEEN_HEEDS = 0.05
_lock = threading.Lock()
_owner: int | None = None


def event_loop() -> asyncio.AbstractEventLoop:
    """Raises in a forked child, where using the parent's client would hang both processes."""
    if _owner not in (None, os.getpid()):
        raise RuntimeError(_core.FORKED)
    with _lock:
        return _started()


def run(function: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
    """Waits for it on any other thread. Ctrl-C ends the wait and the work."""
    loop = event_loop()
    heed_stop()
    future = asyncio.run_coroutine_threadsafe(function(*arguments), loop)
    try:
        while not concurrent.futures.wait([future], _BETWEEN_HEEDS).done:
            heed_stop()
        return future.result()
    finally:
        future.cancel()


async def together(works: Iterable[Awaitable[T]]) -> list[T]:
    """Their results in order. The first error ends them all."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


@functools.cache
def _started() -> asyncio.AbstractEventLoop:
    global _owner
    _owner = os.getpid()
    loop = asyncio.SelectorEventLoop()
    threading.Thread(target=loop.run_forever, name="batchmill.remote", daemon=True).start()
    atexit.register(_stop, loop)
    return loop


def _stop(loop: asyncio.AbstractEventLoop) -> None:
    """The client's own threads must not finish a request into an interpreter that is going."""

    async def cancel_all() -> None:
        for _ in range(2):  # Cancelling some starts others.
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()
            await asyncio.sleep(0.01)

    if _owner == os.getpid():
        concurrent.futures.wait([asyncio.run_coroutine_threadsafe(cancel_all(), loop)], 2)
