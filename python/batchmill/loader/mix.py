"""Several sources, whose rows share batches."""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.loader.pools import checked_weights
from batchmill.loader.sampling import Drawn, Sampling
from batchmill.sources.source import Concat, RowNumbers, Source, Zip
from batchmill.sources.views.joins import check_alike


class Mix:
    """A loader's data: each batch has rows of all the sources, close to their `weights`.

    The column `source` has each row's number in `keys`. An epoch has `rows` rows, by default as
    many as the sources together. A source gives all its rows before it repeats one, across epochs.

    >>> corpus = bm.Mix({"web": web, "code": code}, {"web": 0.8, "code": 0.2})
    >>> batch = next(iter(bm.Loader(corpus, 32, shuffle=True)))
    """

    __module__ = "batchmill"

    def __init__(
        self,
        sources: Mapping[Any, Source],
        weights: Mapping[Any, float] | Iterable[float],
        rows: int | None = None,
    ) -> None:
        if not isinstance(sources, Mapping) or not all(
            isinstance(source, Source) for source in sources.values()
        ):
            raise TypeError(f"Mix takes a mapping of sources, not {sources!r}")
        self._keys = list(sources)
        shares = checked_weights(weights, self._keys, "source")
        for (key, source), share in zip(sources.items(), shares, strict=True):
            if share and not len(source):
                raise ValueError(f"source {key!r} has a weight, but no rows")
        keys = [key for key, source in sources.items() if len(source)]
        if "source" in sources[keys[0]].schema:
            raise ValueError('a mix adds the column "source". Rename the other with select()')
        cure = "select(), or use bm.Pools"
        check_alike([sources[key] for key in keys], lambda n: f"source {keys[n]!r}", cure)
        numbered = [
            Zip(each, RowNumbers("source", len(each), n), keeps_rows=True)
            for n, each in enumerate(sources.values())
        ]
        self._source = Concat(*numbered)
        count = len(self._source) if rows is None else as_count(rows, "rows")
        self._turns = _Turns([*accumulate(map(len, numbered), initial=0)], shares, count)

    @property
    def keys(self) -> list[Any]:
        """The key of each number in the column `source`."""
        return list(self._keys)

    def __len__(self) -> int:
        return self._turns.rows

    def __repr__(self) -> str:
        return f"<batchmill.Mix of {self._keys}: {len(self):,} rows an epoch>"


class _Turns(Sampling):
    runs_on = True

    def __init__(self, bounds: list[int], weights: list[float], rows: int) -> None:
        self._bounds, self._weights, self.rows = bounds, weights, rows
        self.key = ("mix", weights, rows)

    def draw(self, order: _core.Order, epoch: int) -> Drawn:
        seed = order.options.seed if order.options.shuffle else None
        return Drawn(_core.mixed(self._bounds, self._weights, self.rows, seed))
