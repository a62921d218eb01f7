"""Data in a bucket, behind a link with 30 ms to the first byte and 80 MB/s a connection."""

import asyncio
import contextlib
import itertools
import math
import multiprocessing
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

import batchmill as bm
from batchmill.cli.main import main
from benchmarks import bucket
from benchmarks.capped import Figures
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


def running_server() -> bucket.Server:
    import boto3

    return bucket.Server(int(os.environ[_SERVER]), boto3.client("s3"))


def _url(data: Dataset) -> str:
    return f"s3://{bucket.PRIVATE}/{data.name}"


def _run_link(caller: Connection, stall_every: int | None) -> None:
    with linked(int(os.environ[_SERVER])) as link:
        link.latency, link.each_rate, link.total_rate = 0.03, 80e6, TOTAL
        if stall_every:
            count = itertools.count(stall_every // 2)
            link.fault = lambda _: None if next(count) % stall_every else "stall"
        caller.send(link.port)
        while caller.recv():
            sent = sum(request.sent for request in link.requests)
            caller.send({"mb": sent / 1e6, "requests": len(link.requests), "rounds": link.rounds()})
            link.requests = []


class Link:
    """In a process of its own, which ends with the measurement's."""

    def __init__(self, stall_every: int | None = None) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=_run_link, args=(theirs, stall_every), daemon=True).start()
        os.environ.update(bucket.environment(self._pipe.recv()))

    def traffic(self) -> Figures:
        """Since the last call."""
        self._pipe.send(True)
        figures: Figures = self._pipe.recv()
        return figures


def _loader(data: Dataset, shuffle: bool, source: Any = None, **options: Any) -> Any:
    from batchmill.torch import Loader

    source = bm.open(_url(data)) if source is None else source
    return Loader(source, data.batch_size, shuffle=shuffle, **options)


def _copies(data: Dataset) -> int:
    """So many that the window holds under a quarter of the data."""
    return math.ceil(1100 * data.setup.scale / _megabytes(data))


def _megabytes(data: Dataset) -> float:
    return sum(map(os.path.getsize, data.paths)) / 1e6


def epochs(data: Dataset, shuffle: bool, stalls: bool = False, spin: bool = False) -> Figures:
    """MB a second over two epochs that follow a first one. Bytes count only if they were both
    fetched and needed."""
    link, done = Link(100 if stalls else None), threading.Event()
    loader = _loader(data, shuffle, shuffle_window=int(_DEFAULT_WINDOW * data.setup.scale))

    def timed() -> float:
        try:
            drain(loader)
            before, start = loader.stats()["bytes_fetched"], time.perf_counter()
            drain(loader.repeat(2))
            fetched = (loader.stats()["bytes_fetched"] - before) / 1e6
            return min(fetched, 2 * _copies(data) * _megabytes(data)) / (
                time.perf_counter() - start
            )
        finally:
            done.set()

    with ThreadPoolExecutor(1) as other_thread:
        rate = other_thread.submit(timed)
        while spin and not done.is_set():
            pass
    return {"rate": rate.result(), "stats": dict(loader.stats()), **link.traffic()}


def plain_reads(data: Dataset) -> Figures:
    """Ranges of 4 MB, 24 at once, with the client that batchmill uses."""
    Link()
    import obstore.store

    store = obstore.store.from_url(_url(data), client_options={"allow_http": True})
    ranges = [(f"0-{p.name}", at) for p in data.paths for at in range(0, p.stat().st_size, 4 << 20)]
    wanted = iter(ranges * 3)

    async def read() -> None:
        for name, at in wanted:
            await store.get_range_async(name, start=at, length=4 << 20)

    async def read_all() -> None:
        await asyncio.gather(*(read() for _ in range(24)))

    start = time.perf_counter()
    asyncio.run(read_all())
    return {"rate": 3 * _megabytes(data) / (time.perf_counter() - start), "total": TOTAL / 1e6}


def one_rank(data: Dataset, shuffle: bool) -> Figures:
    """What one of 8 fetches for the batches of eight epochs."""
    Link()
    loader = _loader(data, shuffle, shuffle_window="32MB", rank=3, world_size=8, shard="spans")
    drain(loader.repeat(8))
    return {
        "mb": loader.stats()["bytes_fetched"] / 1e6,
        "share_mb": _copies(data) * _megabytes(data),
    }


def opening(data: Dataset) -> Figures:
    link = Link()
    with tempfile.TemporaryDirectory() as os.environ["BATCHMILL_CACHE"]:
        bm.open(_url(data))
    return link.traffic()


def cached(data: Dataset, local: bool) -> Figures:
    """Shuffled epochs from a full `DiskCache`, or from the same files on the same disk."""
    link = Link()
    with tempfile.TemporaryDirectory(dir=data.setup.derived("")) as folder:
        paths = data.paths if local else _url(data) + "/0-*"
        source = bm.open(paths, disk_cache=bm.DiskCache(folder))
        loader = _loader(data, True, source, shuffle_window="32MB")
        drain(loader)
        link.traffic()
        return time_epochs(loader.__iter__, data.setup.seconds) | link.traffic()
