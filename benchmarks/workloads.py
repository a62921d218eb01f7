"""The benchmark data, seeded, and written with the tools that its users would use.

python -m benchmarks.workloads DIR [--quick] [NAME ...]
"""

import argparse
import contextlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import audio_workloads, science_workloads, table_workloads

SHARDS = 4
QUICK_SCALE = 0.1
Row = Mapping[str, Any]

# The format that examples/cython_parser reads.


def _example(row: Row) -> bytes:
    from tensorflow.core.example.example_pb2 import Example

    example = Example()
    for name, value in row.items():
        feature = example.features.feature[name]
        if isinstance(value, bytes):
            feature.bytes_list.value.append(value)
        elif isinstance(value[0], float):
            feature.float_list.value.extend(value)
        else:
            feature.int64_list.value.extend(value)
    return example.SerializeToString()


def _write_shards(
    folder: Path, stems: Mapping[str, str], rows: Callable[[np.random.Generator], Iterable[Row]]
) -> None:
    """Writes the same records under each stem, with that stem's compression."""
    import tensorflow as tf

    for shard in range(SHARDS):
        with contextlib.ExitStack() as stack:
            writers = [
                stack.enter_context(tf.io.TFRecordWriter(f"{folder}/{stem}-{shard}.tfrecord", kind))
                for stem, kind in stems.items()
            ]
            for record in map(_example, rows(np.random.default_rng(shard))):
                for writer in writers:
                    writer.write(record)


def _per_shard(total: int, scale: float) -> int:
    return int(total * scale) // SHARDS


def sparse(folder: Path, scale: float) -> None:
    """Clicks: a float label and 10 to 50 (id, value) pairs, plain and with ZLIB."""

    def rows(rng: np.random.Generator) -> Iterator[Row]:
        count = _per_shard(1_000_000, scale)
        ids, values = rng.integers(1 << 24, size=(count, 50)), rng.random((count, 50), np.float32)
        for i, (length, label) in enumerate(rng.integers((10, 0), (51, 2), (count, 2)).tolist()):
            yield {
                "label": [float(label)],
                "ids": sorted(ids[i, :length].tolist()),
                "values": values[i, :length].tolist(),
            }

    _write_shards(folder, {"sparse": "", "sparsez": "ZLIB"}, rows)


def wide(folder: Path, scale: float) -> None:
    """As in the Criteo logs: a label, 13 floats and 26 integers, each a feature of its own."""
    names = ["label", *(f"dense_{i}" for i in range(13)), *(f"cat_{i}" for i in range(26))]

    def rows(rng: np.random.Generator) -> Iterator[Row]:
        count = _per_shard(300_000, scale)
        labels, dense = rng.integers(2, size=(count, 1, 1)), rng.random((count, 13, 1))
        categories = rng.integers(1 << 20, size=(count, 26, 1))
        for parts in zip(labels, dense, categories, strict=True):
            yield dict(zip(names, [one for part in parts for one in part.tolist()], strict=True))

    _write_shards(folder, {"wide": ""}, rows)


def tokens(folder: Path, scale: float) -> None:
    """As for BERT: three lists of 512 integers, of which 128 to 512 are not padding."""

    def rows(rng: np.random.Generator) -> Iterator[Row]:
        position = np.arange(512)
        for length in rng.integers(128, 513, _per_shard(80_000, scale)):
            used = (position < length).astype(np.int64)
            yield {
                "input_ids": (rng.zipf(1.1, 512).clip(max=30_000) * used).tolist(),
                "input_mask": used.tolist(),
                "segment_ids": (used * (position >= 100)).tolist(),
            }

    _write_shards(folder, {"tokens": ""}, rows)


def document_lengths(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.lognormal(6, 1, count).astype(int) + 1


def documents(folder: Path, scale: float) -> None:
    """As web text: 60,000 lists of tokens with log-normal lengths, 400 at the median."""

    def rows(rng: np.random.Generator) -> Iterator[Row]:
        for length in document_lengths(rng, _per_shard(60_000, scale)):
            yield {"input_ids": rng.zipf(1.1, length).clip(max=30_000).tolist()}

    _write_shards(folder, {"documents": ""}, rows)


def blobs(folder: Path, scale: float) -> None:
    """As for ImageNet: 60 to 160 KB that stand for an encoded image, and a label."""

    def rows(rng: np.random.Generator) -> Iterator[Row]:
        for size in rng.integers(60_000, 160_000, _per_shard(4_000, scale)).tolist():
            yield {"image": rng.bytes(size), "label": [int(rng.integers(1000))]}

    _write_shards(folder, {"blobs": ""}, rows)


def frames(folder: Path, scale: float) -> None:
    """Physics tables: 8 files of 250,000 rows by 32 columns, in both of pandas' formats."""
    import pandas as pd

    count = int(250_000 * scale)
    for number in range(8):
        rng = np.random.default_rng(number)
        frame = pd.DataFrame(rng.standard_normal((count, 30)).round(3)).add_prefix("v")
        frame = frame.assign(label=rng.integers(2, size=count), weight=rng.random(count, "f4"))
        frame.to_hdf(folder / f"frame-{number}.h5", key="df", mode="w")

        table = {"format": "table", "complib": "blosc:lz4", "complevel": 5}
        frame.to_hdf(folder / f"table-{number}.h5", key="df", mode="w", **table)


def images(folder: Path, scale: float) -> None:
    """20,000 smooth 64x64x3 images: raw, in 32-row gzip and lzf chunks, and as h5py chunks them."""
    import h5py

    count = int(20_000 * scale)
    rng = np.random.default_rng(0)
    tiles = rng.integers(240, size=(count, 8, 1, 8, 1, 3), dtype=np.uint8)
    noise = rng.integers(4, size=(count, 8, 8, 8, 8, 3), dtype=np.uint8)
    x, y = (tiles + noise).reshape(count, 64, 64, 3), rng.integers(10, size=count)
    rows = (32, 64, 64, 3)
    for name, chunks, compression in [
        ("raw", None, None),
        ("gzip", rows, "gzip"),
        ("lzf", rows, "lzf"),
        ("auto", True, "gzip"),
    ]:
        with h5py.File(folder / f"img-{name}.h5", "w") as file:
            file.create_dataset("x", data=x, chunks=chunks, compression=compression)
            file["y"] = y


def pools(folder: Path, scale: float) -> None:
    """200 `torch.save` files of 200 to 5,000 rows, each pool with a width of its own."""
    import torch

    rng = np.random.default_rng(0)
    (folder / "pools").mkdir(exist_ok=True)
    shapes = rng.integers((200, 32), (5001, 257), (int(200 * scale), 2))
    for number, (count, width) in enumerate(shapes.tolist()):
        x, y = rng.standard_normal((count, width), np.float32), rng.integers(10, size=count)
        pool = {"x": torch.from_numpy(x), "y": torch.from_numpy(y)}
        torch.save(pool, folder / "pools" / f"pool-{number:03}.pt")


def jpegs(folder: Path, scale: float) -> None:
    """As ImageNet: parts of photographs at about 500x375 and 110 kB. The same in TFRecord files,
    in tar shards and in a folder for each class."""
    import skimage.data
    import webdataset
    from PIL import Image

    names = ["astronaut", "chelsea", "coffee", "immunohistochemistry", "rocket"]
    photographs = [Image.fromarray(getattr(skimage.data, name)()) for name in names]
    shards = iter(range(SHARDS))

    def rows(rng: np.random.Generator) -> Iterator[Row]:
        shard = next(shards)
        with webdataset.TarWriter(f"{folder}/jpegs-{shard}.tar") as tar:
            for number in range(_per_shard(4_096, scale)):
                photograph = photographs[label := int(rng.integers(len(names)))]
                margins = rng.uniform(0, 0.08, 4) * (photograph.size * 2)
                box = (*margins[:2], *(photograph.size - margins[2:]))
                size = tuple(rng.integers((460, 345), (540, 405)).tolist())
                resized = photograph.resize(size, Image.Resampling.LANCZOS, box)
                resized.save(out := io.BytesIO(), "JPEG", quality=96, subsampling=0)
                key, image = f"{shard}-{number:04}", out.getvalue()
                (folder / "jpegs" / names[label]).mkdir(parents=True, exist_ok=True)
                (folder / "jpegs" / names[label] / f"{key}.jpg").write_bytes(image)
                tar.write({"__key__": key, "jpg": image, "cls": label})
                yield {"image": image, "label": [label]}

    _write_shards(folder, {"jpegs": ""}, rows)


_ALL = (
    sparse,
    wide,
    tokens,
    documents,
    blobs,
    frames,
    images,
    pools,
    jpegs,
    *science_workloads.WRITERS,
    *table_workloads.WRITERS,
    *audio_workloads.WRITERS,
)
WRITERS = {writer.__name__: writer for writer in _ALL}


def missing(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of the named workloads that have not been written to their end."""
    return [name for name in names if not (folder / f".{name}.done").exists()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(WRITERS))
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    args = parser.parse_intermixed_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in missing(args.folder, args.names):
        print(f"writing {name}", flush=True)
        WRITERS[name](args.folder, QUICK_SCALE if args.quick else 1)
        (args.folder / f".{name}.done").touch()


if __name__ == "__main__":
    main()
