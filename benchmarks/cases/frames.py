"""Other readers of pandas frames: 21 of their 32 columns, as float32."""

import random
from collections.abc import Iterator
from typing import Any

import pandas as pd
import torch
from torch.utils.data import DataLoader, StackDataset

from benchmarks.capped import Figures
from benchmarks.cases.pools import indexed_batches
from benchmarks.datasets import FRAME_COLUMNS, Dataset
from benchmarks.timing import time_best, time_epochs


def _files(data: Dataset, shuffle: bool) -> Iterator[dict[str, torch.Tensor]]:
    for path in random.sample(data.paths, len(data.paths)) if shuffle else data.paths:
        frame = pd.read_hdf(path, "df")
        yield {
            name: torch.from_numpy(frame[labels].to_numpy().astype("float32", order="C"))
            for name, labels in FRAME_COLUMNS.items()
        }


def rows_collated(data: Dataset, shuffle: bool) -> Figures:
    """`read_hdf`, then a DataLoader that takes the rows one by one."""

    def epoch() -> Iterator[Any]:
        for columns in _files(data, shuffle):
            yield from DataLoader(StackDataset(**columns), data.batch_size, shuffle)

    return time_best({"one process": epoch}, data.setup.seconds)


def tensors_indexed(data: Dataset, shuffle: bool) -> Figures:
    """`read_hdf`, then each batch as one index into the file's tensors."""

    def epoch() -> Iterator[Any]:
        for columns in _files(data, shuffle):
            yield from indexed_batches(columns, data.batch_size, shuffle)

    return time_epochs(epoch, data.setup.seconds, check_seconds=0.3)
