"""What must not grow: memory over a long run or with more data, and the time to import."""

import compileall
import gc
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import batchmill as bm
from benchmarks.capped import Figures, peak_private_mb, private_bytes
from benchmarks.datasets import Dataset
from benchmarks.timing import drain


def _growth_mb(work: Callable[[], object], times: int) -> Figures:
    """The private memory gained by `times` calls, once a tenth as many have warmed up."""
    marks = []
    for count in (times // 10, times):
        for _ in range(count):
            work()
        gc.collect()
        marks.append(private_bytes())
    return {"growth_mb": (marks[1] - marks[0]) / 1e6}


def many_epochs(data: Dataset, epochs: int) -> Figures:
    source = data.open(data.paths).subset(range(4 * data.batch_size))
    loader = data.loader(source, shuffle=True)
    return _growth_mb(lambda: drain(loader), epochs)


def abandoned_iterators(data: Dataset, iterators: int) -> Figures:
    loader = data.loader(shuffle=True, read_ahead=2)
    return _growth_mb(lambda: next(iter(loader)), iterators)


def more_data(data: Dataset, copies: int) -> Figures:
    """A shuffled epoch, from opening, of the files listed `copies` times."""
    len(data.open(data.paths))  # Leaves the index in the cache.
    start = time.perf_counter()
    drain(data.loader(data.open(data.paths * copies), shuffle=True))
    return {"epoch_ms": 1e3 * (time.perf_counter() - start), "private_mb": peak_private_mb()}


def importing(module: str) -> Figures:
    """The best of seven new interpreters, each timing its own import of byte-compiled modules."""
    compileall.compile_dir(Path(bm.__file__).parent, quiet=2)  # As pip does when it installs.
    code = f"from time import perf_counter as t; s = t(); import {module}; print(t() - s)"
    times = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(7)]
    return {"import_ms": 1e3 * min(times)}
