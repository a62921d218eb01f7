"""Long work over many files: on several threads, with a progress bar, and quick to interrupt."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from batchmill import _core
from batchmill.base.threads import default_threads

T = TypeVar("T")
R = TypeVar("R")

QUIET_SECONDS = 1.0
# Work on fewer bytes than this is over before threads would have started.
SHORT_WORK = 1 << 20


def with_progress(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """The items, and a bar on standard error once they have taken a while."""
    deadline = time.monotonic() + QUIET_SECONDS
    rest = iter(items)
    for done, item in enumerate(rest, 1):
        yield item
        if done < total and time.monotonic() > deadline:
            from tqdm import tqdm

            yield from tqdm(rest, description, total, leave=False, initial=done, unit="file")


def map_files(
    work: Callable[[T, _core.Stop], R], items: Sequence[T], sizes: Sequence[int], description: str
) -> list[R]:
    """`work(item, stop)` for each item, in order. It should release the GIL and heed `stop`."""
    stop = _core.Stop()
    if max(sizes, default=0) < SHORT_WORK:
        return [work(item, stop) for item in with_progress(items, len(items), description)]

    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(default_threads(), "batchmill-open")
    try:
        results = executor.map(lambda item: work(item, stop), items)
        return list(with_progress(results, len(items), description))
    finally:
        stop.request()
        executor.shutdown(cancel_futures=True)
