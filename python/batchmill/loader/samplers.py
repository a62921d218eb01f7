"""The samplers that the core draws for: by weight, and by class."""

from collections.abc import Callable
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.base.digest import digest
from batchmill.errors import UnsupportedError
from batchmill.loader.grouping import Groups, by_value, values_of
from batchmill.loader.sampling import Drawn, Sampling
from batchmill.sources.source import Source


class Weighted:
    """A `sampler` that draws rows with replacement, each in proportion to its weight.

    `weights` is an array, the name of a column, or a function from the epoch to an array. An epoch
    has `rows` rows, by default as many as the source.

    >>> loader = bm.Loader(events, 256, sampler=bm.Weighted("importance"))
    """

    __module__ = "batchmill"

    def __init__(self, weights: Any, rows: int | None = None) -> None:
        is_given = not isinstance(weights, str) and not callable(weights)
        self._weights = _checked(weights, "weights") if is_given else weights
        self._rows = None if rows is None else as_count(rows, "rows")

    def _over(self, source: Source, batch_size: int, drop_last: bool) -> Sampling:
        weights = self._weights
        if isinstance(weights, str):
            values = np.concatenate([*values_of(source, weights, numeric=True)])
            weights = _checked(values, f"the weights in {weights!r}")
        return _ByWeight(weights, len(source), self._rows)


class Balanced:
    """A `sampler` that gives each value of a column equally often, with replacement.

    With `per_class=K`, each batch has K rows each of `batch_size / K` different classes; a class
    with fewer repeats them. An epoch has `rows` rows, by default as many as the source; with
    `per_class`, rounded to whole batches.

    >>> loader = bm.Loader(faces, 128, sampler=bm.Balanced("person", per_class=4))
    """

    __module__ = "batchmill"

    def __init__(
        self, column: str, per_class: int | None = None, *, rows: int | None = None
    ) -> None:
        if not isinstance(column, str):
            raise TypeError(f"column must be a column's name, not {column!r}")
        self._column = column
        self._per_class = None if per_class is None else as_count(per_class, "per_class")
        self._rows = None if rows is None else as_count(rows, "rows")

    def _over(self, source: Source, batch_size: int, drop_last: bool) -> Sampling:
        groups, each = by_value(source, self._column), self._per_class
        counts = np.diff(groups.bounds)
        if each is None:
            weights = np.empty(len(source))
            weights[groups.rows] = np.repeat(1 / counts, counts)
            return _ByWeight(weights, len(source), self._rows)
        if batch_size % each or batch_size // each > len(counts):
            raise ValueError(
                f"batch_size must be per_class={each} times a number of classes, and "
                f"{self._column!r} has {len(counts)}; {batch_size} is not"
            )
        batches, rest = divmod(self._rows or len(source), batch_size)
        return _ByClass(groups, batch_size // each, each, batches + (rest > 0 and not drop_last))


class _ByWeight(Sampling):
    def __init__(
        self, weights: np.ndarray | Callable[[int], Any], total: int, rows: int | None
    ) -> None:
        if total >= 2**32:
            raise UnsupportedError("weights are for fewer than 2**32 rows. Use bm.Mix over parts")
        self._weights, self._total, self._rows = weights, total, rows or total
        self.by_epoch = callable(weights)
        known = None if callable(weights) else digest(self._fitting(weights, "there are"))
        self.key = ("weighted", self._rows, known)

    def draw(self, order: _core.Order, epoch: int) -> Drawn:
        if not callable(self._weights):
            return Drawn(_core.weighted(self._weights, order, self._rows))
        given = _checked(self._weights(epoch), f"the weights of epoch {epoch}")
        weights = self._fitting(given, f"epoch {epoch} has")
        return Drawn(_core.weighted(weights, order, self._rows), digest(weights))

    def _fitting(self, weights: np.ndarray, has: str) -> np.ndarray:
        if len(weights) != self._total:
            raise ValueError(f"{has} {len(weights):,} weights for {self._total:,} rows")
        return weights


class _ByClass(Sampling):
    in_batches = scattered = True

    def __init__(self, groups: Groups, *counts: int) -> None:
        self._groups, self._counts = groups, counts
        self.key = ("classes", digest(groups.rows, groups.bounds), counts)

    def draw(self, order: _core.Order, epoch: int) -> Drawn:
        return Drawn(_core.by_class(self._groups.rows, self._groups.bounds, *self._counts))


def _checked(given: Any, what: str) -> np.ndarray:
    """A copy whose largest is 1."""
    values = np.asarray(given.detach().cpu().double() if hasattr(given, "detach") else given)
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise ValueError(f"{what} must be a number for each row, not {values.dtype} {values.shape}")
    for row in np.flatnonzero(~(np.isfinite(values) & (values >= 0)))[:1]:
        raise ValueError(f"{what} must be finite and not negative, but row {row} has {values[row]}")
    if not values.any():
        raise ValueError(f"{what} are all 0, so no row can be drawn")
    return np.asarray(np.divide(values, values.max(), dtype=np.float64))
