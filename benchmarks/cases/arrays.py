"""Other readers of episodes, fields, volumes and Zarr, and the time to open many groups."""

import functools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import h5py
import numpy as np
import torch
from torch.utils.data import DataLoader

import batchmill as bm
from benchmarks.capped import Figures, require
from benchmarks.datasets import EPISODE_WINDOWS, Dataset
from benchmarks.timing import time_best


class _Samples(torch.utils.data.Dataset[Any]):
    def __init__(self, count: int, read: Callable[[Any], Any]) -> None:
        self._count, self._read = count, read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._read(index)


def _best(data: Dataset, samples: _Samples, **options: Any) -> Figures:
    """In this process or in two workers, whichever is faster."""
    options = options or {"batch_size": data.batch_size, "shuffle": True}
    loaders = {"one process": DataLoader(samples, **options)}
    loaders["two workers"] = DataLoader(samples, num_workers=2, **options)
    return time_best({n: each.__iter__ for n, each in loaders.items()}, 2 * data.setup.seconds)


@functools.cache
def _file(path: Any, cache: int | None = None) -> Any:
    return h5py.File(path, rdcc_nbytes=cache, rdcc_nslots=100_003)


def episodes(data: Dataset) -> Figures:
    """As robomimic's SequenceDataset: a slice of each dataset, padded with its edge."""
    file = _file(data.paths[0])
    demos = {name: len(demo["actions"]) for name, demo in file["data"].items()}
    places = [(name, step) for name, steps in demos.items() for step in range(steps)]

    def read(index: int) -> Any:
        name, step = places[index]
        sample = {}
        for column, offsets in EPISODE_WINDOWS.items():
            at = np.clip(np.add(offsets, step), 0, demos[name] - 1)
            sample[column] = file[f"data/{name}/{column}"][at[0] : at[-1] + 1][at - at[0]]
        return sample

    return _best(data, _Samples(len(places), read))


def simulations(data: Dataset) -> Figures:
    field = _file(data.paths[0], data.window)["u"]
    each = field.shape[1] - 4

    def read(index: int) -> Any:
        trajectory, step = divmod(index, each)
        steps = field[trajectory, step : step + 5]
        return {"x": steps[:4], "y": steps[4]}

    return _best(data, _Samples(len(field) * each, read))


def volumes(data: Dataset) -> Figures:
    """Its corners are other ones, so no rows are compared."""
    images = [_file(path, data.window // len(data.paths))["image"] for path in data.paths]

    def read(index: int) -> Any:
        z, y, x = np.random.default_rng().integers(0, 256 - 63, 3)
        return {"image": images[index % len(images)][z : z + 64, y : y + 64, x : x + 64]}

    figures = _best(data, _Samples(64 * len(images), read))
    del figures["rows"]
    return figures


def opening_groups(data: Dataset) -> Figures:
    """Microseconds for each group: at first, from the index cache, and for libhdf5 alone."""
    figures = {}
    with tempfile.TemporaryDirectory(dir=data.setup.derived("")) as os.environ["BATCHMILL_CACHE"]:
        for name in ("first", "again"):
            start = time.perf_counter()
            groups = len(bm.HDF5(data.paths, "positions", groups="m*", axis=None))
            figures[name] = 1e6 * (time.perf_counter() - start) / groups
    with h5py.File(data.paths[0]) as file:
        start = time.perf_counter()
        for number in range(groups):
            h5py.h5o.open(file.id, b"m%d/positions" % number).get_offset()
        return figures | {"h5py": 1e6 * (time.perf_counter() - start) / groups}


def zarr(data: Dataset) -> Figures:
    """By tensorstore. Four batches are in flight, and its chunk cache is as large as our window."""
    spec = {"driver": "zarr3", "kvstore": f"file://{data.paths[0].parent}/"}
    spec |= {"context": {"cache_pool": {"total_bytes_limit": data.window}}}
    array = require("tensorstore").open(spec | {"recheck_cached_data": "open"}).result()

    def epoch() -> Iterator[Any]:
        count, size, reads = array.shape[0], data.batch_size, []
        order = np.random.default_rng().permutation(count)
        for at in range(0, count, size):
            rows = np.sort(order[at : at + size])
            reads.append(array[rows].read())
            while len(reads) > (4 if at + size < count else 0):
                yield {"data": torch.from_numpy(reads.pop(0).result())}

    return time_best({"asynchronous": epoch}, 2 * data.setup.seconds)
