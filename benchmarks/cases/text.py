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
from benchmarks.datasets import Dataset
from benchmarks.timing import time_best

_TOKENISED = 24_000


def orjson_lines(data: Dataset) -> Figures:
    """In order, which spares it a shuffle buffer. Its texts stay `str`."""
    loads = require("orjson").loads

    class Batches(torch.utils.data.IterableDataset[Any]):
        def __iter__(self) -> Iterator[Any]:
            worker = torch.utils.data.get_worker_info()
            for path in data.paths[worker.id :: 2] if worker else data.paths:
                with path.open("rb", 1 << 20) as file:
                    while rows := list(map(loads, itertools.islice(file, data.batch_size))):
                        yield _collated(rows)

    workers = torch.utils.data.DataLoader(Batches(), None, num_workers=2, collate_fn=dict)
    variants = {"one process": Batches().__iter__, "two workers": workers.__iter__}
    return time_best(variants, data.setup.seconds)


def _collated(rows: list[dict[str, Any]]) -> dict[str, Any]:
    kinds = {str: object, int: np.int64, float: np.float64}
    columns = {k: np.array([row[k] for row in rows], kinds[type(v)]) for k, v in rows[0].items()}
    return {k: c if c.dtype == object else torch.from_numpy(c) for k, c in columns.items()}


def zstd_alone(data: Dataset) -> Figures:
    tasks = [functools.partial(inflate_stream, path.read_bytes()) for path in data.paths]
    return {"rate": len(data.open(data.paths)) * passes_a_second(tasks, 2, data.setup.seconds)}


def tokenising(data: Dataset, saves: bool) -> Figures:
    """From the files to Arrow files, or only the tokenizer's call on texts that are in memory."""
    os.environ["RAYON_NUM_THREADS"] = "2"
    tokenizers, _ = require("tokenizers"), require("pyarrow")
    source = bm.JSONLines(data.paths, ["text"]).subset(range(int(_TOKENISED * data.setup.scale)))
    texts = source[:]["text"].decode()
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(texts[:2000], 30_000, show_progress=False)
    tokenizer = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    stream = bm.Loader(source, 1024).map(bm.tokenize(tokenizer, "text", eos=0))
    with tempfile.TemporaryDirectory(dir=data.setup.derived("")) as folder:
        start = time.perf_counter()
        if saves:
            stream.save(folder)
        for first in range(0, len(texts) * (not saves), 1024):
            tokenizer.encode_batch_fast(texts[first : first + 1024])
        return {"rate": len(texts) / (time.perf_counter() - start)}
