"""Readers that need torchvision, which has an environment of its own. Each uses two workers.

python vision_peers.py READER '[FOLDER, SECONDS, ...]'
"""

import glob
import io
import itertools
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
import torchvision
import webdataset
from PIL import Image
from torchvision.transforms import v2

os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"

TRAINING = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])
_BATCH = 256


def by_pillow(data: bytes) -> torch.Tensor:
    return v2.functional.pil_to_tensor(TRAINING(Image.open(io.BytesIO(data)).convert("RGB")))


def by_torchvision(data: bytes) -> torch.Tensor:
    encoded = torch.frombuffer(bytearray(data), dtype=torch.uint8)
    return TRAINING(torchvision.io.decode_image(encoded, "RGB"))


_DECODERS = {"Pillow": by_pillow, "decode_image": by_torchvision}


def _loader(rows: Any, **options: Any) -> Any:
    return torch.utils.data.DataLoader(rows, _BATCH, num_workers=2, **options)


def _steady(loader: Iterable[Any], seconds: float) -> float:
    """Over whole turns of the two workers, after their first."""
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    next(batches), next(batches)
    start, rows = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        rows += len(next(batches)[0]) + len(next(batches)[0])
    return rows / elapsed


def _best(rate_with: Callable[[Any], float]) -> dict[str, Any]:
    rates = {name: rate_with(decode) for name, decode in _DECODERS.items()}
    best = max(rates, key=rates.__getitem__)
    return {"rate": rates[best], "variant": best, "variants": rates}


def _first_epoch(make_loader: Callable[[], Iterable[Any]]) -> float:
    start = time.perf_counter()
    return sum(len(batch[0]) for batch in make_loader()) / (time.perf_counter() - start)


def _shards(urls: list[str], decode: Any) -> Any:
    rows = webdataset.WebDataset(urls, shardshuffle=len(urls)).shuffle(1000)
    return _loader(rows.to_tuple("jpg", "cls").map_tuple(decode, int), persistent_workers=True)


def image_folder(folder: str, seconds: float) -> dict[str, Any]:
    def read(path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    def rate_with(decode: Any) -> float:
        rows = torchvision.datasets.ImageFolder(f"{folder}/jpegs", decode, loader=read)
        return _steady(_loader(rows, shuffle=True, persistent_workers=True), seconds)

    return _best(rate_with)


def local_webdataset(folder: str, seconds: float) -> dict[str, Any]:
    return _best(lambda decode: _steady(_shards(glob.glob(f"{folder}/*.tar"), decode), seconds))


def webdataset_first_epoch(folder: str, seconds: float, urls: list[str]) -> dict[str, Any]:
    return _best(lambda decode: _first_epoch(lambda: _shards(urls, decode)))


def small_arrays(folder: str, seconds: float) -> dict[str, Any]:
    """As torchvision's CIFAR10 reads."""
    x = np.random.default_rng(0).integers(256, size=(50_000, 32, 32, 3), dtype=np.uint8)
    steps = v2.Compose([v2.RandomCrop(32, padding=4), v2.RandomHorizontalFlip(), v2.PILToTensor()])

    class Rows(torch.utils.data.Dataset[Any]):
        def __len__(self) -> int:
            return len(x)

        def __getitem__(self, row: int) -> Any:
            return steps(Image.fromarray(x[row])), row

    return {"rate": _steady(_loader(Rows(), shuffle=True, persistent_workers=True), seconds)}


def convert_for_litdata(folder: str, seconds: float, out: str) -> dict[str, Any]:
    from litdata.streaming import Cache

    writer = Cache(out, chunk_bytes="64MB")
    rows = webdataset.WebDataset(sorted(glob.glob(f"{folder}/*.tar")), shardshuffle=False)
    for number, row in enumerate(rows):
        writer[number] = (row["jpg"], int(row["cls"]))
    writer.done()
    writer.merge()
    return {}


def litdata_first_epoch(folder: str, seconds: float, url: str) -> dict[str, Any]:
    import litdata

    # Its fastest client has no public way to allow the loopback server's plain HTTP.
    litdata.streaming.downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True

    def rate_with(decode: Any) -> float:
        def make_loader() -> Any:
            rows = litdata.StreamingDataset(
                url, cache_dir=cache, shuffle=True, transform=lambda row: (decode(row[0]), row[1])
            )
            return litdata.StreamingDataLoader(rows, batch_size=_BATCH, num_workers=2)

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            return _first_epoch(make_loader)

    return _best(rate_with)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
