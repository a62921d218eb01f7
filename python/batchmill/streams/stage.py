"""A stream is a chain of stages.

A stage does not remember how far it has got. A cursor tells it where to start, and it passes on a
receipt with each item. Only the outermost iterator records receipts, so an item that was read
ahead never counts as received.
"""

from __future__ import annotations

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import Any, TypeAlias

from batchmill.streams.epochs import Bookmark, Cursor, Epochs, Iteration, Receipt

Items: TypeAlias = Generator[tuple[Any, Receipt], None, None]

ENDLESS = sys.maxsize
"""The length of a pass that has no end."""


class Stage(ABC):
    resumable = False
    """Whether each item is one batch of a loader, so that a loader's state can resume it."""
    shuffled = False
    """Whether each epoch has an order of its own."""
    draws = ""
    """What gives each epoch other rows or values, if anything does."""
    stuck = False
    """Whether it replays one order of a shuffle, which another shuffle would cure."""
    epochs_per_pass = 1
    cuts_short = False
    """Whether a pass may end before the epoch does."""
    repeats = False
    endless = False

    @property
    @abstractmethod
    def root(self) -> Root: ...

    @abstractmethod
    def items(self, cursor: Cursor) -> Items:
        """Makes one pass. Closing the generator stops all work upstream."""

    @abstractmethod
    def length(self) -> int | None:
        """The items in a whole pass, if that is known."""

    @abstractmethod
    def delivered(self, cursor: Cursor) -> int:
        """How many items the interrupted pass had delivered, if `cursor` resumes one."""

    @abstractmethod
    def signature(self) -> list[object]:
        """The settings and the versions of files that a cache of this stage depends on."""

    @abstractmethod
    def ingredients(self) -> list[object]:
        """The user's functions and objects that it depends on too."""

    def rows_per_item(self) -> int:
        """The batch size to report to a trainer."""
        return 1

    def whole(self) -> Stage:
        """The same stream as one process alone would read it."""
        return self

    def settle(self) -> None:  # noqa: B027
        """Called on the caller's thread as a pass begins. `items` may run on another."""


class Root(Stage):
    """The first stage of a chain, which keeps the epoch for all of it."""

    def __init__(self, epochs: Epochs) -> None:
        self.epochs = epochs
        self.map_seconds = 0.0  # In functions mapped over a loader's batches, for each thread.

    @property
    def root(self) -> Root:
        return self

    @abstractmethod
    def locate(self, bookmark: Bookmark) -> Cursor: ...

    def fingerprint(self) -> str:
        """Of the data, if that is a source."""
        return ""

    def paths(self) -> list[str]:
        """Of the data, if that is in files."""
        return []

    def check_caller(self) -> None:
        """Raises if the code that is driving this stream would misuse it."""

    def begin(self) -> Iteration:
        self.check_caller()
        return self.epochs.begin(self.locate)


class Follower(Stage):
    """A stage that reads another, and unless it says otherwise gives one item for each."""

    def __init__(self, upstream: Stage) -> None:
        self.upstream = upstream
        self.resumable = upstream.resumable
        self.shuffled = upstream.shuffled
        self.draws = upstream.draws
        self.stuck = upstream.stuck
        self.epochs_per_pass = upstream.epochs_per_pass
        self.cuts_short = upstream.cuts_short
        self.repeats = upstream.repeats
        self.endless = upstream.endless

    @property
    def root(self) -> Root:
        return self.upstream.root

    def length(self) -> int | None:
        return self.upstream.length()

    def delivered(self, cursor: Cursor) -> int:
        return self.upstream.delivered(cursor) if self.resumable else 0

    def signature(self) -> list[object]:
        return self.upstream.signature()

    def ingredients(self) -> list[object]:
        return self.upstream.ingredients()

    def rows_per_item(self) -> int:
        return self.upstream.rows_per_item()

    def settle(self) -> None:
        self.upstream.settle()

    def whole(self) -> Stage:
        alone = copy.copy(self)
        alone.upstream = self.upstream.whole()
        return alone
