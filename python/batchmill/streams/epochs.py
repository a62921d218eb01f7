"""Which epoch a pass reads, and how far its caller has got."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from batchmill.base.messages import warn


class Stint(NamedTuple):
    """A part of an epoch that ran under one world size and batch size."""

    world_size: int
    batch_size: int | tuple[int, ...]
    steps: int


@dataclass(frozen=True)
class Bookmark:
    """A place in the run that any world size and batch size can continue from."""

    epoch: int = 0
    stints: tuple[Stint, ...] = ()
    rounds: int = 0
    """The rounds of `repeat` that lie behind."""
    turn: tuple[int, int] | None = None
    """In a DataLoader worker: the steps until its next turn, and the number of workers."""
    resumed: bool = False
    """Whether `take` and `repeat` count what lies behind, or count from here."""


@dataclass(frozen=True)
class Cursor:
    """Where one process starts reading an epoch: a bookmark, resolved for that process.

    Its items are numbers `skip`, `skip + workers`, ... of those that are left after `step`.
    """

    epoch: int
    rank: int = 0
    world_size: int = 1
    batch_size: int | tuple[int, ...] = 1
    history: tuple[Stint, ...] = ()
    step: int = 0
    rounds: int = 0
    resumed: bool = False
    worker: int = 0
    workers: int = 1
    skip: int = 0

    @property
    def earlier_steps(self) -> int:
        """The steps of this epoch that ran under another world size or batch size."""
        return sum(stint.steps for stint in self.history)

    def at_start_of(self, epoch: int) -> Cursor:
        return replace(self, epoch=epoch, history=(), step=0, resumed=False)


Receipt: TypeAlias = tuple[Cursor, int, bool]
"""Travels with each item: its epoch's cursor, the steps done with it, and whether it is last."""


class Iteration:
    """One iteration of a stream. The outermost iterator stores each receipt as it hands over."""

    def __init__(self, start: Bookmark, cursor: Cursor) -> None:
        self.start = start
        self.receipt: Receipt = (cursor, cursor.step, False)

    @property
    def cursor(self) -> Cursor:
        return self.receipt[0]

    def bookmark(self) -> Bookmark:
        cursor, step, _ = self.receipt
        stints = (*cursor.history, Stint(cursor.world_size, cursor.batch_size, step))
        turn = None
        if cursor.workers > 1:
            turn = ((cursor.step + cursor.skip - step) % cursor.workers, cursor.workers)
        return Bookmark(cursor.epoch, stints, cursor.rounds, turn)


class Epochs:
    """Decides where each pass starts.

    With `lockstep`, an abandoned pass is made again when there are several ranks: one rank alone
    may have peeked, and must not get ahead of the others.
    """

    def __init__(self, *, lockstep: bool) -> None:
        self._lockstep = lockstep
        self._next = Bookmark()  # Holds while there is no latest pass.
        self._latest: Iteration | None = None
        self._named = False  # Whether set_epoch has asked for the latest pass's epoch again.
        self._repeats = 0

    def bookmark(self) -> Bookmark:
        return self._next if self._latest is None else self._latest.bookmark()

    def epoch(self) -> int:
        """The epoch in progress, or else the next."""
        return self._next.epoch if self._latest is None else self._latest.cursor.epoch

    def load(self, bookmark: Bookmark) -> None:
        self._move_to(bookmark)

    def set_epoch(self, epoch: int) -> None:
        if self._latest is not None and self._latest.cursor.epoch == epoch:
            self._named = True
        else:
            upcoming = self._upcoming()
            self._move_to(upcoming if upcoming.epoch == epoch else Bookmark(epoch))

    def announce(self) -> None:
        """Hears that an iterator was made, which may never be used."""

    def begin(self, locate: Callable[[Bookmark], Cursor]) -> Iteration:
        start = self._upcoming()
        run = Iteration(start, locate(start))
        self._open(run)
        return run

    def end(self, run: Iteration, *, cut_short: bool) -> None:
        """Hears that the caller saw the end of `run`, which `take` may have cut short."""
        cursor, step, last = run.receipt
        if cut_short and not last:
            if run.start.resumed:
                run.start = Bookmark(run.start.epoch)
            return
        run.receipt = (cursor, step, True)
        if run is self._latest:
            self._move_to(self._upcoming())

    def _move_to(self, bookmark: Bookmark) -> None:
        self._next, self._latest, self._named, self._repeats = bookmark, None, False, 0

    def _upcoming(self) -> Bookmark:
        if self._latest is None:
            return self._next
        cursor, _, last = self._latest.receipt
        if self._lockstep and cursor.world_size > 1 and not last:
            start = self._latest.start
            return start if start.epoch == cursor.epoch else Bookmark(cursor.epoch)
        return Bookmark(cursor.epoch if self._named else cursor.epoch + 1)

    def _open(self, run: Iteration) -> None:
        latest = self._latest
        again = latest is not None and not self._named and latest.cursor.epoch == run.start.epoch
        self._repeats = self._repeats + 1 if again else 0
        self._latest, self._named = run, False
        if self._repeats == 2:
            warn(
                f"epoch {run.start.epoch} starts for the third time in the same order: with "
                "several ranks, a pass that is left early does not advance the epoch. Call "
                "set_epoch(epoch) before each pass."
            )
