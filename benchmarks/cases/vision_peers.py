"""Readers that need torchvision, which has an environment of its own. Each uses two workers.

python vision_peers.py READER '[FOLDER, SECONDS, ...]'
"""

import functools
import glob
import io
import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import torch
import torchvision
from PIL import Image
from torchvision.transforms import v2

TRAINING = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])
_DEIT = [
    v2.RandomResizedCrop(224, interpolation=Image.BICUBIC),
    v2.RandomHorizontalFlip(),
    v2.RandAugment(interpolation=Image.BICUBIC),
]
_SIMCLR = [
    TRAINING,
    v2.RandomApply([v2.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
    v2.RandomGrayscale(0.2),
    v2.RandomApply([v2.GaussianBlur(23)]),
]
_VIEWS = {
    "training": [[TRAINING, v2.ToImage()]],
    "deit": [[*_DEIT, v2.ToImage(), v2.RandomErasing(0.25)]],
    "simclr": [[*_SIMCLR, v2.ToImage()]] * 2,
}
_BATCH = 256


def _by_pillow(data: bytes) -> Any:
    return Image.open(io.BytesIO(data)).convert("RGB")


def _by_torchvision(data: bytes) -> Any:
    return torchvision.io.decode_image(torch.frombuffer(bytearray(data), dtype=torch.uint8), "RGB")


def _views(decode: Any, chains: list[Any], data: bytes) -> list[torch.Tensor]:
    image = decode(data)
    return [chain(image).as_subclass(torch.Tensor) for chain in chains]


def _steady(rows: Any, seconds: float) -> float:
    """Over whole turns of the two workers, after their first."""
    loader = torch.utils.data.DataLoader(rows, _BATCH, True, num_workers=2, persistent_workers=True)
    batches: Iterable[Any] = itertools.chain.from_iterable(itertools.repeat(loader))
    labels = (label for _, label in batches)
    next(labels), next(labels)
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        count += len(next(labels)) + len(next(labels))
    return count / elapsed


def _best(rows_with: Callable[[Any], Any], recipe: str, seconds: float) -> dict[str, Any]:
    chains = list(map(v2.Compose, _VIEWS[recipe]))
    rates = {
        name: _steady(rows_with(functools.partial(_views, decode, chains)), seconds)
        for name, decode in {"Pillow": _by_pillow, "decode_image": _by_torchvision}.items()
        if name == "Pillow" or recipe != "deit"  # Tensors have no bicubic warp.
    }
    best = max(rates, key=rates.__getitem__)
    return {"rate": rates[best], "variant": best, "variants": rates}


def image_folder(folder: str, seconds: float, recipe: str) -> dict[str, Any]:
    def read(path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    files = functools.partial(torchvision.datasets.ImageFolder, f"{folder}/jpegs", loader=read)
    return _best(files, recipe, seconds)


def hugging_face(folder: str, seconds: float) -> dict[str, Any]:
    """The Parquet files are converted to Arrow first, which is not timed."""
    os.environ.update(HF_HOME=f"{folder}/derived/hub", HF_HUB_OFFLINE="1")
    import datasets

    table = datasets.Dataset.from_parquet(sorted(glob.glob(f"{folder}/jpegs-*.parquet")))

    class Rows(torch.utils.data.Dataset[Any]):
        def __init__(self, views: Any) -> None:
            self._views = views

        def __len__(self) -> int:
            return len(table)

        def __getitems__(self, rows: list[int]) -> list[Any]:
            images, labels = table[rows].values()
            return [(self._views(i["bytes"]), n) for i, n in zip(images, labels, strict=True)]

    return _best(Rows, "training", seconds)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
