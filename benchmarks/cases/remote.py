"""Data in a bucket, behind a link with 30 ms to the first byte and 80 MB/s a connection."""

import contextlib
import itertools
import math
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

import psutil

import batchmill as bm
from batchmill.cli.main import main
from benchmarks import bucket
from benchmarks.capped import Figures, require
from benchmarks.datasets import Dataset
from benchmarks.link import linked
from benchmarks.timing import drain, time_epochs

TOTAL = 200e6  # Bytes a second. The server, the link and the reader share the same two cores.
_DEFAULT_WINDOW = 256 << 20
_SERVER = "BATCHMILL_BENCH_SERVER"


@contextlib.contextmanager
def serving(datasets: list[Dataset]) -> Iterator[None]:
    """Uploads these and publishes their indexes, for the processes that start meanwhile."""
    with bucket.serving() as server:
        os.environ.update(bucket.environment(server.port) | {_SERVER: str(server.port)})
        for data in datasets:
            for path, copy in itertools.product(data.paths, range(_copies(data))):
                server.upload(path, f"{_url(data)}/{copy}-{path.name}")
            if main(["index", _url(data), "--publish"]) != 0:
                raise RuntimeError(f"{data} cannot be published")
        yield


def _url(data: Dataset) -> str:
    return f"s3://{bucket.PRIVATE}/{data.name}"


def _run_link(caller: Connection) -> None:
    with linked(int(os.environ[_SERVER])) as link:
        link.latency, link.each_rate, link.total_rate = 0.03, 80e6, TOTAL
        caller.send(link.port)
        while caller.recv():
            sent = sum(request.sent for request in link.requests)
            caller.send({"mb": sent / 1e6, "requests": len(link.requests), "rounds": link.rounds()})
            link.requests = []


class Link:
    """In a process of its own, which ends with the measurement's."""

    def __init__(self) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=_run_link, args=(theirs,), daemon=True).start()
        os.environ.update(bucket.environment(self._pipe.recv()))

    def traffic(self) -> Figures:
        """Since the last call."""
        self._pipe.send(True)
        figures: Figures = self._pipe.recv()
        return figures


def _loader(data: Dataset, source: Any, **options: Any) -> Any:
    from batchmill.torch import Loader

    return Loader(source, data.batch_size, shuffle=True, **options)


def _copies(data: Dataset) -> int:
    """So many that the window holds under a quarter of the data."""
    return math.ceil(1100 * data.setup.scale / _megabytes(data))


def _megabytes(data: Dataset) -> float:
    return sum(map(os.path.getsize, data.paths)) / 1e6


def epochs(data: Dataset) -> Figures:
    """MB a second over an epoch that follows a first one. Bytes count only if they were both
    fetched and needed."""
    link, window = Link(), int(_DEFAULT_WINDOW * data.setup.scale)
    loader = _loader(data, bm.open(_url(data)), shuffle_window=window)
    drain(loader)
    before, start = loader.stats()["bytes_fetched"], time.perf_counter()
    psutil.cpu_percent(percpu=True)
    drain(loader)
    busy = psutil.cpu_percent(percpu=True)
    seconds, fetched = time.perf_counter() - start, loader.stats()["bytes_fetched"] - before
    rate = min(fetched / 1e6, _copies(data) * _megabytes(data)) / seconds
    return link.traffic() | {
        "rate": rate,
        "total": TOTAL / 1e6,
        "busy_percent": statistics.mean(busy[core] for core in os.sched_getaffinity(0)),
        "stats": dict(loader.stats()),
    }


def one_rank(data: Dataset, columns: tuple[str, ...]) -> Figures:
    """What one of 8 fetches for the batches of eight epochs, and what those columns take."""
    Link()
    source = bm.Parquet(_url(data), list(columns))
    loader = _loader(data, source, shuffle_window="32MB", rank=3, world_size=8)
    drain(loader.repeat(8))
    footers = [require("pyarrow.parquet").read_metadata(path).to_dict() for path in data.paths]
    chunks = [c for footer in footers for group in footer["row_groups"] for c in group["columns"]]
    stored = sum(c["total_compressed_size"] for c in chunks if c["path_in_schema"] in columns)
    return {"mb": loader.stats()["bytes_fetched"] / 1e6, "share_mb": _copies(data) * stored / 1e6}


def cached(data: Dataset, local: bool) -> Figures:
    """Shuffled epochs from a full `DiskCache`, or from the same files on the same disk."""
    link = Link()
    with tempfile.TemporaryDirectory(dir=data.setup.derived("")) as folder:
        paths = data.paths if local else _url(data) + "/0-*"
        source = bm.open(paths, disk_cache=bm.DiskCache(folder))
        loader = _loader(data, source, shuffle_window=data.window or "32MB")
        drain(loader)
        link.traffic()
        return time_epochs(loader.__iter__, data.setup.seconds) | link.traffic()
