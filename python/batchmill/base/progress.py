"""Long work over many files: on several threads, with a progress bar, and quick to interrupt."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

from batchmill import _core
from batchmill.base.threads import default_threads

T = TypeVar("T")
R = TypeVar("R")

QUIET_SECONDS = 1.0
# Work on fewer bytes than this is over before threads would have started.
SHORT_WORK = 1 << 20
# The size of work that mostly waits for a network, and so is worth more threads than cores.
REMOTE_WORK = float("inf")
_WAITING_THREADS = 32

_stop: ContextVar[_core.Stop | None] = ContextVar("stop", default=None)


def with_progress(
    items: Iterable[T], total: int, description: str, unit: str = "file"
) -> Iterator[T]:
    """The items, and a bar on standard error once they have taken a while."""
    deadline = time.monotonic() + QUIET_SECONDS
    rest = iter(items)
    for done, item in enumerate(rest, 1):
        yield item
        if done != total and time.monotonic() > deadline:
            from tqdm import tqdm

            yield from tqdm(rest, description, total or None, leave=False, initial=done, unit=unit)


def map_files(
    work: Callable[[T, _core.Stop], R], items: Sequence[T], sizes: Sequence[float], description: str
) -> list[R]:
    """`work(item, stop)` for each item, in order. It should release the GIL and heed `stop`."""
    if outer := _stop.get():  # The threads are busy already.
        return [work(item, outer) for item in items]
    stop, largest = _core.Stop(), max(sizes, default=0)
    if largest < SHORT_WORK:
        return [work(item, stop) for item in with_progress(items, len(items), description)]

    from concurrent.futures import ThreadPoolExecutor

    threads = _WAITING_THREADS if largest == REMOTE_WORK else default_threads()
    executor = ThreadPoolExecutor(threads, "batchmill-open", _stop.set, (stop,))
    try:
        results = executor.map(lambda item: work(item, stop), items)
        return list(with_progress(results, len(items), description))
    finally:
        stop.request()
        executor.shutdown(cancel_futures=True)


def heed_stop() -> None:
    """Raises on a thread of `map_files` whose result is no longer wanted."""
    if stop := _stop.get():
        stop.throw_if_requested()
