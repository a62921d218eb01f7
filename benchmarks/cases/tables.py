"""Other readers of Parquet and Arrow, each with two threads or two workers, and `filter`."""

import functools
import itertools
import os
import random
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from batchmill_probes import decompress_pages

import batchmill as bm
from benchmarks.capped import Figures, require
from benchmarks.cases.limits import passes_a_second
from benchmarks.checksum import Lists, count_rows
from benchmarks.datasets import Dataset, Setup
from benchmarks.timing import Reader, calls_a_second, drain, sampled_rate, time_best, time_epochs

_READ_AT_ONCE = 65_536


def _pyarrow() -> Any:
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    require("pyarrow").set_cpu_count(2)
    return require("pyarrow.parquet")


def _datasets(data: Dataset) -> Any:
    os.environ.update(HF_HOME=str(data.setup.derived("hub")), HF_HUB_OFFLINE="1")
    return require("datasets")


def _batches(pieces: Iterable[Any], size: int) -> Iterator[dict[str, Any]]:
    """Each piece becomes tensors at once, and batches are views of those."""
    for piece in pieces:
        flat, lists = {}, {}
        for name, column in zip(piece.schema.names, piece.columns, strict=True):
            if hasattr(column, "offsets"):
                offsets = column.offsets.to_numpy().astype(np.int64)
                lists[name] = torch.from_numpy(column.values.to_numpy()), offsets
            else:
                flat[name] = torch.from_numpy(column.to_numpy()).split(size)
        for number, first in enumerate(range(0, len(piece), size)):
            batch: dict[str, Any] = {name: views[number] for name, views in flat.items()}
            for name, (values, offsets) in lists.items():
                own = offsets[first : first + size + 1]
                batch[name] = Lists(values[own[0] : own[-1]], torch.from_numpy(own - own[0]))
            yield batch


def _fastest(readers: dict[str, Any], data: Dataset) -> Figures:
    """Of whole epochs, since these readers work in large steps."""
    timed = {name: time_epochs(reader, data.setup.seconds) for name, reader in readers.items()}
    best = max(timed, key=lambda name: timed[name]["rate"])
    return timed[best] | {"variant": best, "variants": {n: t["rate"] for n, t in timed.items()}}


def in_order(data: Dataset) -> Figures:
    os.environ["POLARS_MAX_THREADS"] = "2"
    parquet, polars = _pyarrow(), require("polars")

    def by_pyarrow() -> Iterator[Any]:
        files = map(parquet.ParquetFile, data.paths)
        pieces = (piece for file in files for piece in file.iter_batches(_READ_AT_ONCE))
        return _batches(pieces, data.batch_size)

    def by_polars() -> Iterator[Any]:
        tables = (polars.read_parquet(path).to_arrow() for path in data.paths)
        return _batches((p for table in tables for p in table.to_batches()), data.batch_size)

    return _fastest({"pyarrow": by_pyarrow, "polars": by_polars}, data)


def taken_reader(data: Dataset) -> Reader:
    """Each row group is read, and then taken in a random order."""
    files = [_pyarrow().ParquetFile(path) for path in data.paths]
    groups = [(file, number) for file in files for number in range(file.num_row_groups)]

    def pieces() -> Iterator[Any]:
        for file, number in random.sample(groups, len(groups)):
            table = file.read_row_group(number)
            yield from table.take(np.random.default_rng().permutation(len(table))).to_batches()

    return lambda: _batches(pieces(), data.batch_size)


def taken(data: Dataset) -> Figures:
    return time_epochs(taken_reader(data), data.setup.seconds)


def _as_lists(batch: dict[str, Any]) -> dict[str, Any]:
    for name, column in batch.items():
        if isinstance(column, list):
            ends = torch.tensor([0, *itertools.accumulate(map(len, column))])
            batch[name] = Lists(torch.cat(column), ends)
    return batch


def streamed(data: Dataset) -> Figures:
    """Batches are made in Arrow, which is quicker there than collating rows."""
    rows = _datasets(data).IterableDataset.from_parquet(list(map(str, data.paths)))
    rows = rows.shuffle(buffer_size=10_000).with_format("arrow")
    size = data.batch_size

    class Batches(torch.utils.data.IterableDataset[Any]):
        def __iter__(self) -> Iterator[Any]:
            pieces = (table.combine_chunks().to_batches()[0] for table in rows.iter(size))
            return _batches(pieces, size)

    _pyarrow()
    loader = torch.utils.data.DataLoader(Batches(), None, num_workers=2, collate_fn=dict)
    return {"rate": sampled_rate(loader.__iter__, 3 * data.setup.seconds)}


def mapped(data: Dataset) -> Figures:
    datasets = _datasets(data)
    parts = [datasets.Dataset.from_file(str(path)) for path in data.paths]
    rows = datasets.concatenate_datasets(parts).shuffle(keep_in_memory=True).with_format("torch")
    variants = {"iter": lambda: map(_as_lists, rows.iter(data.batch_size))}
    return time_best(variants, data.setup.seconds)


def codec(data: Dataset, threads: int) -> Figures:
    """Decompresses every page with batchmill's own decoder. Each thread has all of them to do, as
    one column may be nearly everything."""
    chunks, rows = [], 0
    for path in data.paths:
        footer, stored = _pyarrow().read_metadata(path), path.read_bytes()
        rows += footer.num_rows
        for group, number in np.ndindex(footer.num_row_groups, footer.num_columns):
            chunk = footer.row_group(group).column(number)
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            pages = stored[start : start + chunk.total_compressed_size]

            chunks.append(functools.partial(decompress_pages, pages, chunk.compression == "SNAPPY"))
    tasks = [lambda: [chunk() for chunk in chunks]] * threads
    return {"rate": threads * rows * passes_a_second(tasks, threads, data.setup.seconds)}


def filtering(setup: Setup, filters: bool) -> Figures:
    """Over a column of 100 million floats: `filter`, or a pass that only reads."""
    path, rows = setup.derived("scores.parquet"), int(1e8 * setup.scale)
    if not path.exists():
        scores = np.random.default_rng(0).random(rows, np.float32)
        _pyarrow().write_table(require("pyarrow").table({"score": scores}), path)
    source = bm.Parquet(path)

    def work() -> None:
        if filters:
            source.filter(lambda batch: batch["score"] > 0.5, ["score"])
        else:
            assert sum(map(count_rows, bm.Loader(source, _READ_AT_ONCE))) == rows

    drain([work()])
    return {"ms": 1e3 / calls_a_second(work, setup.seconds)}
