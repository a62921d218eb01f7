"""Trains one shared core with a head for each recording, on recordings of different widths.

Usage: python examples/pools.py
       torchrun --nproc-per-node 2 examples/pools.py

Every recording shows stimuli of one size to its own number of neurons, so a batch can hold rows of
only one. The recordings are simulated.
"""

import os
import tempfile
from pathlib import Path

import torch
from torch import distributed, nn

import batchmill as bm
from batchmill.torch import Loader

PIXELS, FEATURES = 16, 4
TRIALS_AND_NEURONS = [(3000, 12), (1100, 40), (700, 7), (1900, 25)]


def simulate(folder: str) -> None:
    torch.manual_seed(0)
    filters = torch.randn(PIXELS, FEATURES) / PIXELS**0.5
    for number, (trials, neurons) in enumerate(TRIALS_AND_NEURONS):
        stimuli = torch.randn(trials, PIXELS)
        responses = torch.tanh(stimuli @ filters) @ torch.randn(FEATURES, neurons)
        torch.save({"stimuli": stimuli, "responses": responses}, Path(folder, f"mouse{number}.pt"))


class Model(nn.Module):
    def __init__(self, widths: dict[str, int]) -> None:
        super().__init__()
        self.core = nn.Sequential(nn.Linear(PIXELS, 2 * FEATURES), nn.Tanh())
        self.heads = nn.ModuleDict({key: nn.Linear(2 * FEATURES, n) for key, n in widths.items()})

    def forward(self, key: str, stimuli: torch.Tensor) -> torch.Tensor:
        return self.heads[key](self.core(stimuli))


def train(folder: str, epochs: int = 5) -> None:
    files = bm.Pools.from_files(Path(folder, "*.pt"))
    parts = {Path(path).stem: source.split([0.9, 0.1]) for path, source in files.items()}
    training = bm.Pools({key: part[0] for key, part in parts.items()}, schedule="longest")
    validation = bm.Pools({key: part[1] for key, part in parts.items()})

    model: nn.Module = Model({key: s.schema["responses"].shape[0] for key, s in training.items()})
    if distributed.is_initialized():
        # At each step all ranks have the same pool, and the other pools' heads are unused.
        model = nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    batches = Loader(training, batch_size=64, shuffle=True)
    held_out = Loader(validation, batch_size=256)

    for epoch in range(epochs):
        for key, batch in batches:
            loss = nn.functional.mse_loss(model(key, batch["stimuli"]), batch["responses"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        error_and_power = torch.zeros(2)
        with torch.no_grad():
            for key, batch in held_out:
                error = model(key, batch["stimuli"]) - batch["responses"]
                error_and_power[0] += error.square().sum()
                error_and_power[1] += batch["responses"].square().sum()
        if distributed.is_initialized():
            distributed.all_reduce(error_and_power)
        if not distributed.is_initialized() or distributed.get_rank() == 0:
            explained = 1 - error_and_power[0] / error_and_power[1]
            print(f"epoch {epoch}: {len(batches)} steps, variance explained {explained:.3f}")


if __name__ == "__main__":
    if "RANK" in os.environ:
        distributed.init_process_group("gloo")
    with tempfile.TemporaryDirectory() as folder:
        simulate(folder)  # Each rank makes the same files, as if each node had a copy.
        train(folder)
    if distributed.is_initialized():
        distributed.destroy_process_group()
