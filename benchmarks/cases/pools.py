"""Other ways to take batches from many `torch.save` files in turn."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch

from benchmarks.capped import Figures
from benchmarks.datasets import Dataset
from benchmarks.timing import time_epochs, warm_calls_a_second


def indexed_batches(columns: Mapping[str, torch.Tensor], size: int) -> Iterator[Any]:
    count = len(next(iter(columns.values())))
    for rows in torch.randperm(count).split(size):
        yield {name: column.index_select(0, rows) for name, column in columns.items()}


def _round_robin(loaders: Mapping[str, Iterable[Any]]) -> Iterator[Any]:
    turns = collections.deque((key, iter(loader)) for key, loader in loaders.items())
    while turns:
        key, batches = turns.popleft()
        if (batch := next(batches, None)) is not None:
            turns.append((key, batches))
            yield key, batch


def mapped_and_indexed(data: Dataset) -> Figures:
    """Each pool mapped beforehand, and each batch as one index into its tensors."""
    pools = {str(path): torch.load(path, mmap=True) for path in data.paths}

    def epoch() -> Iterator[Any]:
        size = data.batch_size
        return _round_robin({key: indexed_batches(p, size) for key, p in pools.items()})

    variants = []
    for threads, name in {1: "one torch thread", 2: "two torch threads"}.items():
        torch.set_num_threads(threads)
        variants.append(time_epochs(epoch, data.setup.seconds) | {"variant": name})
    return max(variants, key=lambda figures: figures["rate"])


def torch_load(data: Dataset) -> Figures:
    """Files opened a second, to learn how many rows each has."""
    paths = data.paths
    rate = warm_calls_a_second(lambda: [len(torch.load(p)["y"]) for p in paths], data.setup.seconds)
    return {"rate": rate * len(paths)}
