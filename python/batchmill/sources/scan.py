"""Reading whole columns once, in order and on the thread pool, to plan by them."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.threads import default_threads
from batchmill.columns import Batch
from batchmill.errors import SchemaError
from batchmill.schema import Fixed, Spec, VarLen, is_bytes, is_open, is_string
from batchmill.sources.handover import array_handover


def scan(source: _core.Source, handover: _core.Handover, batch_size: int) -> Iterator[Batch]:
    """The batches of one epoch."""
    start = SimpleNamespace(
        epoch=0,
        rank=0,
        world_size=1,
        batch_size=batch_size,
        history=(),
        step=0,
        variant=0,
        workers=1,
        skip=0,
        pinned=False,
        earlier=(),
        sampler=None,
        goes_on=False,
    )
    threads = default_threads()
    reader = _core.Reader(
        _core.Feed([source], _core.OrderOptions()),
        start,
        [handover],
        None,
        threads=threads,
        read_ahead=2 * threads,
        batch_budget=_core.memory_limit() // 8,
        cache_budget=0,
        on_wait=lambda _: None,
    )
    for _ in range(0, source.size, batch_size):
        yield reader.next()


def scan_bits(
    source: _core.Source, handover: _core.Handover, predicate: Callable[[Batch], Any]
) -> np.ndarray:
    """A bit for each row, in whole words: what the predicate says of it."""
    row_bytes = source.layout().bytes // max(source.size, 1) + 1
    size = int(np.clip((2 << 20) // row_bytes // 64, 1, 1024)) * 64
    bits = np.zeros(-(-source.size // 64) * 8, np.uint8)
    for first, batch in zip(range(0, source.size, size), scan(source, handover, size), strict=True):
        kept, count = np.asarray(predicate(batch)), min(size, source.size - first)
        if kept.dtype != bool or kept.shape != (count,):
            raise ValueError(
                f"the predicate must give a bool for each of a batch's {count} rows, not "
                f"{kept.dtype} of shape {kept.shape}"
            )
        bits[first // 8 : (first + count + 7) // 8] = np.packbits(kept, bitorder="little")
    return bits


def scan_values(source: _core.Source, name: str, spec: Spec) -> Iterator[np.ndarray]:
    """Those of its only column, flat, a batch at a time. Strings are objects."""
    if (
        is_open(spec)
        or isinstance(spec, VarLen)
        or not isinstance(getattr(spec, "step", spec), Fixed)
    ):
        raise SchemaError(f"{name!r} is {spec}, but this needs as many values in each row")
    batches = (batch[name] for batch in scan(source, array_handover({name: spec}), 1 << 15))
    if is_bytes(spec.dtype):
        strings = (batch if is_string(spec) else batch.values for batch in batches)
        return (np.array(batch.tolist(), object) for batch in strings)
    return (np.ravel(getattr(batch, "values", batch)) for batch in batches)


def scan_lengths(lists: _core.Source, names: list[str]) -> Iterator[dict[str, np.ndarray]]:
    """The lengths of these columns' lists, found without keeping any values."""
    handover = array_handover(dict.fromkeys(names, Fixed("int64")))
    # Records may be whole images, so small batches are what keeps all threads busy.
    return scan(_core.lengths(lists), handover, 1024)
