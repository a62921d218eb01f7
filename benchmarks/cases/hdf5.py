"""Other readers of HDF5 images."""

import functools
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, default_collate, get_worker_info

from benchmarks.capped import Figures
from benchmarks.datasets import Dataset
from benchmarks.timing import time_best, time_epochs


def h5py_rows(data: Dataset) -> Figures:
    """Shuffled rows read one by one and collated, as a map-style dataset gives them."""

    # A whole batch of compressed rows takes seconds, next to which collating costs nothing.
    batch_size = 2 if data.window else data.batch_size

    def epoch(**cache: Any) -> Iterator[Any]:
        with h5py.File(data.paths[0], **cache) as file:
            x, y = file["x"], file["y"][:]
            order = np.random.default_rng().permutation(len(y))
            for start in range(0, len(y), batch_size):
                rows = order[start : start + batch_size].tolist()
                yield default_collate([{"x": x[row], "y": y[row]} for row in rows])

    variants = {"default chunk cache": epoch}
    if data.window:
        cache = {"rdcc_nbytes": data.window, "rdcc_nslots": 100_003}
        variants["a chunk cache of the window's size"] = functools.partial(epoch, **cache)
    return time_best(variants, data.setup.seconds * (2 if data.window else 1))


def numpy_take(data: Dataset) -> Figures:
    """Shuffled batches gathered from a memory map of the contiguous dataset."""
    with h5py.File(data.paths[0]) as file:
        columns = {
            name: np.memmap(data.paths[0], one.dtype, "r", one.id.get_offset(), one.shape)
            for name, one in file.items()
        }
    arrays = {name: np.asarray(column) for name, column in columns.items()}

    def epoch() -> Iterator[Any]:
        order = np.random.default_rng().permutation(len(arrays["y"]))
        for start in range(0, len(order), data.batch_size):
            rows = order[start : start + data.batch_size]
            yield {name: torch.from_numpy(array.take(rows, 0)) for name, array in arrays.items()}

    return time_epochs(epoch, data.setup.seconds)


class _WholeChunks(IterableDataset[Any]):
    """Reads runs of rows that end where chunks do. Workers take these runs in turn."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        first, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        with h5py.File(self._data.paths[0]) as file:
            x, y = file["x"], file["y"]
            run = max(x.chunks[0], self._data.batch_size)
            for start in range(first * run, len(x), workers * run):
                rows = slice(start, start + run)
                yield {"x": torch.from_numpy(x[rows]), "y": torch.from_numpy(y[rows])}


def h5py_chunks(data: Dataset, workers: int) -> Figures:
    """h5py at its best: in order, so that it decodes each chunk once."""
    loader = DataLoader(
        _WholeChunks(data), batch_size=None, num_workers=workers, persistent_workers=workers > 0
    )
    # Workers finish their runs together, so their rate is only steady over whole epochs.
    if workers:
        return time_epochs(loader.__iter__, data.setup.seconds, check_seconds=0.3)
    return time_best({"one process": loader.__iter__}, data.setup.seconds)
