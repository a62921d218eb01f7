"""Trains a small transformer on a packed mixture of two corpora, and survives being killed.

Usage: torchrun --nproc-per-node 2 examples/language_model.py FOLDER --die-at 35
       torchrun --nproc-per-node 3 examples/language_model.py FOLDER

The second run goes on from the last checkpoint, with the rows that the first had not reached. The
corpora are made up: documents of one count upwards, and those of the other downwards.
"""

import argparse
import os
import signal
from pathlib import Path

import numpy as np
import torch
from torch import distributed, nn

import batchmill as bm
from batchmill.torch import Loader

VOCABULARY, LENGTH, WIDTH, HEADS = 50, 64, 32, 2
IGNORED = -100
STRIDES = {"up": 1, "down": -1}


def write_corpora(folder: Path) -> None:
    random = np.random.default_rng(0)
    for name, stride in STRIDES.items():
        with bm.TFRecordWriter(folder / f"{name}.tfrecord") as writer:
            for length in random.lognormal(2.5, 0.7, 3000).astype(int) + 2:
                text = (random.integers(VOCABULARY) + stride * np.arange(length)) % VOCABULARY
                writer.write({"tokens": text[:-1], "labels": text[1:]})


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, batch_first=True)
        self.out = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        # A token sees only the earlier ones of its own document.
        sees = (batch["segments"][:, :, None] == batch["segments"][:, None]).tril()
        x = self.tokens(batch["tokens"]) + self.positions(batch["positions"])
        logits = self.out(self.layer(x, ~sees.repeat_interleave(HEADS, 0)))
        return nn.functional.cross_entropy(logits.mT, batch["labels"], ignore_index=IGNORED)


def train(folder: Path, die_at: int | None) -> None:
    corpora = {
        name: bm.TFRecord(folder / f"{name}.tfrecord").pack(
            ["tokens", "labels"], LENGTH, fill={"labels": IGNORED}, too_long="cut"
        )
        for name in STRIDES
    }
    loader = Loader(bm.Mix(corpora, {"up": 3, "down": 1}), 8, shuffle=True)
    model = nn.parallel.DistributedDataParallel(Model())
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    checkpoint, step = folder / "checkpoint.pt", 0
    if checkpoint.exists():
        states, step = torch.load(checkpoint)
        for name, part in parts.items():
            part.load_state_dict(states[name])

    for epoch in range(loader.state_dict()["epoch"], 2):
        for batch in loader:
            optimizer.zero_grad()
            (loss := model(batch)).backward()
            optimizer.step()
            step += 1
            if step % 10 == 0 and distributed.get_rank() == 0:
                print(f"epoch {epoch}, step {step}: loss {loss.item():.2f}", flush=True)
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save((states, step), folder / "partial.pt")
                (folder / "partial.pt").replace(checkpoint)
            if step == die_at:
                os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--die-at", type=int, metavar="STEP")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    distributed.init_process_group("gloo")
    if distributed.get_rank() == 0 and not (arguments.folder / "checkpoint.pt").exists():
        arguments.folder.mkdir(exist_ok=True)
        write_corpora(arguments.folder)
    distributed.barrier()
    train(arguments.folder, arguments.die_at)
    distributed.destroy_process_group()
