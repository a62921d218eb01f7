"""Sorting a source's rows into groups by what one column holds."""

import dataclasses
import operator
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from batchmill.errors import SchemaError
from batchmill.plan import Plan, Settings
from batchmill.schema import Fixed, VarLen, column_type, is_bytes
from batchmill.sources.select import Output, Select, column_spec
from batchmill.sources.source import Int64s, Source

Groups = list[tuple[Any, Int64s]]


def rows_by_value(source: Source, column: str) -> Groups:
    spec = column_spec(source, column)
    if not isinstance(spec, Fixed) or spec.shape not in ((), (1,)):
        raise SchemaError(f"{column!r} is {spec}, but pools need one value in each row")
    chosen = source.select([column])
    if not is_bytes(spec.dtype):
        return _groups(_scan(chosen, column, np.ravel))

    codes: dict[bytes, int] = {}

    def encode(strings: Any) -> Any:
        rows = strings.values if spec.shape else strings
        return np.array([codes.setdefault(row, len(codes)) for row in rows])

    groups = _groups(_scan(chosen, column, encode))
    values = list(codes)
    return sorted(((values[code], rows) for code, rows in groups), key=operator.itemgetter(0))


def rows_by_length(source: Source, column: str, boundaries: Iterable[int]) -> Groups:
    limits = [operator.index(boundary) for boundary in boundaries]
    if any(a >= b for a, b in pairwise(limits)):
        raise ValueError(f"boundaries must increase, unlike {limits}")
    spec = column_spec(source, column)
    if column_type(column, spec).depth == 0:
        raise SchemaError(
            f"{column!r} is {spec}, so all its rows are equally long. Read it as a bm.VarLen "
            "that does not have both pad and max_len"
        )
    if isinstance(spec, VarLen):
        spec = dataclasses.replace(spec, pad=None)
    chosen = Select(source, {column: Output(spec, (column,))})
    # The rows may be whole images, so few are read at once.
    lengths = _scan(chosen, column, lambda lists: lists.lengths, batch_size=256)
    return _groups(np.searchsorted(limits, lengths, "right"))


def _scan(
    source: Source, column: str, describe: Callable[[Any], Any], batch_size: int = 8192
) -> np.ndarray:
    """One value for each row, read in order on the thread pool."""
    if len(source) == 0:
        raise ValueError("the source has no rows to make pools of")
    plan = Plan(Settings(source, batch_size, False, 0, False, None, True), 0, 1, quiet=True)
    reader = plan.read(0, (), 0)
    return np.concatenate([describe(reader.next()[column]) for _ in range(plan.steps(0))])


def _groups(values: np.ndarray) -> Groups:
    keys, numbers, counts = np.unique(values, return_inverse=True, return_counts=True)
    rows = np.split(np.argsort(numbers, kind="stable"), np.cumsum(counts)[:-1])
    return list(zip(keys if keys.dtype.kind in "mM" else keys.tolist(), rows, strict=True))
