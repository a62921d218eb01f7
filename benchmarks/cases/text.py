"""Other readers of JSON Lines, and the limits of decompressing and tokenising."""

import functools
import itertools
import os
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from batchmill_probes import inflate_stream

import batchmill as bm
from benchmarks.capped import Figures, require
from benchmarks.cases.limits import passes_a_second
from benchmarks.checksum import Lists
from benchmarks.datasets import Dataset
from benchmarks.timing import Reader, time_best

_TOKENISED = 24_000


def _lines_of_worker(data: Dataset) -> Iterator[list[bytes]]:
    worker = torch.utils.data.get_worker_info()
    for path in data.paths[worker.id :: 2] if worker else data.paths:
        with path.open("rb", 1 << 20) as file:
            while lines := list(itertools.islice(file, data.batch_size)):
                yield lines


def orjson_lines(data: Dataset) -> Figures:
    """In order, which spares it a shuffle buffer. Its texts stay `str`."""
    loads = require("orjson").loads

    class Batches(torch.utils.data.IterableDataset[Any]):
        def __iter__(self) -> Iterator[Any]:
            return (_collated(list(map(loads, lines))) for lines in _lines_of_worker(data))

    workers = torch.utils.data.DataLoader(Batches(), None, num_workers=2, collate_fn=dict)
    variants = {"one process": Batches().__iter__, "two workers": workers.__iter__}
    return time_best(variants, data.setup.seconds)


def _collated(rows: list[dict[str, Any]]) -> dict[str, Any]:
    kinds = {str: object, int: np.int64, float: np.float64}
    columns = {k: np.array([row[k] for row in rows], kinds[type(v)]) for k, v in rows[0].items()}
    return {k: c if c.dtype == object else torch.from_numpy(c) for k, c in columns.items()}


def zstd_alone(data: Dataset, threads: int) -> Figures:
    tasks = [functools.partial(inflate_stream, path.read_bytes()) for path in data.paths]
    rows = len(data.open(data.paths))
    return {"rate": rows * passes_a_second(tasks, threads, data.setup.seconds)}


def trained_tokenizer(data: Dataset) -> Any:
    os.environ["RAYON_NUM_THREADS"] = "2"
    tokenizers = require("tokenizers")
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    texts = bm.JSONLines(data.paths, ["text"])[:2000]["text"].decode()
    tokenizer.train_from_iterator(texts, 30_000, show_progress=False)
    return tokenizers.Tokenizer.from_str(tokenizer.to_str())


def tokenised(data: Dataset) -> Reader:
    loader = data.loader(bm.JSONLines(data.paths, ["text"]), shuffle=True)
    return loader.map(bm.tokenize(trained_tokenizer(data), "text")).prefetch().__iter__


def tokenised_by_workers(data: Dataset) -> dict[str, Reader]:
    """`orjson` and the tokenizer's batch call, in order."""
    loads, tokenizer = require("orjson").loads, trained_tokenizer(data)

    class Batches(torch.utils.data.IterableDataset[Any]):
        def __iter__(self) -> Iterator[Any]:
            for lines in _lines_of_worker(data):
                texts = [loads(line)["text"] for line in lines]
                ids = [encoded.ids for encoded in tokenizer.encode_batch_fast(texts)]
                values = torch.from_numpy(np.fromiter(itertools.chain(*ids), np.int32))
                ends = torch.tensor([0, *itertools.accumulate(map(len, ids))])
                yield {"tokens": Lists(values, ends)}

    loaders = {
        f"{n} workers": torch.utils.data.DataLoader(Batches(), None, num_workers=n, collate_fn=dict)
        for n in (0, 2)
    }
    return {name: loader.__iter__ for name, loader in loaders.items()}


def tokenising(data: Dataset, saves: bool) -> Figures:
    """From the files to Arrow files, or only the tokenizer's call on texts that are in memory."""
    tokenizer, _ = trained_tokenizer(data), require("pyarrow")
    source = bm.JSONLines(data.paths, ["text"]).subset(range(int(_TOKENISED * data.setup.scale)))
    texts = source[:]["text"].decode()

    stream = bm.Loader(source, 1024).map(bm.tokenize(tokenizer, "text", eos=0))
    with tempfile.TemporaryDirectory(dir=data.setup.derived("")) as folder:
        start = time.perf_counter()
        if saves:
            stream.save(folder)
        for first in range(0, len(texts) * (not saves), 1024):
            tokenizer.encode_batch_fast(texts[first : first + 1024])
        return {"rate": len(texts) / (time.perf_counter() - start)}
