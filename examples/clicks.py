"""Writes a small click data set as TFRecord shards, and trains a model on it."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

import batchmill as bm
from batchmill.torch import Loader

VOCABULARY = 20_000
SHARDS = 4


def write_clicks(folder: Path, rows: int) -> None:
    """Each row has 10 to 50 (id, value) pairs, and a label that a hidden linear model gives."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=VOCABULARY)
    for shard in range(SHARDS):
        offsets = np.concatenate([[0], rng.integers(10, 51, rows // SHARDS).cumsum()])
        ids = rng.integers(0, VOCABULARY, offsets[-1])
        values = rng.random(offsets[-1], np.float32)
        scores = np.add.reduceat(hidden[ids] * values, offsets[:-1])
        batch = {
            "label": (scores > rng.logistic(size=len(scores))).astype(np.float32),
            "ids": bm.Ragged(ids, offsets),
            "values": bm.Ragged(values, offsets),
        }
        with bm.TFRecordWriter(folder / f"clicks-{shard}.tfrecord") as writer:
            writer.write_batch(batch)


def train(clicks: bm.Source, epochs: int, shuffle_window: str | None = None) -> None:
    model = torch.nn.EmbeddingBag(VOCABULARY, 1, mode="sum", include_last_offset=True)
    torch.nn.init.zeros_(model.weight)
    if torch.distributed.is_initialized():
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    loader = Loader(clicks, batch_size=1024, shuffle=True, shuffle_window=shuffle_window)

    for epoch in range(epochs):
        start, losses = time.perf_counter(), []
        for batch in tqdm(loader, f"epoch {epoch}", leave=False, unit="batch"):
            ids = batch["ids"]
            logits = model(ids.values, ids.offsets, batch["values"].values).squeeze(1)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        speed = len(clicks) / (time.perf_counter() - start)
        print(f"epoch {epoch}: loss {np.mean(losses):.4f}, {speed:,.0f} rows/s with training")
    print(loader.stats())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args()
    torch.set_num_threads(1)  # The model is too small to gain from more.
    with tempfile.TemporaryDirectory() as folder:
        write_clicks(Path(folder), args.rows)
        with bm.TFRecord(f"{folder}/clicks-*.tfrecord") as clicks:
            print(f"{len(clicks):,} rows in {len(clicks.files)} files: {clicks.schema}")
            train(clicks, args.epochs)


if __name__ == "__main__":
    main()
