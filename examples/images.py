"""An ImageNet-style training loop, on a folder of JPEGs that it draws itself."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

import batchmill as bm
from batchmill import images
from batchmill.torch import Loader

NORMALIZE = images.Normalize(mean=0.5, std=0.25)
TRAINING = [images.RandomResizedCrop(64), images.RandomHorizontalFlip(), NORMALIZE]
EVALUATION = [images.Resize(72), images.CenterCrop(64), NORMALIZE]


def train(folder: Path) -> None:
    files = bm.Files(folder)
    training, validation = files.split([0.8, 0.2])
    loader = Loader(training.images("data", TRAINING), 32, shuffle=True)
    held_out = Loader(validation.images("data", EVALUATION), 32)

    features = [nn.Conv2d(3, 16, 5, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    model = nn.Sequential(*features, nn.Linear(16, len(files.classes)))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for epoch in range(6):
        for batch in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch["data"]), batch["label"]).backward()
            optimizer.step()
        right = sum((model(b["data"]).argmax(1) == b["label"]).sum().item() for b in held_out)
        print(f"epoch {epoch}: accuracy {right / len(validation):.0%}")


def draw_patterns(folder: Path) -> None:
    random = np.random.default_rng(0)
    for number in range(600):
        y, x = np.indices(random.integers(80, 160, 2)) / random.uniform(1.5, 3)
        patterns = {"columns": np.sin(x), "dots": np.sin(x) * np.sin(y), "rows": np.sin(y)}
        name, pattern = list(patterns.items())[number % 3]
        pixels = 128 + pattern[..., None] * random.uniform(60, 120, 3)
        (folder / name).mkdir(exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number}.jpg")


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as temporary:
        draw_patterns(Path(temporary))
        train(Path(temporary))
