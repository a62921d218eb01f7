"""What two cores hide: locks and system calls for each batch, and tables for each row or block."""

import ctypes
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

import batchmill as bm
from benchmarks.capped import Figures
from benchmarks.datasets import Dataset, Setup
from benchmarks.timing import drain

_COUNTERS = ("locks", "stats", "others")


def calls(setup: Setup, files: int) -> Figures:
    """For each warm shuffled batch, which has rows of nearly all the files."""
    environment = os.environ | {
        "LD_PRELOAD": str(setup.compiled(Path(__file__).with_suffix(".cpp")))
    }
    command = [sys.executable, "-m", __name__, str(files)]
    figures: Figures = json.loads(subprocess.check_output(command, env=environment))
    return figures


def _count_calls(files: int) -> Figures:
    shim = ctypes.CDLL(os.environ["LD_PRELOAD"])
    counters = [ctypes.c_uint64.in_dll(shim, f"counted_{name}") for name in _COUNTERS]
    with tempfile.TemporaryDirectory() as folder:
        for number in range(files):
            np.save(f"{folder}/{number}.npy", np.ones((2**20 // files, 16), np.float32))
        loader = bm.Loader(bm.Arrays(folder), 1024, shuffle=True)
        drain(loader)
        before = [counter.value for counter in counters]
        drain(loader.repeat(3))
        counts = [counter.value - start for counter, start in zip(counters, before, strict=True)]
    return {name: count / (3 * len(loader)) for name, count in zip(_COUNTERS, counts, strict=True)}


def serial_time(data: Dataset) -> Figures:
    """Microseconds for each batch: the workers' time, and what no second thread can share.

    That is the caller's time to take, wrap and free a ready batch, or if it is longer a worker's
    time for a batch without columns, which is more than the planner and the locks take.
    """
    source = data.open(data.paths)
    loader = data.loader(source, shuffle=True, num_threads=1)
    drain(loader)
    stats = loader.stats()
    work = (stats["fill_seconds"] + stats["decode_seconds"]) / stats["batches"]
    depth = int(np.clip(256e6 * stats["batches"] / stats["bytes"], 8, 64))
    batches, times = iter(data.loader(source, shuffle=True, read_ahead=depth).repeat()), []
    for _ in range(9):
        next(batches)
        time.sleep(0.02 + depth * work)
        start = time.perf_counter()
        drain(itertools.islice(batches, depth // 2 - 2))
        times.append((time.perf_counter() - start) / (depth // 2 - 2))
        drain(itertools.islice(batches, 2))  # This wakes the workers.
    del batches, loader
    nothing = bm.Arrays({"x": np.arange(50_000)}).select([])
    start = time.process_time() - time.thread_time()
    drain(bm.Loader(nothing, 1, num_threads=1, read_ahead=1024))
    planning = (time.process_time() - time.thread_time() - start) / len(nothing)
    serial = max(float(np.median(times)), planning)
    return {"work_us": 1e6 * work, "serial_us": 1e6 * serial, "planning_us": 1e6 * planning}


def beside_slow_pool(setup: Setup, slow: bool) -> Figures:
    """The caller's time for a batch of a native pool, while it takes a short step for each."""
    path = setup.derived("scale-offset.h5")
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=np.arange(256), scaleoffset=0 if slow else None)
    pools = {"native": bm.Arrays({"x": np.ones((2**16, 512), np.float32)}), "other": bm.HDF5(path)}
    batches, times = iter(bm.Loader(bm.Pools(pools), 256, shuffle=True).repeat(3)), []
    while True:
        start = time.perf_counter()
        if next(batches, None) is None:
            return {"next_us": 1e6 * float(np.median(times))}
        times.append(time.perf_counter() - start)
        time.sleep(0.001)


def _peak_bytes() -> int:
    """The most resident memory since the last call."""
    status = Path("/proc/self/status").read_text()
    Path("/proc/self/clear_refs").write_text("5")
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def row_tables(setup: Setup, call: str) -> Figures:
    """The peak memory for each row that `split`, `by_column` or a split's `files` adds."""
    rows = int(40e6 * setup.scale)
    source = bm.Arrays({"label": np.random.default_rng(0).integers(0, 100, rows, np.int8)})
    parts = source.split([0.9, 0.1]) if call == "files" else ()
    work = {
        "split": lambda: source.split([0.9, 0.1]),
        "by_column": lambda: bm.Pools.by_column(source, "label"),
        "files": lambda: [part.files for part in parts],
    }[call]
    _peak_bytes()
    before = _peak_bytes()
    work()
    return {"bytes": (_peak_bytes() - before) / rows}


def block_tables(setup: Setup) -> Figures:
    """The peak memory for each block with which one rank of 512 gets to its first batch."""
    blocks = int(10e6 * setup.scale)
    source = bm.Arrays({"x": np.broadcast_to(np.uint8(0), (blocks * 16, 2**16))})
    _peak_bytes()
    before = _peak_bytes()
    loader = bm.Loader(source, 1, shuffle=True, shuffle_window="256MB", rank=300, world_size=512)
    next(iter(loader))
    return {"bytes": (_peak_bytes() - before) / blocks}


if __name__ == "__main__":
    print(json.dumps(_count_calls(int(sys.argv[1]))))
