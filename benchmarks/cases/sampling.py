"""Samplers, mixes and packs."""

import functools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, TensorDataset, WeightedRandomSampler

import batchmill as bm
from batchmill import _core
from batchmill.torch import Loader
from benchmarks.capped import Figures, peak_private_mb, require
from benchmarks.datasets import PACK_LENGTH, Dataset, Setup
from benchmarks.timing import Reader, calls_a_second, drain, sampled_rate
from benchmarks.workloads import document_lengths


def _rate(loader: Any, rows: int, seconds: float) -> Figures:
    drain(loader)
    return {"rate": rows * calls_a_second(lambda: drain(loader), seconds)}


def drawn(data: Dataset, kind: str) -> Figures:
    source, paths = data.open(data.paths), data.paths
    if kind == "Mix":
        halves = {n: data.open(paths[n::2]) for n in range(2)}
        loader = data.loader(bm.Mix(halves, [2, 1]), shuffle=True)
    else:
        weights = np.random.default_rng(0).lognormal(size=len(source))
        sampler = bm.Weighted(weights) if kind == "Weighted" else bm.Balanced("label")
        loader = data.loader(source, sampler=sampler)
    return _rate(loader, len(source), data.setup.seconds)


def many_weights(setup: Setup, peer: bool) -> Figures:
    """Whole epochs of a million draws from ten million rows of 16 floats."""
    rows, draws = int(1e7 * setup.scale), int(1e6 * setup.scale)
    x, weights = torch.rand(rows, 16), torch.rand(rows, dtype=torch.float64)
    if not peer:
        loader = Loader(bm.Arrays({"x": x}), 1024, sampler=bm.Weighted(weights, draws))
        return _rate(loader, draws, setup.seconds)
    batches = BatchSampler(WeightedRandomSampler(weights, draws), 1024, drop_last=False)
    by_batch = DataLoader(TensorDataset(x), None, sampler=batches)
    return _rate(by_batch, draws, setup.seconds) | {"variant": "indexed by batch"}


def packed(data: Dataset) -> Figures:
    """Positions a second, padding included."""
    source = data.open(data.paths)
    segments = np.concatenate([b["segments"] for b in bm.Loader(source.select(["segments"]), 1024)])
    figures = _rate(data.loader(source, shuffle=True), segments.size, data.setup.seconds)
    return figures | {"padding_percent": 100 * np.mean(segments == 0)}


def unpacked(data: Dataset) -> Figures:
    """Positions a second of the same records, as they are, each of which has three numbers."""
    source = data.open(data.paths)
    return _rate(data.loader(source, shuffle=True), 512 * len(source), data.setup.seconds)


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


def grain(data: Dataset) -> Figures:
    rates = {
        name: PACK_LENGTH * sampled_rate(reader, data.setup.seconds)
        for name, reader in grain_readers(data).items()
    }
    return {"rate": max(rates.values()), "variant": max(rates, key=rates.__getitem__)}


def planning(setup: Setup, rows: int) -> Figures:
    """Nanoseconds and peak bytes for each row."""
    rows = int(rows * setup.scale)
    lengths = np.empty(rows, np.uint32)
    for part in np.array_split(lengths, rows // 10_000):
        part[:] = document_lengths(np.random.default_rng(0), len(part))
    before, start = peak_private_mb(), time.perf_counter()
    plan = _core.Packing(lengths, np.arange(0, rows + 1, 500), PACK_LENGTH, False)
    figures = {"ns": 1e9 * (time.perf_counter() - start) / rows}
    figures["bytes"] = 1e6 * (peak_private_mb() - before) / rows
    del plan
    return figures
