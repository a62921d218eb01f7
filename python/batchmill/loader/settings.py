"""A loader's arguments, checked."""

from collections.abc import Mapping
from typing import Any

from batchmill import _core
from batchmill.base.arguments import as_bytes, as_count, as_seed
from batchmill.loader.pools import Pools
from batchmill.sources.source import Source


class Settings:
    """The checked arguments that decide the order, apart from the ranks. Never changed."""

    def __init__(
        self,
        data: Source | Pools,
        batch_size: int | Mapping[Any, int],
        shuffle: bool,
        seed: int,
        drop_last: bool,
        shuffle_window: int | str | None,
        even: bool,
        shard: str,
    ) -> None:
        if not isinstance(data, Source | Pools):
            hint = "; wrap a mapping in bm.Pools or bm.Arrays" if isinstance(data, Mapping) else ""
            raise TypeError(f"a loader reads a source or bm.Pools, not {type(data).__name__}{hint}")
        self.data = data
        self.batch_size: int | tuple[int, ...]
        if isinstance(batch_size, Mapping) and isinstance(data, Pools):
            sizes = data._by_pool(batch_size, "batch_size")
            self.batch_size = tuple(as_count(size, "batch_size") for size in sizes)
        else:
            self.batch_size = as_count(batch_size, "batch_size")
        self.shuffle = bool(shuffle)
        self.seed = as_seed(seed)
        self.drop_last = bool(drop_last)
        self.shuffle_window = (
            None if shuffle_window is None else as_bytes(shuffle_window, "shuffle_window")
        )
        self.even = bool(even)
        if shard not in ("batches", "spans"):
            raise ValueError(f'shard must be "batches" or "spans", not {shard!r}')
        sources = data.values() if isinstance(data, Pools) else [data]
        self.draws = any(source._draws() for source in sources)
        self.spans = shard == "spans" and not self.shuffle

    def order_options(self) -> _core.OrderOptions:
        options = _core.OrderOptions()
        options.shuffle = self.shuffle
        options.seed = self.seed if self.shuffle or self.draws else 0
        options.drop_last = self.drop_last
        options.even = self.even
        options.spans = self.spans
        if self.shuffle_window is not None:
            options.window_bytes = self.shuffle_window
            options.window_given = True
        if isinstance(pools := self.data, Pools):
            # "sequential" is "interleave" with one pool at a time.
            options.rule = _core.Rule.__members__.get(pools._schedule, _core.Rule.interleave)
            options.max_active = pools._max_active
            options.weights = pools._weights
            options.steps = pools._steps
        return options
