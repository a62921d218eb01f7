"""A loader's order over its data, and the way from there to native readers."""

import functools
import time
from collections.abc import Iterator, Mapping
from typing import Any

from batchmill import _core
from batchmill.base.arguments import as_bytes
from batchmill.base.digest import digest
from batchmill.base.threads import local_ranks
from batchmill.loader.advice import DiskWatch
from batchmill.sources.handover import MakeHandover, array_handover
from batchmill.sources.source import Derived, Source
from batchmill.streams.epochs import Cursor

_SEARCH_SECONDS = 1.0


class Feed:
    """What all the readers of one loader share. It belongs to the process that made it."""

    def __init__(
        self,
        data: Source | Mapping[Any, Source],
        options: _core.OrderOptions,
        make_handover: MakeHandover = array_handover,
    ) -> None:
        self.keys = list(data) if isinstance(data, Mapping) else None
        self._sources = list(data.values()) if isinstance(data, Mapping) else [data]
        self.check_open()
        self._handovers = [make_handover(source._schema) for source in self._sources]
        self._native = _core.Feed([source._native for source in self._sources], options)
        self._latest: tuple[Any, _core.Epoch] | None = None
        self.order = self._native.order
        self.fingerprint = _fingerprint(self.order, self._sources)
        reasons = (r for s in self._sources for r in s._slow_paths(list(s._schema)))
        self.slow_paths = list(dict.fromkeys(reasons))
        self._disk = DiskWatch(self.order, [source._native for source in self._sources])

    def steps(self, cursor: Cursor) -> int:
        """The rank's batches in what the cursor's history leaves of its epoch."""
        return self._epoch(cursor).steps

    def batch_at(self, cursor: Cursor, step: int) -> Any:
        self.check_open()
        pool, rows, draws = self._epoch(cursor).at(step)
        batch = _core.read(self._sources[pool]._native, rows, self._handovers[pool], draws)
        return batch if self.keys is None else (self.keys[pool], batch)

    def read(self, cursor: Cursor, threads: int, read_ahead: int | None = None) -> _core.Reader:
        """Reads from the cursor on, and then goes on into the next epoch."""
        self.check_open()
        # The rest is for the batches that the caller holds, for decoded blocks and for the model.
        budget = _core.memory_limit() // 8 // local_ranks() // cursor.workers
        # The page cache is worth filling in large pieces if this host will need all of the data.
        room = _core.memory_limit() // 2 if cursor.world_size <= local_ranks() else 0
        return _core.Reader(
            self._native,
            cursor,
            self._handovers,
            self.keys,
            threads=threads,
            read_ahead=read_ahead,
            batch_budget=budget,
            cache_budget=room,
            on_wait=functools.partial(self._disk.look_at, room=room),
        )

    def window_for(self, fingerprint: str) -> str | None:
        """The `shuffle_window` that would give this fingerprint, if it is a round number."""
        natives, options = [source._native for source in self._sources], self.order.options.copy()
        deadline = time.monotonic() + _SEARCH_SECONDS
        for size in _round_sizes() if options.shuffle else ():
            options.window_bytes, options.window_given = as_bytes(size, "shuffle_window"), True
            if _fingerprint(_core.Feed(natives, options).order, self._sources) == fingerprint:
                return size
            if time.monotonic() > deadline:
                break
        return None

    def cure(self) -> str:
        sources = (each for source in self._sources for each in (source, *source._ancestors))
        return max((s._view.cure() for s in sources if isinstance(s, Derived)), default="")

    def check_open(self) -> None:
        for source in self._sources:
            source._check_open()

    def _epoch(self, cursor: Cursor) -> _core.Epoch:
        key = (cursor.epoch, cursor.history, cursor.rank, cursor.world_size, cursor.batch_size)
        latest = self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = (key, _core.Epoch(self.order, cursor))
        return latest[1]


def _fingerprint(order: _core.Order, sources: list[Source]) -> str:
    """Everything that a saved position means something in. Saved states depend on its recipe."""
    pools = []
    for pool, source in enumerate(sources):
        blocks = order.window_blocks(pool)
        pools.append((source._layout_key(), blocks, order.layout(pool).checksum if blocks else 0))
    options = order.options
    shuffling = (options.shuffle, options.seed, options.drop_last, options.even)
    schedule = (options.rule.name, order.max_active, options.weights, options.steps)
    return digest(pools, shuffling, schedule, *["spans"] * options.spans)


def _round_sizes() -> Iterator[str]:
    """The likeliest first. Where several give one order, the first is as good as any."""
    yield "256MB"
    yield from (f"{1 << power}{unit}" for unit in ("MB", "GB", "KB", "TB") for power in range(10))
    yield from (f"{count}{unit}" for count in range(1, 1024) for unit in ("MB", "GB", "KB"))
