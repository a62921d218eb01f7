"""A mix of sources, and Grain's packs."""

import functools
from collections.abc import Iterator
from typing import Any

import torch

import batchmill as bm
from benchmarks.capped import Figures, require
from benchmarks.checksum import count_rows
from benchmarks.datasets import PACK_LENGTH, Dataset
from benchmarks.timing import Reader, calls_a_second, drain


def mixed(data: Dataset) -> Figures:
    halves = {n: data.open(data.paths[n::2]) for n in range(2)}
    loader = data.loader(bm.Mix(halves, [2, 1]), shuffle=True)
    rows = sum(map(count_rows, loader))
    return {"rate": rows * calls_a_second(lambda: drain(loader), data.setup.seconds)}


def grain_readers(data: Dataset) -> dict[str, Reader]:
    """Its documents are parsed and in memory already, and cut to the length."""
    grain = require("grain")
    tokens = bm.TFRecord(data.paths[0])[:]["input_ids"]
    rows = [{"input_ids": tokens[row][:PACK_LENGTH]} for row in range(len(tokens))]
    documents = grain.MapDataset.source(rows).shuffle(0).repeat()

    def batches(kind: Any, ahead: int) -> Iterator[Any]:
        stream = documents.to_iter_dataset(grain.ReadOptions(0, 0))
        packs = kind(stream, length_struct={"input_ids": PACK_LENGTH}, num_packing_bins=256)
        batched = packs.batch(data.batch_size)
        for batch in grain.experimental.ThreadPrefetchIterDataset(
            batched, prefetch_buffer_size=ahead
        ):
            batch["segments"] = batch.pop("input_ids_segment_ids")
            yield {name: torch.from_numpy(column) for name, column in batch.items()}

    kinds = [grain.experimental.FirstFitPackIterDataset, grain.experimental.BestFitPackIterDataset]
    return {
        f"{kind.__name__}, {ahead} ahead": functools.partial(batches, kind, ahead)
        for kind in kinds
        for ahead in (0, 4)
    }
