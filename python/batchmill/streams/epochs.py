"""Which epoch a pass reads, and how far its caller has got.

A `Bookmark` is a place in the run, as a state stores it. A `Cursor` is a bookmark resolved for one
process. An `Iteration` is one pass over a stream, and `Epochs` decides where each one starts.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias


class Stint(NamedTuple):
    """A part of an epoch that ran under one world size and batch size."""

    world_size: int
    batch_size: int | tuple[int, ...]
    steps: int
    variant: int = 0
    """Of version 1 of the order, if such a state was loaded. See `loader/migration.py`."""


@dataclass(frozen=True)
class Bookmark:
    """A place in the run that any world size and batch size can continue from."""

    epoch: int = 0
    stints: tuple[Stint, ...] = ()
    rounds: int = 0
    """The rounds of `repeat` that are complete."""
    turn: tuple[int, int] | None = None
    """In a DataLoader worker: the steps until its next turn, and the number of workers."""
    resumed: bool = False
    """Whether `take` and `repeat` count the items before this place too, or start counting here."""
    earlier: tuple[Stint, ...] | None = None
    """What the epochs before this one carried over, if the order has such a thing."""


@dataclass(frozen=True)
class Cursor:
    """Where one process starts reading an epoch: a bookmark, resolved for that process.

    `history` holds the epoch's stints under other world sizes or batch sizes, and `step` counts the
    steps done since. DataLoader workers take the remaining steps in turn: this one reads
    `step + skip`, `step + skip + workers`, and so on.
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
    variant: int = 0
    """As for a stint."""
    origin: Bookmark | None = None
    """The loaded state from which carry-over is counted. Without one, the run is unbroken."""
    pinned: bool = False
    """Whether a loader's batches go straight to a GPU."""
    # A loader's feed sets these three for the core.
    earlier: tuple[Stint, ...] = ()
    sampler: Any = None
    goes_on: bool = True

    @property
    def earlier_steps(self) -> int:
        """The steps of this epoch that ran under another world size or batch size."""
        return sum(stint.steps for stint in self.history)

    def at_start_of(self, epoch: int) -> Cursor:
        return replace(self, epoch=epoch, history=(), step=0, resumed=False, variant=0)


Receipt: TypeAlias = tuple[Cursor, int, bool]
"""Travels with each item: the cursor that its epoch was read from, the steps done once the item
is delivered, and whether it is the epoch's last."""


class Iteration:
    """One pass over a stream: where it started, and the receipt of the last item delivered."""

    def __init__(self, number: int, start: Bookmark, cursor: Cursor) -> None:
        self.number = number
        self.start = start
        self.receipt: Receipt = (cursor, cursor.step, False)
        self.receipts = 0
        self.is_exhausted = False  # Perhaps by `take`, and so in the middle of its epoch.

    @property
    def cursor(self) -> Cursor:
        return self.receipt[0]

    @property
    def finished(self) -> bool:
        """Whether the caller has the last item of the cursor's epoch."""
        return self.receipt[2]

    def bookmark(self) -> Bookmark:
        cursor, step, _ = self.receipt
        stints = (
            *cursor.history,
            Stint(cursor.world_size, cursor.batch_size, step, cursor.variant),
        )
        turn = None
        if cursor.workers > 1:
            turn = ((cursor.step + cursor.skip - step) % cursor.workers, cursor.workers)
        return Bookmark(cursor.epoch, stints, cursor.rounds, turn)


class Epochs:
    """Decides where each pass starts.

    With `lockstep`, an abandoned pass is made again when there are several ranks: one rank alone
    may have peeked, and must not get ahead of the others. After more than a peek, only the caller
    knows which epoch is meant.
    """

    origin: Bookmark | None = None  # As for a cursor.

    def __init__(self, *, lockstep: bool) -> None:
        self._lockstep = lockstep
        self._next = Bookmark()  # Where the next pass starts, if `_latest` is None.
        self._latest: Iteration | None = None
        self._named = False  # Whether set_epoch has asked for the latest pass's epoch again.
        self._repeats = 0  # The passes in a row that began the same epoch again, unasked.
        self._begun = 0  # Counts the passes.
        self._matters = True  # Whether the stream that is read differs from epoch to epoch.

    def bookmark(self) -> Bookmark:
        return self._next if self._latest is None else self._latest.bookmark()

    def epoch(self) -> int:
        """The epoch in progress, or else the next."""
        return self._next.epoch if self._latest is None else self._latest.cursor.epoch

    def load(self, bookmark: Bookmark) -> None:
        self.origin = None if bookmark.earlier is None else bookmark
        self._move_to(bookmark)

    def restart(self) -> None:
        """Takes back the latest pass."""
        if self._latest is not None:
            self.load(self._latest.start)

    def set_epoch(self, epoch: int) -> None:
        if self._latest is not None and self._latest.cursor.epoch == epoch:
            self._named = True
        else:
            upcoming = self._upcoming()
            keeps_place = epoch in (
                upcoming.epoch,
                upcoming.epoch - upcoming.rounds * upcoming.resumed,
            )
            self._move_to(upcoming if keeps_place else Bookmark(epoch))

    def announce(self, *, matters: bool) -> None:
        """Called by `iter()`. The pass itself begins at the first `next()`, if there is one."""
        self._matters = matters

    def begin(self, locate: Callable[[Bookmark], Cursor]) -> Iteration:
        start = self._upcoming()
        if self._latest is not None and self._latest.receipts > 1:
            self._refuse_repeat(start)
        return self._open(start, locate(start))

    def report(self, run: Iteration) -> None:
        """Called when `run` delivers an epoch's last item, as its caller may ask for no more."""

    def end(self, run: Iteration, *, cut_short: bool) -> None:
        """Called when `run` is exhausted. With `cut_short`, `take` may have ended it mid-epoch."""
        cursor, step, last = run.receipt
        run.is_exhausted = True
        if cut_short and not last:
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
        if self._lockstep and cursor.world_size > 1 and not (last or self._latest.is_exhausted):
            start = self._latest.start
            return start if start.epoch == cursor.epoch else Bookmark(cursor.epoch)
        return Bookmark(cursor.epoch if self._named else cursor.epoch + 1)

    def _is_repeat(self, start: Bookmark) -> bool:
        latest = self._latest
        return latest is not None and not self._named and latest.cursor.epoch == start.epoch

    def _refuse_repeat(self, start: Bookmark) -> None:
        if self._matters and self._is_repeat(start):
            raise ValueError(
                f"epoch {start.epoch} was left early, and this rank cannot know whether the others "
                "left it too. Call set_epoch(epoch) before each pass, or end passes with take(n)"
            )

    def _open(self, start: Bookmark, cursor: Cursor) -> Iteration:
        self._repeats = self._repeats + 1 if self._is_repeat(start) else 0
        self._begun += 1
        self._latest, self._named = Iteration(self._begun, start, cursor), False
        return self._latest
