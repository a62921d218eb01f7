"""The stage at the root of a loader: it draws batches from the engine and numbers them."""

from __future__ import annotations

import contextlib
import copy
import os
import weakref
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from batchmill._core import Reader
from batchmill.base.digest import digest
from batchmill.base.ranks import group_ranks, in_worker, launcher_ranks
from batchmill.base.threads import default_threads
from batchmill.loader.advice import warn_about_order
from batchmill.loader.feed import Feed
from batchmill.loader.migration import hash_of
from batchmill.loader.settings import Settings
from batchmill.loader.state import ORDER_VERSION, read_state, write_state
from batchmill.loader.stats import Stats
from batchmill.sources.bare import BareSource
from batchmill.streams.epochs import Bookmark, Cursor, Epochs, Iteration, Stint
from batchmill.streams.stage import Items, Root

# Only the loaders that finished an epoch last keep what they have read ahead of the next.
_MOST_PARKED = 4
_parked_engines: weakref.WeakKeyDictionary[_Engine, None] = weakref.WeakKeyDictionary()


class _Engine:
    """What a loader keeps for one process and one rank. It is neither pickled nor inherited."""

    def __init__(self, feed: Feed, ranks: tuple[int, int]) -> None:
        self.feed = feed
        self.owner = (os.getpid(), ranks)
        self.parked: dict[int, Reader] = {}  # At most one: it has read ahead into that epoch.
        self.readers: set[Reader] = set()  # Those whose figures are not in `totals` yet.
        self.totals: Counter[str] = Counter()
        self.threads = 0
        self.first_batch = 0.0

    def retire(self, reader: Reader) -> None:
        if self.owner[0] == os.getpid():
            self.readers.discard(reader)
            self._add(reader, self.totals)
            reader.cancel()

    def park(self, reader: Reader, epoch: int) -> None:
        """Keeps a reader that has read ahead into `epoch`. Left idle, it gives that up."""
        self.retire_parked()
        self.parked[epoch] = reader
        reader.park()
        _parked_engines[self] = None
        if len(_parked_engines) > _MOST_PARKED:
            for earliest in _parked_engines.keyrefs()[:-_MOST_PARKED]:
                if engine := earliest():
                    engine.retire_parked()

    def unpark(self, epoch: int) -> Reader | None:
        reader = self.parked.pop(epoch, None)
        if reader is None or reader.resume():
            return reader
        self.retire(reader)
        return None

    def retire_parked(self) -> None:
        _parked_engines.pop(self, None)
        with contextlib.suppress(KeyError):
            self.retire(self.parked.popitem()[1])

    def stats(self, map_seconds: float) -> Stats:
        totals: Any = self.totals.copy()
        for reader in list(self.readers):
            self._add(reader, totals)
        totals["handover_seconds"] = max(0.0, totals["next_seconds"] - totals["wait_seconds"])
        totals["first_batch_seconds"] = self.first_batch
        totals["map_seconds"] = map_seconds
        return Stats.of(totals, self.threads, self.feed.slow_paths)

    def _add(self, reader: Reader, totals: Counter[str]) -> None:
        figures = reader.stats()
        self.first_batch = self.first_batch or figures["first_batch_seconds"]
        totals.update(figures)


class Batches(Root):
    """One rank's batches, epoch by epoch."""

    resumable = True

    def __init__(
        self,
        settings: Settings,
        epochs: Epochs,
        rank: int | None,
        world_size: int | None,
        num_threads: int | None,
        read_ahead: int | None,
    ) -> None:
        super().__init__(epochs)
        self.settings = settings
        self.shuffled, self.draws = settings.shuffle, settings.what_varies()
        self._rank = rank
        self._world_size = world_size
        self._num_threads = num_threads
        self._read_ahead = read_ahead
        self._engine: _Engine | None = None
        self._warned_as: tuple[int, int] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_engine": None}

    def ranks(self) -> tuple[int, int]:
        """This process's rank, and the world size."""
        if self._rank is None and self._world_size not in (None, 1):
            raise ValueError(
                f"world_size={self._world_size} needs a rank, or every process would read the "
                "same share"
            )
        return self._rank or 0, self._world_size or 1

    def make_feed(self) -> Feed:
        return Feed(self.settings)

    def whole(self) -> Batches:
        alone = copy.copy(self)
        alone._rank, alone._world_size, alone.epochs = 0, 1, Epochs(lockstep=False)
        return alone

    def unshared(self) -> str:
        """What is wrong, if there are other ranks and this loader has not been told of them."""
        world_size = (group_ranks() or launcher_ranks())[1]
        if self._world_size is not None or world_size == 1 or in_worker():
            return ""
        return (
            f"this is one of {world_size} ranks, and each would read all the rows. Give the loader "
            "rank and world_size, or use batchmill.torch.Loader, which finds them. If this rank is "
            "to read everything, pass world_size=1"
        )

    def begin(self) -> Iteration:
        if self.unshared():  # It can only be a peek, which must not use up an epoch.
            return Iteration(0, start := self.epochs.bookmark(), self.locate(start))
        return super().begin()

    def warns(self) -> bool:
        """Whether this process is one that tells the user about the order."""
        return True

    def engine(self) -> _Engine:
        ranks = rank, world_size = self.ranks()
        if self._engine is None or self._engine.owner != (os.getpid(), ranks):
            if rank >= world_size:
                raise ValueError(f"rank must be below world_size, but is {rank} of {world_size}")
            self.settings.check_ranks(world_size)
            feed = self.make_feed()
            if self._warned_as != ranks and self.warns():
                warn_about_order(feed.order, feed.keys, world_size, self.settings)
            self._engine, self._warned_as = _Engine(feed, ranks), ranks
        return self._engine

    def length(self) -> int:
        feed = self.engine().feed
        start = self._start_of(0 if feed.goes_on else self.epochs.epoch())
        return feed.steps(replace(start, origin=None))

    def steps_left(self) -> int:
        """Of the epoch that the state is in."""
        cursor = self.locate(self.epochs.bookmark())
        return self._feed_of(cursor).steps(cursor) - cursor.step

    def _feed_of(self, cursor: Cursor) -> Feed:
        return self.engine().feed.of([*cursor.history, cursor])

    def _start_of(self, epoch: int) -> Cursor:
        return Cursor(epoch, *self.ranks(), self.settings.batch_size, origin=self.epochs.origin)

    def delivered(self, cursor: Cursor) -> int:
        return cursor.earlier_steps + cursor.step if cursor.resumed else 0

    def signature(self) -> list[object]:
        settings, order = self.settings, self.engine().feed.order
        shares: list[object] = [ORDER_VERSION] * (self.ranks()[1] > 1)
        return [settings.data._identity(), hash_of(settings, order), settings.batch_size, *shares]

    def ingredients(self) -> list[object]:
        return [function for source in self.settings.sources for function in source._functions()]

    def fingerprint(self) -> str:
        numberings = [source.categories for source in self.settings.sources]
        return digest(self.engine().feed.identity.fingerprint, numberings)

    def paths(self) -> list[str]:
        return [path for source in self.settings.sources for path in source._paths() if path]

    def rows_per_item(self) -> int:
        sizes = self.settings.batch_size
        return sizes if isinstance(sizes, int) else max(sizes, default=1)

    def locate(self, bookmark: Bookmark) -> Cursor:
        rank, world_size = self.ranks()
        batch_size = self.settings.batch_size
        history = [stint for stint in bookmark.stints if stint.steps]
        continues = history and history[-1][:2] == (world_size, batch_size)
        if bookmark.turn and history and not continues:
            raise ValueError(
                "a state saved in a DataLoader worker needs the same world_size and batch_size"
            )
        # What is left of an older order is dealt anew, unless workers are at different steps.
        goes_on = continues and (bookmark.turn or not history[-1].variant)
        step, variant = history.pop()[2:] if goes_on else (0, 0)
        rounds = bookmark.rounds if bookmark.resumed else 0
        return Cursor(
            bookmark.epoch,
            rank,
            world_size,
            batch_size,
            tuple(history),
            step,
            rounds,
            bookmark.resumed,
            variant=variant,
            origin=self.epochs.origin,
        )

    def items(self, cursor: Cursor) -> Items:
        engine, feed, unshared = self.engine(), self._feed_of(cursor), self.unshared()
        total = feed.steps(cursor)
        steps = range(cursor.step + cursor.skip, total, cursor.workers)
        if not steps:
            return
        reader = self._reader(engine, feed, cursor)
        fetch, final, last, parked, alarms = reader.next, total - 1, steps[-1], False, None
        try:
            for step in steps:
                if step == last:
                    feed.await_checksums()
                if alarms != BareSource._alarms:
                    alarms = BareSource._alarms
                    feed.check_open()
                batch = fetch()
                if step == final and cursor.workers == 1 and feed.goes_on:
                    # Trainers stop after len() batches, so this cannot wait for the loop's end.
                    engine.park(reader, cursor.epoch + 1)
                    parked = True
                yield batch, (cursor, step + 1, step == final)
                if unshared:
                    raise ValueError(unshared)
        finally:
            if not parked:
                engine.retire(reader)

    def _reader(self, engine: _Engine, feed: Feed, cursor: Cursor) -> Reader:
        from_start = not cursor.history and cursor.step == 0 and cursor.workers == 1
        reader = engine.unpark(cursor.epoch) if from_start else None
        engine.retire_parked()
        if reader is None:
            engine.threads = self._num_threads or default_threads(cursor.workers)
            reader = feed.read(cursor, engine.threads, self._read_ahead)
            engine.readers.add(reader)
        return reader

    def batch_at(self, step: int, epoch: int | None) -> Any:
        feed = self.engine().feed
        cursor = self._start_of(self.epochs.epoch() if epoch is None else epoch)
        steps = feed.steps(cursor)
        if not -steps <= step < steps:
            raise IndexError(f"step {step} is outside an epoch of {steps} batches")
        return feed.batch_at(cursor, step % steps)

    def state_dict(self) -> dict[str, Any]:
        bookmark = self.epochs.bookmark()
        if not bookmark.stints:
            stint = Stint(self.ranks()[1], self.settings.batch_size, 0)
            bookmark = replace(bookmark, stints=(stint,))
        feed = self.engine().feed
        if (current := feed.of(bookmark.stints)).carries:
            bookmark = replace(bookmark, earlier=current.earlier(self._start_of(bookmark.epoch)))
        rows = self._rows_of(bookmark)
        return write_state(bookmark, feed.identity) | ({"rows": rows} if rows else {})

    def _rows_of(self, bookmark: Bookmark) -> str:
        """A digest of what the user's sampler gave for an epoch that has begun."""
        has_begun = any(stint.steps for stint in bookmark.stints)
        drawn = self.engine().feed.drawn(bookmark.epoch) if has_begun else None
        return drawn.digest if drawn else ""

    def load_state_dict(self, state: Mapping[str, Any], *, resumed: bool) -> None:
        feed = self.engine().feed
        bookmark = read_state(state, self.settings, feed.order, feed.identity)
        if state.get("rows", "") != self._rows_of(bookmark):
            raise ValueError(
                f"the sampler gives other rows for epoch {bookmark.epoch} than when this state was "
                "saved. It must depend only on the epoch, and on torch's global generator"
            )
        cursor = replace(self.locate(bookmark), origin=bookmark)
        steps = self._feed_of(cursor).steps(cursor)
        if cursor.step > steps and self.settings.even:  # Otherwise another rank may have more.
            raise ValueError(f"this state is damaged: it has taken {cursor.step} of {steps} steps")
        self.engine().retire_parked()
        self.epochs.load(replace(bookmark, resumed=resumed))
