"""What it costs to take a batch that is ready."""

import statistics
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

import batchmill as bm
from benchmarks.capped import Figures
from benchmarks.timing import drain, rows_of

_READY = 128  # Batches taken in one go.


def _columns(rows: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    x, weight = rng.random((rows, 16), np.float32), rng.random(rows, np.float32)
    return {"x": x, "y": np.arange(rows), "weight": weight}


def _time_ready(loader: Iterable[Any]) -> Figures:
    times = []
    for _ in range(40):
        batches = iter(loader)
        next(batches)
        time.sleep(0.01)
        start = time.perf_counter()
        for _ in range(_READY):
            next(batches)
        times.append(time.perf_counter() - start)
        drain(batches)
    return {"rate": _READY / statistics.median(times), "rows": rows_of(loader)}


def ready_batch() -> Figures:
    from batchmill.torch import Loader

    return _time_ready(Loader(bm.Arrays(_columns(256 * 2 * _READY)), 256, read_ahead=2 * _READY))


def ready_batch_dataloader() -> Figures:
    columns = {n: torch.from_numpy(c).split(256) for n, c in _columns(256 * 2 * _READY).items()}
    batches: Any = [dict(zip(columns, b, strict=True)) for b in zip(*columns.values(), strict=True)]
    return _time_ready(torch.utils.data.DataLoader(batches, batch_size=None))
