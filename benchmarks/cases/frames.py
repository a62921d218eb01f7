"""Other readers of pandas frames: 21 of their 32 columns, as float32."""

import random
from collections.abc import Iterator
from typing import Any

import pandas as pd
import torch

from benchmarks.capped import Figures
from benchmarks.cases.pools import indexed_batches
from benchmarks.datasets import FRAME_COLUMNS, Dataset
from benchmarks.timing import time_epochs


def _files(data: Dataset) -> Iterator[dict[str, torch.Tensor]]:
    for path in random.sample(data.paths, len(data.paths)):
        frame = pd.read_hdf(path, "df")
        yield {
            name: torch.from_numpy(frame[labels].to_numpy().astype("float32", order="C"))
            for name, labels in FRAME_COLUMNS.items()
        }


def tensors_indexed(data: Dataset) -> Figures:
    """`read_hdf`, then each batch as one index into the file's tensors."""

    def epoch() -> Iterator[Any]:
        for columns in _files(data):
            yield from indexed_batches(columns, data.batch_size)

    return time_epochs(epoch, data.setup.seconds, check_seconds=0.3)
