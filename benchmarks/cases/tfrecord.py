"""Other readers of TFRecord files."""

import functools
import itertools
import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.capped import Figures, require
from benchmarks.checksum import Lists
from benchmarks.datasets import Dataset
from benchmarks.timing import Reader, time_best

FRAME_BYTES = 16  # A length and its CRC before each record, and the record's CRC after it.

# Each feature's type, and its shape or None for a variable length.
_SPARSE = {"label": ("float32", ()), "ids": ("int64", None), "values": ("float32", None)}
_FEATURES: dict[str, dict[str, tuple[str, tuple[int, ...] | None]]] = {
    "sparse": _SPARSE,
    "sparse-zlib": _SPARSE,
    "wide": {"label": ("int64", ())}
    | {f"dense_{i}": ("float32", ()) for i in range(13)}
    | {f"cat_{i}": ("int64", ()) for i in range(26)},
    "tokens": dict.fromkeys(["input_ids", "input_mask", "segment_ids"], ("int64", (512,))),
    "blobs": {"label": ("int64", ()), "image": ("string", ())},
}


def frames(path: Path) -> np.ndarray:
    """The offset and the size of each frame of an uncompressed file."""
    found, offset = [], 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        while offset < len(data):
            size = struct.unpack_from("<Q", data, offset)[0] + FRAME_BYTES
            found += offset, size
            offset += size
    return np.array(found).reshape(-1, 2)


def _shuffle_buffer(data: Dataset) -> int:
    return 10 * data.batch_size


def tf_data_readers(data: Dataset, shuffle: bool) -> dict[str, Reader]:
    """Batches first and parses whole batches, as tf.data's performance guide advises.

    Thread and buffer counts are fixed: autotuned buffers grow until memory runs out.
    """
    tf = require("tensorflow")
    features = {
        name: tf.io.RaggedFeature(kind, row_splits_dtype=tf.int64)
        if shape is None
        else tf.io.FixedLenFeature(shape, kind)
        for name, (kind, shape) in _FEATURES[data.name].items()
    }
    files = tf.data.Dataset.from_tensor_slices(list(map(str, data.paths)))
    files = files.shuffle(len(data.paths)) if shuffle else files

    def records(paths: Any) -> Any:
        compression = "ZLIB" if data.window else None
        found = tf.data.TFRecordDataset(paths, compression, buffer_size=1 << 20)
        return (found.shuffle(_shuffle_buffer(data)) if shuffle else found).batch(data.batch_size)

    def parse(batch: Any) -> Any:
        parsed = tf.io.parse_example(batch, features)
        return {
            name: (column.values, column.row_splits) if hasattr(column, "row_splits") else column
            for name, column in parsed.items()
        }

    def to_torch(column: Any) -> Any:
        if isinstance(column, tuple):
            return Lists(*map(torch.from_numpy, column))
        return column if column.dtype == object else torch.from_numpy(column)

    def epoch(dataset: Any) -> Iterator[Any]:
        options = tf.data.Options()
        options.autotune.enabled = False
        options.deterministic = False
        options.threading.max_intra_op_parallelism = 1
        for batch in dataset.prefetch(4).with_options(options).as_numpy_iterator():
            yield {name: to_torch(column) for name, column in batch.items()}

    both = {"cycle_length": 2, "num_parallel_calls": 2}
    variants = {
        "parallel map": records(files).map(parse, num_parallel_calls=2),
        "interleaved batches, parallel map": files.interleave(records, **both).map(parse, 2),
        "interleaved pipelines": files.interleave(lambda path: records(path).map(parse), **both),
    }
    return {name: functools.partial(epoch, dataset) for name, dataset in variants.items()}


def tf_data(data: Dataset, shuffle: bool) -> Figures:
    return time_best(tf_data_readers(data, shuffle), data.setup.seconds)


def dali_index(data: Dataset, path: Path) -> str:
    index = data.setup.derived(f"{path.stem}.idx")
    if not index.exists() or index.stat().st_mtime < path.stat().st_mtime:
        index.write_text("".join(f"{start} {size}\n" for start, size in frames(path).tolist()))
    return str(index)


def dali(data: Dataset, shuffle: bool) -> Figures:
    """NVIDIA DALI's reader on the CPU, its indexes made beforehand. It checks no CRC."""
    dali, specs = require("nvidia.dali"), require("nvidia.dali.tfrecord")
    features, ragged = {}, set()
    for name, (kind, shape) in _FEATURES[data.name].items():
        default = {"float32": 0.0, "int64": 0, "string": ""}[kind]
        if shape is None:
            features[name] = specs.VarLenFeature(getattr(specs, kind), default)
        else:
            features[name] = specs.FixedLenFeature(shape, getattr(specs, kind), default)
        if shape is None or kind == "string":
            ragged.add(name)
    indexes = [dali_index(data, path) for path in data.paths]

    def graph(shard: int, shards: int) -> tuple[Any, ...]:
        read = dali.fn.readers.tfrecord(
            path=list(map(str, data.paths)),
            index_path=indexes,
            features=features,
            random_shuffle=shuffle,
            initial_fill=_shuffle_buffer(data),
            tensor_init_bytes=1024,
            prefetch_queue_depth=2,
            shard_id=shard,
            num_shards=shards,
            stick_to_shard=True,
            name="reader",
        )
        return *(read[name] for name in features), *(read[name].shape() for name in ragged)

    def to_torch(outputs: Any) -> dict[str, Any]:
        lengths = dict(zip(ragged, outputs[len(features) :], strict=True))
        batch: dict[str, Any] = {}
        for name, output in zip(features, outputs, strict=False):
            if name in ragged:
                offsets = np.concatenate([[0], lengths[name].as_array().cumsum()])
                values = torch.from_dlpack(output.as_reshaped_tensor([offsets[-1]]))
                batch[name] = Lists(values, torch.from_numpy(offsets))
            else:
                batch[name] = torch.from_dlpack(output.as_tensor())
        return batch

    def endless(shards: int, threads: int) -> Iterator[Any]:
        options = {"batch_size": data.batch_size, "num_threads": threads, "device_id": None}
        pipelines = [dali.pipeline_def(graph, **options)(i, shards) for i in range(shards)]
        for pipeline in itertools.cycle(pipelines):
            yield to_torch(pipeline.run())

    variants = {
        "two threads": functools.partial(endless, 1, 2),
        "two sharded pipelines": functools.partial(endless, 2, 1),
    }
    # Its shuffle buffer carries rows over from one epoch to the next, so check within the first.
    rows = sum(Path(index).read_bytes().count(b"\n") for index in indexes)
    return time_best(variants, data.setup.seconds, checked=max(1, rows // data.batch_size // 4))


def tfrecord_package(data: Dataset, shuffle: bool) -> Figures:
    """The `tfrecord` package's dataset in one process, on `sparse`. It checks no CRC."""
    package = require("tfrecord.torch.dataset")
    kinds = {"label": "float", "ids": "int", "values": "float"}
    queue = _shuffle_buffer(data) if shuffle else None
    files = [package.TFRecordDataset(str(path), None, kinds, queue) for path in data.paths]

    def collate(rows: list[dict[str, np.ndarray]]) -> dict[str, Any]:
        joined = {name: torch.from_numpy(np.concatenate([r[name] for r in rows])) for name in kinds}
        offsets = torch.from_numpy(np.cumsum([0, *(len(row["ids"]) for row in rows)]))
        return joined | {name: Lists(joined[name], offsets) for name in ("ids", "values")}

    chain = torch.utils.data.ChainDataset(files)
    loader = torch.utils.data.DataLoader(chain, data.batch_size, collate_fn=collate)
    return time_best({"one process": loader.__iter__}, data.setup.seconds)
