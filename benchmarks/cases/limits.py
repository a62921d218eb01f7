"""What the machine allows: the work that no reader can avoid, with nothing else."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from batchmill_probes import decode_chunks, inflate_stream

from benchmarks.capped import Figures
from benchmarks.cases.tfrecord import FRAME_BYTES, frames
from benchmarks.checksum import count_rows
from benchmarks.datasets import Dataset, Setup
from benchmarks.timing import calls_a_second

_SOURCE = Path(__file__).with_suffix(".cpp")


def _compiled(setup: Setup, name: str) -> Any:
    function = getattr(ctypes.CDLL(setup.compiled(_SOURCE)), name)
    function.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_void_p]
    function.restype = ctypes.c_size_t
    return function


def passes_a_second(tasks: Sequence[Callable[[], object]], threads: int, seconds: float) -> float:
    """How often the threads get through all the tasks, which release the GIL."""
    with ThreadPoolExecutor(threads) as pool:

        def one_pass() -> None:
            list(pool.map(lambda task: task(), tasks))

        one_pass()
        return calls_a_second(one_pass, seconds)


def _time_spans(data: Dataset, name: str, spans: np.ndarray, threads: int) -> float:
    """Passes a second over (address, size) pairs. Their order is drawn beforehand."""
    function, batch = _compiled(data.setup, name), data.batch_size

    def task(share: np.ndarray, out: np.ndarray) -> None:
        if function(share.ctypes.data, len(share), batch, out.ctypes.data) != len(share):
            raise RuntimeError("a record does not match its CRC")

    spans = spans[np.random.default_rng(0).permutation(len(spans))]
    tasks = [
        functools.partial(task, share, np.empty(batch * spans[:, 1].max(), np.uint8))
        for share in np.array_split(spans, threads)
    ]
    return passes_a_second(tasks, threads, data.setup.seconds)


def record_spans(paths: Sequence[Path]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The address and size of each record, and the mappings that must outlive them."""
    maps = [np.memmap(path, mode="r") for path in paths]
    spans = [
        frames(path) + np.array([mapped.ctypes.data + FRAME_BYTES - 4, -FRAME_BYTES])
        for path, mapped in zip(paths, maps, strict=True)
    ]
    return np.concatenate(spans), maps


def crc_and_copy(data: Dataset, threads: int) -> Figures:
    spans, _maps = record_spans(data.paths)
    return {"rate": len(spans) * _time_spans(data, "check_and_copy", spans, threads)}


def copy(data: Dataset, threads: int) -> Figures:
    """Cuts the files into as many equal spans as they have rows, and gathers those."""
    rows = sum(map(count_rows, data.loader()))
    maps = [np.memmap(path, mode="r") for path in data.paths]
    size = sum(map(len, maps)) // rows
    starts = np.concatenate([m.ctypes.data + np.arange(len(m) // size) * size for m in maps])
    spans = np.stack([starts, np.full_like(starts, size)], axis=1)
    return {"rate": len(spans) * _time_spans(data, "copy", spans, threads)}


def _padded(path: Path) -> bytes:
    """A file's bytes, and the few more that the decoders may load."""
    return path.read_bytes() + bytes(64)


def chunk_decoders(path: Path, name: str) -> tuple[int, list[Callable[[], object]]]:
    """A dataset's rows, and tasks that together decode its chunks with batchmill's codec."""
    chunks: list[Any] = []
    with h5py.File(path) as file:
        dataset = file[name]
        dataset.id.chunk_iter(chunks.append)
        codec, _, options, _ = dataset.id.get_create_plist().get_filter(0)
        rows, size = len(dataset), int(np.prod(dataset.chunks)) * dataset.dtype.itemsize
    stored = _padded(path)
    extents = [(chunk.byte_offset, chunk.size, chunk.filter_mask) for chunk in chunks]
    return rows, [
        functools.partial(decode_chunks, stored, extents[i::8], codec, options, size)
        for i in range(8)
    ]


def codec(data: Dataset, threads: int) -> Figures:
    """Decodes every block once with batchmill's own decoder, and throws the bytes away."""
    if data.name == "sparse-zlib":
        rows = len(data.open(data.paths))
        files: list[Any] = [path.read_bytes() for path in data.paths]
        tasks: list[Any] = [functools.partial(inflate_stream, file) for file in files]
    else:
        name = "df/table" if data.name == "table" else "x"
        files = [chunk_decoders(path, name) for path in data.paths]
        rows, tasks = sum(rows for rows, _ in files), [task for _, some in files for task in some]
    return {"rate": rows * passes_a_second(tasks, threads, data.setup.seconds)}
