"""Sorting a source's rows into groups by what one column holds."""

import operator
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from batchmill.base.arguments import as_count
from batchmill.errors import SchemaError
from batchmill.schema import Fixed, column_type, is_real
from batchmill.sources.scan import scan_lengths, scan_values
from batchmill.sources.source import Source, Subset, for_numpy

Boundaries: TypeAlias = int | Iterable[float]


class Groups(NamedTuple):
    """Rows by their value, in sorted order."""

    keys: list[Any]
    rows: np.ndarray
    bounds: np.ndarray

    def subsets(self, source: Source) -> dict[Any, Source]:
        parts = zip(self.keys, np.split(self.rows, self.bounds[1:-1]), strict=True)
        return {key: Subset(source, part) for key, part in parts}


def values_of(source: Source, column: str, numeric: bool = False) -> Iterator[np.ndarray]:
    """Of a column that has one in each row, a batch at a time."""
    chosen = for_numpy(_with_rows(source).select([column]))
    spec = chosen.schema[column]
    if not isinstance(spec, Fixed) or spec.shape not in ((), (1,)):
        raise SchemaError(f"{column!r} is {spec}, but this needs one value in each row")
    if numeric and not is_real(spec.dtype):
        raise SchemaError(f"{column!r} is {spec}, but this needs a number in each row")
    return scan_values(chosen._native, column, spec)


def by_value(source: Source, column: str, boundaries: Boundaries | None = None) -> Groups:
    values = values_of(source, column, numeric=boundaries is not None)
    return _groups(len(source), values if boundaries is None else _buckets(values, boundaries))


def by_length(source: Source, column: str, boundaries: Boundaries) -> Groups:
    if isinstance(boundaries, Iterable):
        boundaries = [operator.index(cast(int, boundary)) for boundary in boundaries]
    chosen = _with_rows(source).select([column])
    if column_type(column, spec := chosen.schema[column]).depth == 0:
        raise SchemaError(
            f"{column!r} is {spec}, so all its rows are equally long. Read it as a bm.VarLen "
            "that does not have both pad and max_len"
        )
    lengths = (batch[column] for batch in scan_lengths(chosen._native, [column]))
    return _groups(len(source), _buckets(lengths, boundaries))


def _with_rows(source: Source) -> Source:
    if len(source) == 0:
        raise ValueError("the source has no rows to make pools of")
    source._check_open()
    return source


def _buckets(batches: Iterable[np.ndarray], boundaries: Boundaries) -> Iterator[np.ndarray]:
    """Each value's bucket. NaN is in the last."""
    if not isinstance(boundaries, Iterable):
        count, batches = as_count(boundaries, "boundaries"), list(batches)
        ordered = np.concatenate(batches)
        ordered.sort()
        limits = np.unique(ordered[np.arange(count) * len(ordered) // count])[1:].tolist()
    else:
        limits = list(boundaries)
        if not all(a < b for a, b in pairwise(limits)):
            raise ValueError(f"boundaries must increase, unlike {limits}")
    return (np.searchsorted(limits, batch, "right") for batch in batches)


def _groups(total: int, batches: Iterable[np.ndarray]) -> Groups:
    """It sorts by counting, to need little memory."""
    coded = []
    for batch in batches:
        values, codes = np.unique(batch, return_inverse=True)
        coded.append((values, codes.astype(np.min_scalar_type(len(values)))))
    keys = np.unique(np.concatenate([values for values, _ in coded]))
    counts = np.zeros(len(keys), np.int64)
    for values, codes in coded:
        counts[np.searchsorted(keys, values)] += np.bincount(codes)

    rows, ends, first_row = np.empty(total, np.int64), np.cumsum(counts) - counts, 0
    for values, codes in coded:
        groups, here = np.searchsorted(keys, values), np.bincount(codes)
        # Sorted by code, the batch is one run for each group, which goes to that group's end.
        shifts = np.repeat(ends[groups] - (np.cumsum(here) - here), here)
        rows[np.arange(len(codes)) + shifts] = first_row + np.argsort(codes, kind="stable")
        ends[groups] += here
        first_row += len(codes)
    return Groups(list(keys) if keys.dtype.kind in "mM" else keys.tolist(), rows, np.r_[0, ends])
