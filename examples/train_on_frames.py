"""Trains a classifier on many `DataFrame.to_hdf` files, with no pause between them.

Usage: python examples/train_on_frames.py [PATH ...]

The frames need the columns below. Without a path, it trains on simulated events.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

import batchmill as bm
from batchmill.torch import Loader

LABELS = ["signal"]
VARIABLES = ["pt", "eta", "mass"]


def simulate(folder: str, runs: int = 8, events: int = 5_000) -> None:
    import pandas as pd

    rng = np.random.default_rng(0)
    for run in range(runs):
        signal = rng.random(events) < 0.5
        columns = {name: rng.normal(1.5 * signal) for name in VARIABLES}
        frame = pd.DataFrame({"run": run, "signal": signal, **columns})
        frame.to_hdf(Path(folder, f"run-{run}.h5"), key="df")


def train(paths: str | list[str], epochs: int = 3) -> None:
    events = bm.PandasHDF(paths).select({"labels": LABELS, "variables": VARIABLES}, dtype="float32")
    training, validation = events.split([0.9, 0.1])
    batches = Loader(training, batch_size=256, shuffle=True)

    torch.manual_seed(0)
    torch.set_num_threads(1)  # A model this small gains nothing from more.
    model = torch.nn.Sequential(
        torch.nn.Linear(len(VARIABLES), 32), torch.nn.ReLU(), torch.nn.Linear(32, len(LABELS))
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(epochs):
        for batch in batches:
            logits = model(batch["variables"])
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, batch["labels"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        right = 0
        with torch.no_grad():
            for batch in Loader(validation, batch_size=4096):
                right += ((model(batch["variables"]) > 0) == batch["labels"]).sum().item()
        print(f"epoch {epoch}: validation accuracy {right / len(validation):.3f}")
    print(batches.stats())


if __name__ == "__main__":
    if sys.argv[1:]:
        train(sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            simulate(folder)
            train(folder)
