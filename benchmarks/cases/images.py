"""Decoding and augmenting JPEGs. The readers' random crops differ, so no rows are compared."""

import ctypes
import functools
import io
import itertools
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import batchmill as bm
from benchmarks.capped import Figures, Unavailable, require
from benchmarks.cases.limits import passes_a_second
from benchmarks.cases.tfrecord import dali_index
from benchmarks.checksum import count_rows
from benchmarks.datasets import DEIT, SIMCLR, TRAINING, Dataset
from benchmarks.timing import Reader, calls_a_second, drain, sampled_rate

_TORCHVISION = Path(__file__).parents[2] / "build" / "torchvision" / "bin" / "python"
_STEPS = {
    "training": TRAINING,
    "deit": DEIT,
    "simclr": {"one": SIMCLR, "other": SIMCLR},
}


def _rate(loader: Any, seconds: float) -> Figures:
    rows = sum(map(count_rows, loader))
    return {"rate": rows * calls_a_second(lambda: drain(loader), seconds)}


def _best(variants: dict[str, Any], seconds: float) -> Figures:
    rates = {name: sampled_rate(reader, 2 * seconds) for name, reader in variants.items()}
    best = max(rates, key=rates.__getitem__)
    return {"rate": rates[best], "variant": best, "variants": rates}


def ours(data: Dataset, steps: str = "training", threads: int | None = None) -> Figures:
    source = data.open(data.paths).images("image", _STEPS[steps])
    loader = data.loader(source, shuffle=True, num_threads=threads)
    return _rate(loader, data.setup.seconds)


def decoder_alone(data: Dataset, threads: int) -> Figures:
    """The crops are drawn beforehand, by the same step."""
    from PIL import Image

    encoded = bm.TFRecord(data.paths)[:: max(1, len(bm.TFRecord(data.paths)) // 1024)]["image"]
    crops = []
    for data_at, image in zip(encoded.offsets, encoded, strict=False):
        width, height = Image.open(io.BytesIO(image)).size
        blank = np.zeros((1, height, width), np.uint8)
        ys, xs = np.indices((1, height, width), np.int16)[1:]
        view = bm.Arrays({"image": blank, "y": ys, "x": xs})
        row = view.images("image", TRAINING[:1], mode="L", masks=["y", "x"])[0]
        top, left = int(row["y"][0, 0]), int(row["x"][0, 0])
        sides = row["y"][-1, 0] + 1 - top, row["x"][0, -1] + 1 - left
        crops.append([encoded.values.ctypes.data + data_at, len(image), top, left, *sides])
    decode = ctypes.CDLL(
        data.setup.compiled(Path(__file__).with_suffix(".cpp"), "-ljpeg")
    ).decode_crops
    decode.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p]

    def task(share: np.ndarray, out: np.ndarray) -> None:
        decode(share.ctypes.data, len(share), out.ctypes.data)

    shares = np.array_split(np.array(crops, np.int64), threads)
    tasks = [functools.partial(task, share, np.empty(1 << 21, np.uint8)) for share in shares]
    return {"rate": len(crops) * passes_a_second(tasks, threads, 2 * data.setup.seconds)}


def dali_readers(data: Dataset) -> dict[str, Reader]:
    """Its CPU operators, with the decoder that reads only the crop."""
    dali, specs = require("nvidia.dali"), require("nvidia.dali.tfrecord")
    fn, indexes = dali.fn, [dali_index(data, path) for path in data.paths]
    features = {
        "image": specs.FixedLenFeature((), specs.string, ""),
        "label": specs.FixedLenFeature((), specs.int64, 0),
    }

    def graph(shard: int, shards: int) -> tuple[Any, Any]:
        read = fn.readers.tfrecord(
            path=list(map(str, data.paths)),
            index_path=indexes,
            features=features,
            random_shuffle=True,
            shard_id=shard,
            num_shards=shards,
        )
        uint8 = {"dtype": dali.types.UINT8, "output_layout": "CHW"}
        crop = fn.decoders.image_random_crop(read["image"], random_area=[0.08, 1.0])
        resized, uint8["mirror"] = fn.resize(crop, size=[224, 224]), fn.random.coin_flip()
        return fn.crop_mirror_normalize(resized, crop=[224, 224], **uint8), read["label"]

    def endless(shards: int, threads: int) -> Iterator[Any]:
        options = {"batch_size": data.batch_size, "num_threads": threads, "device_id": None}
        pipelines = [dali.pipeline_def(graph, **options)(i, shards) for i in range(shards)]
        for pipeline in itertools.cycle(pipelines):
            image, label = (torch.from_dlpack(each.as_tensor()) for each in pipeline.run())
            yield {"image": image, "label": label}

    variants = {"two threads": (1, 2), "two sharded pipelines": (2, 1)}
    return {name: functools.partial(endless, *counts) for name, counts in variants.items()}


def dali(data: Dataset) -> Figures:
    return _best(dali_readers(data), data.setup.seconds)


def torchvision(data: Dataset, reader: str, *arguments: object) -> Figures:
    """Runs a function of vision_peers.py, where torchvision is installed."""
    if not _TORCHVISION.exists():
        raise Unavailable("run make build/torchvision")
    script = Path(__file__).with_name("vision_peers.py")
    given = json.dumps([str(data.setup.folder), 3 * data.setup.seconds, *arguments])
    command = [_TORCHVISION, "-P", script, reader, given]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return dict(json.loads(printed.splitlines()[-1]))
