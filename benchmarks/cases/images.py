"""Decoding and augmenting JPEGs. The readers' random crops differ, so no rows are compared."""

import ctypes
import functools
import io
import itertools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import batchmill as bm
from batchmill import images
from batchmill.cli.main import main
from batchmill.torch import Loader
from benchmarks import bucket
from benchmarks.capped import Figures, Unavailable, require
from benchmarks.cases.limits import passes_a_second
from benchmarks.cases.remote import Link, running_server
from benchmarks.cases.tfrecord import dali_index
from benchmarks.checksum import count_rows
from benchmarks.datasets import EVALUATION, TRAINING, Dataset, Setup
from benchmarks.timing import Reader, calls_a_second, drain, sampled_rate, time_best

_TORCHVISION = Path(__file__).parents[2] / "build" / "torchvision" / "bin" / "python"
_NORMALIZE = images.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_STEPS = {"training": TRAINING, "evaluation": EVALUATION, "float32": [*TRAINING, _NORMALIZE]}


def _rate(loader: Any, seconds: float) -> Figures:
    rows = sum(map(count_rows, loader))
    return {"rate": rows * calls_a_second(lambda: drain(loader), seconds)}


def _best(variants: dict[str, Any], seconds: float) -> Figures:
    rates = {name: sampled_rate(reader, 2 * seconds) for name, reader in variants.items()}
    best = max(rates, key=rates.__getitem__)
    return {"rate": rates[best], "variant": best, "variants": rates}


def ours(data: Dataset, steps: str = "training", threads: int | None = None) -> Figures:
    source = data.open(data.paths).images("image", _STEPS[steps])
    loader = data.loader(source, shuffle=steps != "evaluation", num_threads=threads)
    return _rate(loader, data.setup.seconds)


def small_arrays(setup: Setup) -> Figures:
    x = np.random.default_rng(0).integers(256, size=(50_000, 32, 32, 3), dtype=np.uint8)
    steps = [images.RandomCrop(32, padding=4), images.RandomHorizontalFlip()]
    source = bm.Arrays({"image": x, "label": np.arange(len(x))}).images("image", steps)
    return _rate(Loader(source, 256, shuffle=True), setup.seconds)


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


def dali_readers(data: Dataset, steps: str) -> dict[str, Reader]:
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
            random_shuffle=steps == "training",
            shard_id=shard,
            num_shards=shards,
        )
        uint8 = {"dtype": dali.types.UINT8, "output_layout": "CHW"}
        if steps == "training":
            crop = fn.decoders.image_random_crop(read["image"], random_area=[0.08, 1.0])
            resized = fn.resize(crop, size=[224, 224])
            uint8["mirror"] = fn.random.coin_flip()
        else:
            resized = fn.resize(fn.decoders.image(read["image"]), resize_shorter=256)
        return fn.crop_mirror_normalize(resized, crop=[224, 224], **uint8), read["label"]

    def endless(shards: int, threads: int) -> Iterator[Any]:
        options = {"batch_size": data.batch_size, "num_threads": threads, "device_id": None}
        pipelines = [dali.pipeline_def(graph, **options)(i, shards) for i in range(shards)]
        for pipeline in itertools.cycle(pipelines):
            image, label = (torch.from_dlpack(each.as_tensor()) for each in pipeline.run())
            yield {"image": image, "label": label}

    variants = {"two threads": (1, 2), "two sharded pipelines": (2, 1)}
    return {name: functools.partial(endless, *counts) for name, counts in variants.items()}


def dali(data: Dataset, steps: str) -> Figures:
    return _best(dali_readers(data, steps), data.setup.seconds)


def tf_data(data: Dataset) -> Figures:
    """As TensorFlow's ResNet input pipeline: it decodes only the crop, with the fast IDCT."""
    tf = require("tensorflow")
    features = {
        "image": tf.io.FixedLenFeature((), "string"),
        "label": tf.io.FixedLenFeature((), "int64"),
    }

    def prepare(record: Any) -> Any:
        row = tf.io.parse_single_example(record, features)
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.image.extract_jpeg_shape(row["image"]),
            tf.zeros([0, 0, 4]),
            min_object_covered=0,
            area_range=(0.08, 1.0),
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.io.decode_and_crop_jpeg(row["image"], tf.concat([begin[:2], size[:2]], 0), 3)
        resized = tf.cast(tf.image.resize(crop, (224, 224), antialias=True), tf.uint8)
        return row | {"image": tf.image.random_flip_left_right(resized)}

    def epoch() -> Iterator[Any]:
        options = tf.data.Options()
        options.autotune.enabled = options.deterministic = False
        options.threading.max_intra_op_parallelism = 1
        records = tf.data.TFRecordDataset(list(map(str, data.paths)), buffer_size=1 << 20)
        batches = records.repeat().shuffle(1024).map(prepare, 2).batch(data.batch_size).prefetch(2)
        for batch in batches.with_options(options).as_numpy_iterator():
            yield {name: torch.from_numpy(column) for name, column in batch.items()}

    return _best({"parallel map": epoch}, data.setup.seconds)


def torchvision(data: Dataset, reader: str, *arguments: object) -> Figures:
    """Runs a function of vision_peers.py, where torchvision is installed."""
    if not _TORCHVISION.exists():
        raise Unavailable("run make build/torchvision")
    script = Path(__file__).with_name("vision_peers.py")
    given = json.dumps([str(data.setup.folder), 3 * data.setup.seconds, *arguments])
    command = [_TORCHVISION, "-P", script, reader, given]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return dict(json.loads(printed.splitlines()[-1]))


def webdataset_undecoded(data: Dataset, shuffle: bool) -> Figures:
    webdataset = require("webdataset")

    def collate(rows: list[dict[str, bytes]]) -> dict[str, Any]:
        labels = torch.tensor([int(row["cls"]) for row in rows])
        return {"image": np.array([row["jpg"] for row in rows], object), "label": labels}

    rows = webdataset.WebDataset(list(map(str, data.paths)), shardshuffle=4 if shuffle else False)
    rows = rows.shuffle(1000) if shuffle else rows
    batches = rows.batched(data.batch_size, collate)
    in_workers = torch.utils.data.DataLoader(batches, None, num_workers=2, collate_fn=dict)
    variants = {"one process": batches.__iter__, "two workers": in_workers.__iter__}
    return time_best(variants, data.setup.seconds)


def over_the_link(data: Dataset, reader: str) -> Figures:
    """A first shuffled epoch of training from the bucket, opening included."""
    url = f"s3://{bucket.PUBLIC}/{data.name}"
    if reader == "litdata":
        converted = data.setup.derived("litdata")
        if not (converted / "index.json").exists():
            torchvision(data, "convert_for_litdata", str(converted))
        url = running_server().upload(converted, f"s3://{bucket.PRIVATE}/litdata")
    else:
        for path in data.paths:
            running_server().upload(path, f"{url}/{path.name}")
        main(["index", url, "--publish"])
    _link = Link()
    if reader == "litdata":
        return torchvision(data, "litdata_first_epoch", url)
    if reader == "webdataset":
        web = url.replace("s3:/", os.environ["AWS_ENDPOINT_URL"])
        return torchvision(data, "webdataset_first_epoch", [f"{web}/{p.name}" for p in data.paths])
    with tempfile.TemporaryDirectory() as os.environ["BATCHMILL_CACHE"]:
        start = time.perf_counter()
        loader = data.loader(bm.Tar(url, ["jpg", "cls"]).images("jpg", TRAINING), shuffle=True)
        return {"rate": sum(map(count_rows, loader)) / (time.perf_counter() - start)}


def many_files(setup: Setup, files: int) -> Figures:
    """The CPU time for each row of a warm shuffle over files of 100 bytes, 1,000 to a folder."""
    folder = setup.derived("small-files")
    paths = [folder / f"{n:04}" for n in range(int(files * setup.scale) // 1000)]
    for path in paths:
        if not (path / "999").exists():
            path.mkdir(parents=True, exist_ok=True)
            for number in range(1000):
                (path / str(number)).write_bytes(bytes(100))
    start = time.perf_counter()
    loader = bm.Loader(bm.Files(paths), 1024, shuffle=True)
    opened = time.perf_counter() - start
    drain(loader)
    start = time.process_time()
    drain(loader)
    return {"ns": 1e6 * (time.process_time() - start) / len(paths), "open_seconds": opened}
