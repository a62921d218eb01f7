"""The Python threads of one pass, and how they end."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Self, TypeVar

T = TypeVar("T")

# User code may be stuck, so threads that were told to stop are waited for only so long.
_GRACE_SECONDS = 0.5
_GRACE_AT_EXIT_SECONDS = 2.0

_running: dict[threading.Thread, Callable[[], None]] = {}


class Crew:
    """Threads that end together: leaving the `with` block, or the program, calls `stop`."""

    def __init__(self, stop: Callable[[], None]) -> None:
        self._stop = stop
        self._threads: list[threading.Thread] = []
        self._pid = os.getpid()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()
        _join(self._threads, _GRACE_SECONDS)

    def start(self, name: str, target: Callable[[], None]) -> None:
        # The current GPU is a setting of each thread, and a new one would start on the first.
        cuda = sys.modules.get("torch.cuda")
        gpu = cuda.current_device() if cuda and cuda.is_initialized() else None
        thread = threading.Thread(target=self._run, args=(target, gpu), name=name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _run(self, target: Callable[[], None], gpu: int | None) -> None:
        _running[threading.current_thread()] = self._stop
        try:
            if gpu is not None:
                sys.modules["torch.cuda"].set_device(gpu)
            target()
        finally:
            del _running[threading.current_thread()]

    def wait_for(self, queue: SimpleQueue[T]) -> T:
        """Takes from a queue that these threads fill."""
        if self._pid != os.getpid():
            raise RuntimeError(
                "this iterator was started before a fork, and its threads stayed in the parent. "
                "Call iter() on the stream again."
            )
        return queue.get()


def stopped_error() -> RuntimeError:
    """Raised in the consumer of a stopped thread, which must not take the pass for complete."""
    return RuntimeError("this pass was stopped, as the interpreter is exiting")


def _join(threads: Iterable[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        if not sys.is_finalizing() and thread is not threading.current_thread():
            thread.join(max(0.0, deadline - time.monotonic()))


@atexit.register
def _stop_all() -> None:
    """Stops the threads, as one that is still in C++ code at exit can abort the process."""
    running = _running.copy()
    for stop in running.values():
        stop()
    _join(running, _GRACE_AT_EXIT_SECONDS)
