"""Local files that are not in memory, beside plain reads of them."""

import contextlib
import ctypes
import gc
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import batchmill as bm
from batchmill.torch import Loader
from benchmarks.capped import Figures, Unavailable
from benchmarks.datasets import Dataset, Setup
from benchmarks.timing import drain


def _from_disk() -> int:
    return int(psutil.Process().io_counters().read_bytes)


def _cold(data: Dataset, batches: Iterable[Any]) -> Figures:
    drain(Loader(bm.Arrays({"x": np.arange(9)}), 1))  # What happens once in a process.
    gc.collect()  # Mapped pages are not dropped.
    data.drop_pages()
    before, start = _from_disk(), time.perf_counter()
    drain(batches)
    seconds, read = time.perf_counter() - start, _from_disk() - before
    if not read:
        raise Unavailable("this file system keeps the files in memory")
    return {"seconds": seconds, "read_mb": read / 1e6}


def _loader(data: Dataset, **options: Any) -> Any:
    source = data.open(data.paths)
    source._release()  # Opening has mapped some pages.
    return Loader(source, data.batch_size, **options)


def epoch(data: Dataset, window: str | None) -> Figures:
    """In order, or shuffled within windows. The rate is in MB of the files."""
    figures = _cold(data, _loader(data, shuffle=bool(window), shuffle_window=window))
    return figures | {"rate": sum(map(os.path.getsize, data.paths)) / 1e6 / figures["seconds"]}


def _read(setup: Setup, paths: list[Path], stretches: np.ndarray, depth: int, how: str) -> float:
    """The seconds that it takes. Each stretch is a file's number, an offset and a size."""
    function = ctypes.CDLL(setup.compiled(Path(__file__).with_suffix(".cpp"))).read_stretches
    function.argtypes = [ctypes.c_void_p, *[ctypes.c_size_t] * 3]
    function.restype = ctypes.c_int64
    with contextlib.ExitStack() as files:
        descriptors = [os.open(path, os.O_DIRECT if how == "direct" else 0) for path in paths]
        for descriptor in descriptors:
            files.callback(os.close, descriptor)

        table = np.column_stack([np.array(descriptors)[stretches[:, 0]], stretches[:, 1:]])
        start = time.perf_counter()
        if function(table.ctypes.data, len(table), depth, table[:, 2].max()) <= 0:
            raise Unavailable(f"{how} reads fail on this file system")
        return time.perf_counter() - start


def plain_read(data: Dataset) -> Figures:
    """The whole files, in the best of several ways."""
    sizes, rates = [path.stat().st_size for path in data.paths], {}
    for how, piece, depth in [
        ("direct", 1, 16),
        ("direct", 4, 4),
        ("cached", 1, 1),
        ("cached", 4, 4),
    ]:
        piece <<= 20
        stretches = [(n, at, piece) for n, size in enumerate(sizes) for at in range(0, size, piece)]
        data.drop_pages()
        seconds = _read(data.setup, data.paths, np.array(stretches), depth, how)
        rates[f"{how}, {piece >> 20} MB, {depth} deep"] = sum(sizes) / 1e6 / seconds
    best = max(rates, key=rates.__getitem__)
    return {"rate": rates[best], "variant": best, "variants": rates}
