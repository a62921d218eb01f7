"""Other readers of TFRecord files."""

import functools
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
