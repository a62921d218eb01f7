"""How readers are timed. A reader is a function that starts one epoch of batches."""

import gc
import itertools
import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from benchmarks.capped import Figures, peak_private_mb
from benchmarks.checksum import Rows, count_rows, hash_rows

Reader = Callable[[], Iterable[Any]]


def calls_a_second(work: Callable[[], object], seconds: float) -> float:
    """Calls `work` back to back, at least once, for at least `seconds`."""
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        work()
        calls += 1
    return calls / elapsed


def warm_calls_a_second(work: Callable[[], object], seconds: float) -> float:
    """The same after a first call and a first collection, which in a forked process copy pages."""
    work()
    gc.collect()
    return calls_a_second(work, seconds)


def drain(items: Iterable[Any]) -> None:
    for _ in items:
        pass


def rows_of(batches: Iterable[Any], seconds: float = math.inf, most: int | None = None) -> Rows:
    """Hashes an epoch, but stops at `most` batches, or `seconds` after the first."""
    deadline, hashes, whole = math.inf, [], True
    for batch in batches:
        hashes.append(hash_rows(batch))
        deadline = min(deadline, time.perf_counter() + seconds)
        if time.perf_counter() > deadline or len(hashes) == most:
            whole = False
            break
    return Rows(np.sort(np.concatenate(hashes)), whole)


def time_epochs(reader: Reader, seconds: float, check_seconds: float = math.inf) -> Figures:
    """Times whole epochs, straight after one that warms up, so nothing is read ahead unpaid."""
    rows = sum(map(count_rows, reader()))
    rate = rows * calls_a_second(lambda: drain(reader()), seconds)
    return {"rate": rate, "private_mb": peak_private_mb(), "rows": rows_of(reader(), check_seconds)}


def sampled_rate(reader: Reader, seconds: float) -> float:
    batches = itertools.chain.from_iterable(reader() for _ in itertools.count())
    next(batches)
    calls_a_second(lambda: next(batches), seconds / 4)
    start, rows = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        rows += count_rows(next(batches))
    return rows / elapsed


def time_best(
    variants: Mapping[str, Reader], seconds: float, checked: int | None = None
) -> Figures:
    """Times each variant of a slow peer for `seconds`, start-up left out, and keeps the best.

    Its rows are then hashed for a while, and for at most `checked` batches.
    """
    rates = {name: sampled_rate(reader, seconds) for name, reader in variants.items()}
    best = max(rates, key=rates.__getitem__)
    figures = {"rate": rates[best], "private_mb": peak_private_mb()}
    if len(rates) > 1:
        figures |= {"variant": best, "variants": rates}
    return figures | {"rows": rows_of(variants[best](), seconds / 3, checked)}
