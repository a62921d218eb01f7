"""batchmill's loader: its speed, warm and cold, and how it treats the thread that trains."""

import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

from benchmarks.capped import Figures, Unavailable
from benchmarks.datasets import Dataset
from benchmarks.timing import calls_a_second, drain, time_epochs, warm_calls_a_second


def _bytes_in_flight(batch: float) -> float:
    """The default read-ahead of two threads, the batch in use, and the one being handed over."""
    return min(max(32 << 20, 3 * batch), 32 * batch) + 2 * batch


def epochs(data: Dataset, shuffle: bool, threads: int | None = None) -> Figures:
    loader = data.loader(shuffle=shuffle, num_threads=threads)
    figures = time_epochs(loader.__iter__, data.setup.seconds)
    stats, rows = loader.stats(), len(figures["rows"].hashes)
    index, decoding = data.index_bytes(rows), stats["decode_seconds"]
    allowed = _bytes_in_flight(stats["bytes"] / stats["batches"]) + 2 * (data.window or 0) + index
    return figures | {
        "epoch_ms": 1e3 * rows / figures["rate"],
        "window_mb": (data.window or 0) / 1e6,
        "allowed_mb": allowed / 1e6 + 64,
        "decoding_percent": 100 * decoding / (decoding + stats["fill_seconds"]),
        "stats": dict(stats),
    }


def opening(data: Dataset) -> Figures:
    """Files opened a second, with a loader built over them."""
    paths = data.paths
    rate = warm_calls_a_second(lambda: len(data.loader(data.open(paths))), data.setup.seconds)
    return {"rate": len(paths) * rate}


def first_epoch(data: Dataset, shuffle: bool) -> Figures:
    """From naming the files, with no index yet, to the last batch. The median of three."""
    times, openings = [], []
    for _ in range(3):
        with tempfile.TemporaryDirectory(dir=data.setup.derived("")) as empty:
            os.environ["BATCHMILL_CACHE"] = empty
            start = time.perf_counter()
            loader = data.loader(shuffle=shuffle)
            openings.append(1e3 * (time.perf_counter() - start))
            drain(loader)
            times.append(1e3 * (time.perf_counter() - start))
            del loader
            time.sleep(0.1)  # It was reading the next epoch ahead.
    return {"epoch_ms": statistics.median(times), "open_ms": statistics.median(openings)}


def stalls(data: Dataset) -> Figures:
    """Trains over several epochs with a step twice as long as a batch takes to make.

    The step sleeps, as one that waits for a GPU does.
    """
    loader = data.loader(shuffle=True)
    drain(loader)
    step = 2 / (len(loader) * calls_a_second(lambda: drain(loader), data.setup.seconds / 4))
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    next(batches)
    before, start, calls = loader.stats()["wait_seconds"], time.perf_counter(), []
    while len(calls) < 1.25 * len(loader) or time.perf_counter() - start < data.setup.seconds:
        time.sleep(step)
        called = time.perf_counter()
        batch = next(batches)
        calls.append(time.perf_counter() - called)
        del batch
    elapsed = time.perf_counter() - start
    return {
        "waiting_percent": 100 * (loader.stats()["wait_seconds"] - before) / elapsed,
        "in_next_percent": 100 * sum(calls) / elapsed,
        "longest_ms": 1e3 * max(calls),
        "step_ms": 1e3 * step,
    }


def _spin() -> None:
    for _ in range(20_000):
        pass


def _sleep() -> None:
    time.sleep(0.0005)


def _until_workers_rest(meanwhile: Callable[[], None]) -> tuple[float, float]:
    """How long other threads go on using the CPU, and the calls a second of `meanwhile` by then."""
    start = now = busy_until = time.perf_counter()
    used, calls, calls_while_busy = time.process_time() - time.thread_time(), 0, 0
    while now - busy_until < 0.04:
        meanwhile()
        now, calls = time.perf_counter(), calls + 1
        if (others := time.process_time() - time.thread_time()) > used + 1e-3:
            used, busy_until, calls_while_busy = others, now, calls
    if not calls_while_busy:
        raise Unavailable("the queue filled too quickly to time")
    return busy_until - start, calls_while_busy / (busy_until - start)


def beside_python(data: Dataset) -> Figures:
    """One worker fills a deep queue while the main thread sleeps, and while it spins in Python."""
    source = data.open(data.paths)
    probe = data.loader(source, shuffle=True, num_threads=1)
    probed = itertools.chain.from_iterable(itertools.repeat(probe))
    next(probed)
    seconds = max(0.05, data.setup.seconds / 10)
    # As deep as the worker gets in that time, within 256 MB.
    made = seconds * calls_a_second(probed.__next__, 2 * seconds)
    depth = 1 + int(min(made, 256e6 * probe.stats()["batches"] / probe.stats()["bytes"]))
    del probe, probed

    def fill(meanwhile: Callable[[], None]) -> tuple[float, float]:
        batches: Any = iter(data.loader(source, shuffle=True, num_threads=1, read_ahead=depth))
        next(batches)
        return _until_workers_rest(meanwhile)

    # New memory is slow to come by, and erratically so. While a full queue is held, the buffers of
    # a second one are kept for reuse.
    held = iter(data.loader(source, shuffle=True, num_threads=1, read_ahead=depth + 2))
    next(held)
    _until_workers_rest(_sleep)
    fill(_sleep)
    # A shared machine's speed drifts, so the two sides take many short turns.
    trials = [
        (fill(_sleep)[0], calls_a_second(_spin, seconds), *fill(_spin))
        for _ in range(max(2, round(7 * data.setup.seconds)))
    ]
    asleep, alone, spinning, beside = map(statistics.mean, zip(*trials, strict=True))
    return {
        "asleep_ms": 1e3 * asleep,
        "spinning_ms": 1e3 * spinning,
        "spins_alone": alone,
        "spins_beside": beside,
    }
