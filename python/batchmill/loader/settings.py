"""A loader's arguments, checked."""

from collections.abc import Mapping
from typing import Any

from batchmill import _core
from batchmill.base.arguments import as_bytes, as_count, as_seed
from batchmill.loader.listed import Listed
from batchmill.loader.mix import Mix
from batchmill.loader.pools import RESTARTING, Pools
from batchmill.loader.samplers import Balanced, Weighted
from batchmill.loader.sampling import Sampling
from batchmill.sources.source import Source


class Settings:
    """The checked arguments that decide the order, apart from the ranks. Never changed."""

    sampling: Sampling | None

    def __init__(
        self,
        data: Source | Pools | Mix,
        batch_size: int | Mapping[Any, int] | None,
        shuffle: bool,
        seed: int,
        drop_last: bool,
        shuffle_window: int | str | None,
        even: bool | None,
        shard: str,
        sampler: Any,
    ) -> None:
        if not isinstance(data, Source | Pools | Mix):
            hint = "; wrap a mapping in bm.Pools or bm.Arrays" if isinstance(data, Mapping) else ""
            raise TypeError(
                f"a loader reads a source or bm.Pools, or a bm.Mix, not {type(data).__name__}{hint}"
            )
        self.data = data._source if isinstance(data, Mix) else data
        self.batch_size: int | tuple[int, ...]  # In positions, which a sampler may make batches.
        is_listed = sampler is not None and not isinstance(sampler, Weighted | Balanced)
        if isinstance(batch_size, Mapping) and isinstance(data, Pools):
            sizes = data._by_pool(batch_size, "batch_size")
            self.batch_size = tuple(as_count(size, "batch_size") for size in sizes)
        else:
            self.batch_size = (
                1 if is_listed and batch_size is None else as_count(batch_size, "batch_size")
            )
        self.shuffle = bool(shuffle) or sampler is not None
        self.seed = as_seed(seed)
        self.drop_last = bool(drop_last)
        self.shuffle_window = (
            None if shuffle_window is None else as_bytes(shuffle_window, "shuffle_window")
        )
        self.even, self.may_repeat = even is None or bool(even), bool(even)
        if shard not in ("batches", "spans"):
            raise ValueError(f'shard must be "batches" or "spans", not {shard!r}')
        self.sources = [*self.data.values()] if isinstance(self.data, Pools) else [self.data]
        self.draws = any(source._draws() for source in self.sources)
        self.spans = shard == "spans" and not self.shuffle

        if sampler is None:
            self.sampling = data._turns if isinstance(data, Mix) else None
        elif not isinstance(data, Source):
            raise ValueError("a sampler numbers the rows of one source. Join them with bm.concat")
        elif not is_listed:
            self.sampling = sampler._over(data, self.batch_size, self.drop_last)
        elif shuffle:
            raise ValueError("this sampler decides the order, so it takes no shuffle=True")
        else:
            self.sampling = Listed(sampler, len(data), self.seed, batch_size is None)
        if self.sampling and self.sampling.in_batches:
            self.batch_size = 1

    def what_varies(self) -> str:
        """What gives each epoch other rows or values, beyond another order."""
        schedule = self.data._schedule if isinstance(self.data, Pools) else ""
        causes = {
            "random crops, flips or patches": self.draws,
            "a Mix" if self.sampling and self.sampling.runs_on else "a sampler": self.sampling,
            "drop_last with a shuffle": self.shuffle and self.drop_last,
            "carry_over": isinstance(self.data, Pools) and self.data._carry_over,
            f"the schedule {schedule!r}": self.shuffle and schedule in RESTARTING,
        }
        return next((cause for cause, holds in causes.items() if holds), "")

    def check_ranks(self, world_size: int) -> None:
        """Refuses what so many ranks cannot share."""
        pools = self.data if isinstance(self.data, Pools) else None
        if pools and pools._carry_over and not self.even and world_size > 1:
            raise ValueError(
                "with even=False the ranks' passes over a pool would drift apart. Leave that out, "
                "or give the pools carry_over=False"
            )
        is_training = self.shuffle or self.sampling or (pools and pools._schedule in RESTARTING)
        if is_training or self.may_repeat or self.drop_last or not self.even:
            return
        for key, source, size in zip(
            pools or [None], self.sources, self.batch_sizes(), strict=True
        ):
            rows = len(source)
            if 0 < rows % (world_size * size) < world_size and (size == 1 or rows < world_size):
                raise ValueError(
                    f"{world_size} ranks cannot take equal steps over the {rows} rows of "
                    f"{f'pool {key!r}' if pools else 'this source'} in batches of {size}. Pass "
                    "even=False to have each row once, or even=True to repeat a few"
                )

    def batch_sizes(self) -> tuple[int, ...]:
        """One for each source."""
        sizes = self.batch_size
        return (sizes,) * len(self.sources) if isinstance(sizes, int) else sizes

    def order_options(self) -> _core.OrderOptions:
        options = _core.OrderOptions()
        options.shuffle = self.shuffle
        options.seed = self.seed if self.shuffle or self.draws else 0
        options.drop_last = self.drop_last
        options.even = self.even
        options.spans = self.spans
        options.scattered = bool(self.sampling and self.sampling.scattered)
        if self.shuffle_window is not None:
            options.window_bytes = self.shuffle_window
            options.window_given = True
        if isinstance(pools := self.data, Pools):
            # "sequential" is "interleave" with one pool at a time.
            options.rule = _core.Rule.__members__.get(pools._schedule, _core.Rule.interleave)
            options.max_active = pools._max_active
            options.weights = pools._weights
            options.steps = pools._steps
            options.carry_over = pools._carry_over
        return options
