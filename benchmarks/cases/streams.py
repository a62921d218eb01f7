"""Streams, beside what they replace."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch

import batchmill as bm
from benchmarks.capped import Figures, require
from benchmarks.cases.limits import crc_and_copy_file
from benchmarks.datasets import Dataset, Setup
from benchmarks.timing import calls_a_second, drain, rows_of, time_epochs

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


def _time_items(setup: Setup, reader: Callable[[], Iterable[Any]]) -> Figures:
    """Times a reader of tuples, one for each row."""
    stacked = {str(i): np.stack(values) for i, values in enumerate(zip(*reader(), strict=True))}
    rows = rows_of([stacked])
    rate = len(rows.hashes) * calls_a_second(lambda: drain(reader()), setup.seconds)
    return {"rate": rate, "rows": rows}


def rows(setup: Setup, tensors: bool) -> Figures:
    from batchmill.torch import Loader

    loader = (Loader if tensors else bm.Loader)(bm.Arrays(_columns(50_000)), 1024)
    return _time_items(setup, loader.rows("x", "y").__iter__)


def rows_in_memory(setup: Setup, tensors: bool) -> Figures:
    x, y, _ = (torch.from_numpy(c) if tensors else c for c in _columns(50_000).values())
    return _time_items(setup, lambda: zip(x, y, strict=True))


def _tiny_items() -> Iterator[tuple[np.ndarray]]:
    for i in range(2000):
        yield (np.array([i], np.int64),)


def generator(setup: Setup) -> Figures:
    return _time_items(setup, bm.from_generator(_tiny_items).prefetch().__iter__)


def generator_tf_data(setup: Setup) -> Figures:
    tf = require("tensorflow")
    signature = (tf.TensorSpec([1], tf.int64),)
    dataset = tf.data.Dataset.from_generator(_tiny_items, output_signature=signature)
    return _time_items(setup, dataset.prefetch(64).as_numpy_iterator)


def _cached(data: Dataset) -> tuple[Any, Any]:
    path = data.setup.derived(f"{data.name}.cache")
    path.unlink(missing_ok=True)
    stream = data.loader().cache(path)
    drain(stream)
    return stream, path


def cache_replay(data: Dataset) -> Figures:
    return time_epochs(_cached(data)[0].__iter__, data.setup.seconds)


def cache_limit(data: Dataset) -> Figures:
    """Checks and copies the cache's file. Its rows are the loader's, to check the replay by."""
    _, path = _cached(data)
    rate = len(data.open(data.paths)) * crc_and_copy_file(data.setup, path)
    return {"rate": rate, "rows": rows_of(data.loader())}


_OPEN, _ITEM, _MAP, _STEP, _ITEMS = 0.030, 0.015, 0.030, 0.010, 3


def _slow_items() -> Iterator[int]:
    time.sleep(_OPEN)
    for item in range(_ITEMS):
        time.sleep(_ITEM)
        yield item


def _slow_map(item: int) -> int:
    time.sleep(_MAP)
    return item


def overlap(stages: str) -> Figures:
    """Trains on a generator that only sleeps, and works out the time that the sleeps allow."""
    making, stepping = _OPEN + _ITEMS * _ITEM, _ITEMS * _STEP
    mapped = making + _ITEMS * _MAP + stepping
    pipelines: dict[str, tuple[Callable[[Any], Any], int, float]] = {
        "plain": (lambda items: items, 2, 2 * (making + stepping)),
        "prefetch": (lambda items: items.prefetch(), 2, 2 * (making + _STEP)),
        "map": (lambda items: items.map(_slow_map), 5, 5 * mapped),
        "map, cache": (lambda items: items.map(_slow_map).cache(), 5, mapped + 4 * stepping),
    }
    build, epochs, ideal = pipelines[stages]
    times = []
    for _ in range(3):
        stream, start = build(bm.from_generator(_slow_items)), time.perf_counter()
        for _ in range(epochs):
            for _ in stream:
                time.sleep(_STEP)
        times.append(time.perf_counter() - start)
    return {"ms": 1e3 * statistics.median(times), "ideal_ms": 1e3 * ideal}
