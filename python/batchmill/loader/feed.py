"""A loader's order over its data, and the way from there to native readers."""

import functools
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from batchmill import _core
from batchmill.base.ranks import local_ranks
from batchmill.loader.advice import DiskWatch
from batchmill.loader.migration import options_of
from batchmill.loader.sampling import Drawn
from batchmill.loader.settings import Settings
from batchmill.loader.state import Identity, identity_of
from batchmill.loader.windowing import well_mixed
from batchmill.sources.handover import MakeHandover, array_handover
from batchmill.streams.epochs import Cursor, Stint


class Feed:
    """What all the readers of one loader share. It belongs to the process that made it."""

    def __init__(
        self,
        settings: Settings,
        make_handover: MakeHandover = array_handover,
        variant: int = 0,
    ) -> None:
        data, self._sources, self._sampling = settings.data, settings.sources, settings.sampling
        self._settings = settings
        self._as_variant = functools.cache(functools.partial(Feed, settings, make_handover))
        self._drawn: dict[int, Drawn] = {}  # For the latest two epochs.
        self._lock = threading.RLock()  # A stage's thread may be in another epoch than the caller.
        self.keys = list(data) if isinstance(data, Mapping) else None
        self.check_open()
        if not any(self._sources) and (cause := max(s._why_empty() for s in self._sources)):
            raise ValueError(cause)
        self._handovers = [make_handover(source._schema) for source in self._sources]
        natives, options = [s._native for s in self._sources], options_of(settings, variant)
        self._native = (_core.Feed if variant else well_mixed)(natives, options)
        self._latest: tuple[Any, _core.Epoch] | None = None
        self.order = self._native.order
        self.carries = options.carry_over or bool(self._sampling and self._sampling.runs_on)
        self.goes_on = not (variant or (self._sampling and self._sampling.by_epoch))
        reasons = (r for s in self._sources for r in s._slow_paths(list(s._schema)))
        self.slow_paths = list(dict.fromkeys(reasons))
        self._disk = DiskWatch(self.order, natives)

    def of(self, stints: Sequence[Stint | Cursor]) -> "Feed":
        """The one whose order an epoch that began with these stints is in."""
        return self._as_variant(stints[0].variant) if stints and stints[0].variant else self

    @functools.cached_property
    def identity(self) -> Identity:
        return identity_of(self._settings, self.order)

    def await_checksums(self) -> None:
        for source in self._sources:
            source._await_checksums()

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
            self._resolved(cursor, self.earlier(cursor)),
            self._handovers,
            self.keys,
            threads=threads,
            read_ahead=read_ahead,
            batch_budget=budget,
            cache_budget=room,
            on_wait=functools.partial(self._disk.look_at, room=room),
        )

    def check_open(self) -> None:
        for source in self._sources:
            source._check_open()

    def drawn(self, epoch: int) -> Drawn | None:
        """Runs the sampler for that epoch, unless it has just been run."""
        if self._sampling is None:
            return None
        epoch *= self._sampling.by_epoch
        with self._lock:
            if epoch not in self._drawn:
                latest = dict([*self._drawn.items()][-1:])
                self._drawn = latest | {epoch: self._sampling.draw(self.order, epoch)}
            return self._drawn[epoch]

    def earlier(self, cursor: Cursor) -> tuple[Stint, ...]:
        """What the epochs before the cursor's carry over."""
        start = cursor.at_start_of(0)
        earlier: tuple[Stint, ...] | None = ()
        if (origin := cursor.origin) and origin.epoch <= cursor.epoch:
            history = tuple(stint for stint in origin.stints if stint.steps)
            start, earlier = replace(cursor, epoch=origin.epoch, history=history), origin.earlier
        if not self.carries or start.epoch == cursor.epoch:
            return earlier or ()
        first = _core.Epoch(self.order, self._resolved(start, earlier or ()))
        return tuple(Stint(*each) for each in first.carried(cursor.epoch - start.epoch - 1))

    def _resolved(self, cursor: Cursor, earlier: tuple[Stint, ...]) -> Cursor:
        sampler = (drawn := self.drawn(cursor.epoch)) and drawn.native
        return replace(cursor, earlier=earlier, sampler=sampler, goes_on=self.goes_on)

    def _epoch(self, cursor: Cursor) -> _core.Epoch:
        ranks = (cursor.rank, cursor.world_size, cursor.batch_size, cursor.variant)
        key, latest = (cursor.epoch, cursor.history, cursor.origin, ranks), self._latest
        if latest is None or latest[0] != key:
            epoch = _core.Epoch(self.order, self._resolved(cursor, self.earlier(cursor)))
            latest = self._latest = (key, epoch)
        return latest[1]
