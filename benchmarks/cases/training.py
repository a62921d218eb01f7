"""Small models that really train on one core, fed by batchmill or by its best peer."""

import itertools
import time
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from benchmarks.capped import Figures
from benchmarks.cases import images, sampling, tables, text, tfrecord
from benchmarks.datasets import Dataset
from benchmarks.timing import Reader

Batch = Mapping[str, Any]
# For each second to be measured. A full run then takes several times what a reader holds ready.
_LEAST_STEPS = 8


class Clicks(nn.Module):
    """Hashed embeddings under one hidden layer."""

    def __init__(self) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(1 << 14, 8, mode="sum", include_last_offset=True)
        self.head = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, batch: Batch) -> torch.Tensor:
        ids, values = batch["ids"], batch["values"].values
        logits = self.head(self.bag(ids.values % self.bag.num_embeddings, ids.offsets, values))
        return functional.binary_cross_entropy_with_logits(logits.squeeze(1), batch["label"])


class Classifier(nn.Module):
    """Two convolutions over every fourth pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 5)),
        )

    def forward(self, batch: Batch) -> torch.Tensor:
        logits = self.layers(batch["image"][..., ::4, ::4] / 255)
        return functional.cross_entropy(logits, batch["label"].flatten())


class Bigrams(nn.Module):
    """Predicts which of 16 classes the next token of the same document is in."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(30_001, 8), nn.Linear(8, 16))

    def forward(self, batch: Batch) -> torch.Tensor:
        tokens, segments = batch["input_ids"], batch["segments"]
        inside = (segments[:, 1:] == segments[:, :-1]) & (segments[:, 1:] > 0)
        targets = torch.where(inside, tokens[:, 1:] % 16, -100)
        logits = self.layers(tokens[:, :-1])
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


class Wide(nn.Module):
    """The dense columns and the embedded ids of a table of clicks predict its first category."""

    def __init__(self) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(1 << 14, 8, mode="sum", include_last_offset=True)
        self.head = nn.Sequential(nn.Linear(8 + 13, 32), nn.ReLU(), nn.Linear(32, 10))

    def forward(self, batch: Batch) -> torch.Tensor:
        ids, dense = batch["ids"], [batch[f"dense_{n}"][:, None] for n in range(13)]
        embedded = self.bag(ids.values % self.bag.num_embeddings, ids.offsets)
        return functional.cross_entropy(self.head(torch.cat([embedded, *dense], 1)), batch["cat_0"])


class Words(nn.Module):
    """Predicts which of 16 classes the next token is in, over a batch's texts end to end."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(30_001, 8), nn.Linear(8, 16))

    def forward(self, batch: Batch) -> torch.Tensor:
        tokens = torch.as_tensor(batch["tokens"].values).long()
        return functional.cross_entropy(self.layers(tokens[:-1]), tokens[1:] % 16)


_WORK = {
    "sparse": (Clicks, lambda data: tfrecord.tf_data_readers(data, shuffle=True)),
    "decoded": (Classifier, images.dali_readers),
    "clicks": (Wide, lambda data: {"": tables.taken_reader(data)}),
    "json": (Words, text.tokenised_by_workers),
    "packed": (Bigrams, sampling.grain_readers),
}


def _train(model: nn.Module, reader: Reader, seconds: float) -> Figures:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = itertools.chain.from_iterable(reader() for _ in itertools.count())

    def step() -> float:
        """Gives how long it waited for its batch."""
        asked = time.perf_counter()
        batch = next(batches)
        waited = time.perf_counter() - asked
        optimizer.zero_grad()
        model(batch).backward()
        optimizer.step()
        return waited

    for _ in range(int(1 + seconds)):
        step()
    start, waits = time.perf_counter(), []
    while (elapsed := time.perf_counter() - start) < seconds or len(waits) < _LEAST_STEPS * seconds:
        waits.append(step())
    if not all(weights.isfinite().all() for weights in model.parameters()):
        raise ArithmeticError("the training diverged")
    return {"rate": len(waits) / elapsed, "waiting_percent": 100 * sum(waits) / elapsed}


def steps(data: Dataset, feeder: str) -> Figures:
    """`feeder` is "batchmill", "peer", or "nothing" for one batch over and over."""
    torch.set_num_threads(1)
    model, peers = _WORK[data.name]
    own = text.tokenised(data) if model is Words else data.loader(shuffle=True).__iter__
    if feeder == "peer":
        readers = peers(data)
    elif feeder == "batchmill":
        readers = {"": own}
    else:
        batch = next(iter(own()))
        readers = {"": lambda: itertools.repeat(batch)}
    tried = [
        _train(model(), reader, 3 * data.setup.seconds) | {"variant": name}
        for name, reader in readers.items()
    ]
    return max(tried, key=lambda figures: figures["rate"])
