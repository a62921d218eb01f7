"""From a loader's arguments to the native order and readers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from batchmill import _core
from batchmill.advice import warn_about_order
from batchmill.arguments import as_bytes, as_count, as_seed
from batchmill.packing import Packing, packer_for
from batchmill.pools import Pools
from batchmill.sources.source import Source, digest
from batchmill.threads import default_threads


class Stint(NamedTuple):
    """A part of an epoch that ran under one world size and batch size."""

    world_size: int
    batch_size: int | tuple[int, ...]
    steps: int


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

    def order_options(self) -> _core.OrderOptions:
        options = _core.OrderOptions()
        options.shuffle = self.shuffle
        options.seed = self.seed if self.shuffle else 0
        options.drop_last = self.drop_last
        options.even = self.even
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


class Plan:
    """One rank's view of a loader's order. It belongs to the process that made it."""

    def __init__(
        self,
        settings: Settings,
        rank: int,
        world_size: int,
        packing: Packing = packer_for,
        *,
        quiet: bool = False,
    ) -> None:
        self._world_size = as_count(world_size, "world_size")
        self._rank = as_count(rank, "rank", minimum=0)
        if self._rank >= self._world_size:
            raise ValueError(f"rank must be below world_size, but is {rank} of {world_size}")
        data = settings.data
        self._keys = list(data) if isinstance(data, Pools) else None
        self._sources = list(data.values()) if isinstance(data, Pools) else [data]
        self._batch_sizes = _listed(settings.batch_size)
        self.check_open()
        self._packers = [packing(source._schema) for source in self._sources]
        pools = [source._native for source in self._sources]
        self._native = _core.Plan(pools, settings.order_options())
        self._latest: tuple[Any, _core.Epoch] | None = None

        reasons = (r for s in self._sources for r in s._slow_paths(list(s._schema)))
        self.slow_paths = list(dict.fromkeys(reasons))
        self.fingerprint = _fingerprint(self._native.order, self._sources)
        if not quiet:
            warn_about_order(self._native.order, self._keys, self._world_size, self._batch_sizes)

    def steps(self, epoch: int, history: Sequence[Stint] = ()) -> int:
        """This rank's batches in what `history` leaves of an epoch."""
        return self._epoch(epoch, history).steps

    def batch_at(self, epoch: int, step: int) -> Any:
        self.check_open()
        pool, rows = self._epoch(epoch, ()).at(step)
        batch = _core.read(self._sources[pool]._native, rows, self._packers[pool])
        return batch if self._keys is None else (self._keys[pool], batch)

    def read(
        self,
        epoch: int,
        history: Sequence[Stint],
        start: int,
        *,
        stride: int = 1,
        num_threads: int | None = None,
        read_ahead: int | None = None,
    ) -> _core.Reader:
        """Reads steps `start`, `start + stride`, ..., and then goes on into the next epoch."""
        self.check_open()
        return _core.Reader(
            self._native,
            epoch,
            _native_history(history),
            self._world_size,
            self._batch_sizes,
            self._rank,
            start,
            stride,
            num_threads or default_threads(),
            read_ahead,
            self._packers,
            self._keys,
        )

    def _epoch(self, number: int, history: Sequence[Stint]) -> _core.Epoch:
        stints = _native_history(history)
        latest = self._latest
        if latest is None or latest[0] != (number, stints):
            order = self._native.order
            epoch = _core.Epoch(
                order, number, stints, self._world_size, self._batch_sizes, self._rank
            )
            latest = self._latest = ((number, stints), epoch)
        return latest[1]

    def check_open(self) -> None:
        for source in self._sources:
            source._check_open()


def _listed(batch_size: int | Sequence[int]) -> list[int]:
    return [batch_size] if isinstance(batch_size, int) else list(batch_size)


def _native_history(history: Sequence[Stint]) -> list[tuple[int, list[int], int]]:
    return [(world_size, _listed(batch_size), steps) for world_size, batch_size, steps in history]


def _fingerprint(order: _core.Order, sources: list[Source]) -> str:
    """Everything that a saved position means something in. Saved states depend on its recipe."""
    pools = []
    for pool, source in enumerate(sources):
        blocks = order.window_blocks(pool)
        pools.append((source._layout_key(), blocks, order.layout(pool).checksum if blocks else 0))
    options = order.options
    shuffling = (options.shuffle, options.seed, options.drop_last, options.even)
    schedule = (options.rule.name, order.max_active, options.weights, options.steps)
    return digest(pools, shuffling, schedule)
