"""Sorting a source's rows into subsets by what one column holds."""

import operator
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.threads import default_threads
from batchmill.errors import SchemaError
from batchmill.loader.feed import Feed
from batchmill.schema import Fixed, column_type, is_bytes
from batchmill.sources.source import Derived, Source
from batchmill.sources.views.rows import Subset
from batchmill.sources.views.select import Lengths, column_spec
from batchmill.streams.epochs import Cursor


def subsets_by_value(source: Source, column: str) -> dict[Any, Source]:
    chosen = source.select([column])
    spec = column_spec(chosen, column)
    if not isinstance(spec, Fixed) or spec.shape not in ((), (1,)):
        raise SchemaError(f"{column!r} is {spec}, but pools need one value in each row")
    batches = _scan(chosen, 1 << 15)
    if is_bytes(spec.dtype):
        strings = (batch.values if spec.shape else batch for batch in batches)
        return _subsets(source, (np.array(batch.tolist(), object) for batch in strings))
    return _subsets(source, map(np.ravel, batches))


def subsets_by_length(source: Source, column: str, boundaries: Iterable[int]) -> dict[Any, Source]:
    limits = [operator.index(boundary) for boundary in boundaries]
    if any(a >= b for a, b in pairwise(limits)):
        raise ValueError(f"boundaries must increase, unlike {limits}")
    chosen = source.select([column])
    spec = column_spec(chosen, column)
    if column_type(column, spec).depth == 0:
        raise SchemaError(
            f"{column!r} is {spec}, so all its rows are equally long. Read it as a bm.VarLen "
            "that does not have both pad and max_len"
        )
    # Records may be whole images, so small batches are what keeps all threads busy.
    lengths = _scan(Derived(Lengths(), [chosen]), 1024)
    return _subsets(source, (np.searchsorted(limits, batch, "right") for batch in lengths))


def _scan(source: Source, batch_size: int) -> Iterator[Any]:
    """The batches of the source's only column, read in order on the thread pool."""
    if len(source) == 0:
        raise ValueError("the source has no rows to make pools of")
    feed, start = Feed(source, _core.OrderOptions()), Cursor(0, batch_size=batch_size)
    threads = default_threads()
    reader = feed.read(start, threads, read_ahead=2 * threads)
    for _ in range(feed.steps(start)):
        yield from reader.next().values()


def _subsets(source: Source, batches: Iterable[np.ndarray]) -> dict[Any, Source]:
    """A subset for each value, in sorted order. It sorts by counting, to need little memory."""
    coded = []
    for batch in batches:
        values, codes = np.unique(batch, return_inverse=True)
        coded.append((values, codes.astype(np.min_scalar_type(len(values)))))
    keys = np.unique(np.concatenate([values for values, _ in coded]))
    counts = np.zeros(len(keys), np.int64)
    for values, codes in coded:
        counts[np.searchsorted(keys, values)] += np.bincount(codes)

    rows, ends, first_row = np.empty(len(source), np.int64), np.cumsum(counts) - counts, 0
    for values, codes in coded:
        groups, here = np.searchsorted(keys, values), np.bincount(codes)
        # Sorted by code, the batch is one run for each group, which goes to that group's end.
        shifts = np.repeat(ends[groups] - (np.cumsum(here) - here), here)
        rows[np.arange(len(codes)) + shifts] = first_row + np.argsort(codes, kind="stable")
        ends[groups] += here
        first_row += len(codes)
    names = keys if keys.dtype.kind in "mM" else keys.tolist()
    parts = zip(names, np.split(rows, ends[:-1]), strict=True)
    return {name: Derived(Subset(part), [source]) for name, part in parts}
