"""Local files that are not in memory, beside plain reads of them; and very many files."""

import contextlib
import ctypes
import gc
import itertools
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import psutil

import batchmill as bm
from batchmill.torch import Loader
from benchmarks.capped import Figures, Unavailable
from benchmarks.cases.tfrecord import frames
from benchmarks.datasets import Dataset, Setup
from benchmarks.timing import drain

_PAGE = 4096
_WORLD, _EPOCHS = 32, 8
_LARGE_ROW = 12_288


def _from_disk() -> int:
    return int(psutil.Process().io_counters().read_bytes)


def _cold(data: Dataset, batches: Iterable[Any]) -> Figures:
    drain(Loader(bm.Arrays({"x": np.arange(9)}), 1))  # What happens once in a process.
    gc.collect()  # Mapped pages are not dropped.
    data.drop_pages()
    before, start = _from_disk(), time.perf_counter()
    drain(batches)
    seconds, read = time.perf_counter() - start, _from_disk() - before
    if not read:
        raise Unavailable("this file system keeps the files in memory")
    return {"seconds": seconds, "read_mb": read / 1e6}


def _loader(data: Dataset, **options: Any) -> Any:
    source = data.open(data.paths)
    source._release()  # Opening has mapped some pages.
    return Loader(source, data.batch_size, **options)


def epoch(data: Dataset, window: str | None) -> Figures:
    """In order, or shuffled within windows. The rate is in MB of the files."""
    figures = _cold(data, _loader(data, shuffle=bool(window), shuffle_window=window))
    return figures | {"rate": sum(map(os.path.getsize, data.paths)) / 1e6 / figures["seconds"]}


def _read(setup: Setup, paths: list[Path], stretches: np.ndarray, depth: int, how: str) -> float:
    """The seconds that it takes. Each stretch is a file's number, an offset and a size."""
    function = ctypes.CDLL(setup.compiled(Path(__file__).with_suffix(".cpp"))).read_stretches
    function.argtypes = [ctypes.c_void_p, *[ctypes.c_size_t] * 3]
    function.restype = ctypes.c_int64
    with contextlib.ExitStack() as files:
        descriptors = [os.open(path, os.O_DIRECT if how == "direct" else 0) for path in paths]
        for descriptor in descriptors:
            files.callback(os.close, descriptor)
            if how == "random":
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)
        table = np.column_stack([np.array(descriptors)[stretches[:, 0]], stretches[:, 1:]])
        start = time.perf_counter()
        if function(table.ctypes.data, len(table), depth, table[:, 2].max()) <= 0:
            raise Unavailable(f"{how} reads fail on this file system")
        return time.perf_counter() - start


def plain_read(data: Dataset) -> Figures:
    """The whole files, in the best of several ways."""
    sizes, rates = [path.stat().st_size for path in data.paths], {}
    for how, piece, depth in [
        ("direct", 1, 16),
        ("direct", 4, 4),
        ("cached", 1, 1),
        ("cached", 4, 4),
    ]:
        piece <<= 20
        stretches = [(n, at, piece) for n, size in enumerate(sizes) for at in range(0, size, piece)]
        data.drop_pages()
        seconds = _read(data.setup, data.paths, np.array(stretches), depth, how)
        rates[f"{how}, {piece >> 20} MB, {depth} deep"] = sum(sizes) / 1e6 / seconds
    best = max(rates, key=rates.__getitem__)
    return {"rate": rates[best], "variant": best, "variants": rates}


def one_rank(data: Dataset) -> Figures:
    loader = _loader(data, shuffle=True, rank=0, world_size=_WORLD)
    figures = _cold(data, loader.repeat(_EPOCHS))
    stats = loader.stats()
    # The disk has also read ahead for the next epoch, so the bytes are those counted by batch.
    return figures | {
        "rate": stats["rows"] / figures["seconds"],
        "mb": stats["bytes_fetched"] / 1e6,
    }


def one_rank_by_pread(data: Dataset) -> Figures:
    """The same rows, in the same order."""
    if data.paths[0].suffix == ".h5":
        with h5py.File(data.paths[0]) as file:
            x = file["x"]
            size = x[0].nbytes
            tables = [np.array([(x.id.get_offset() + n * size, size) for n in range(len(x))])]
    else:
        tables = [frames(path) for path in data.paths]
    stretches = np.concatenate([np.insert(t, 0, n, axis=1) for n, t in enumerate(tables)])
    numbers = bm.Arrays({"n": np.arange(len(stretches))})
    loader = bm.Loader(numbers, data.batch_size, shuffle=True, rank=0, world_size=_WORLD)
    stretches = stretches[np.concatenate([batch["n"] for batch in loader.repeat(_EPOCHS)])].astype(
        np.int64
    )
    data.drop_pages()
    seconds = _read(data.setup, data.paths, stretches, 32, "random")
    return {"rate": len(stretches) / seconds, "mb": _pages_under(stretches) * _PAGE / 1e6}


def _pages_under(stretches: np.ndarray) -> int:
    pages = (
        itertools.product([file], range(at // _PAGE, (at + size - 1) // _PAGE + 1))
        for file, at, size in stretches.tolist()
    )
    return len(set(itertools.chain.from_iterable(pages)))


def large_file(setup: Setup) -> Path:
    """A third more than the machine's memory, in rows of 12 kB."""
    path = setup.derived("larger-than-memory.bin")
    piece = np.random.default_rng(0).bytes(_LARGE_ROW << 12)
    with path.open("ab") as file:
        while file.tell() < psutil.virtual_memory().total * 4 // 3:
            file.write(piece)
    return path


def larger_than_memory(setup: Setup, reader: str) -> Figures:
    """Rows a second of a file that cannot stay in memory, in the time that others take for all."""
    path = setup.derived("larger-than-memory.bin")
    if not path.exists():
        raise Unavailable("--large writes the file")
    data = Dataset(setup, "large", f"derived/{path.name}", print, 256)
    data.drop_pages()
    total, before = path.stat().st_size // _LARGE_ROW, _from_disk()
    rows = total // 8 if reader in ("uniform", "pread") else total
    if reader in ("pread", "direct"):
        drawn = np.random.default_rng(0).permutation(total)[:rows] * _LARGE_ROW
        size, starts = (
            (_LARGE_ROW, drawn)
            if reader == "pread"
            else (1 << 20, np.arange(0, total * _LARGE_ROW, 1 << 20))
        )
        stretches = np.column_stack([starts * 0, starts, starts * 0 + size])
        seconds = _read(setup, [path], stretches, 32, "random" if reader == "pread" else reader)
    else:
        source = bm.Records(path, bm.FixedSize(_LARGE_ROW), ("u1", _LARGE_ROW))
        window = "256MB" if reader == "windows" else None
        loader = bm.Loader(source, 256, shuffle=reader != "in order", shuffle_window=window)
        start = time.perf_counter()
        drain(loader.take(rows // 256))
        seconds = time.perf_counter() - start
    return {"rate": rows / seconds, "read": (_from_disk() - before) / rows / _LARGE_ROW}


def many_files(setup: Setup, files: int) -> Figures:
    """The CPU time for each row of a warm shuffle. The rows are as many whatever the files."""
    files = int(files * setup.scale)
    with tempfile.TemporaryDirectory(dir=setup.derived("")) as folder:
        rows = np.ones((int(1e6 * setup.scale) // files, 64), np.float32)
        for number in range(files):
            np.save(f"{folder}/{number}.npy", rows)
        loader = bm.Loader(bm.Arrays(folder), 1024, shuffle=True)
        drain(loader)
        start = time.process_time()
        drain(loader.repeat(2))
        return {"ns": 1e9 * (time.process_time() - start) / (2 * files * len(rows))}
