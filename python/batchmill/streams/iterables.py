"""The root of a stream over a Python iterable."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sized
from types import GeneratorType
from typing import Any

from batchmill.base.ranks import group_ranks, launcher_ranks
from batchmill.streams.epochs import Bookmark, Cursor, Epochs
from batchmill.streams.stage import Items, Root


class Generated:
    """Calls a function anew for each pass."""

    def __init__(self, function: Callable[..., Iterable[Any]], args: Iterable[Any]) -> None:
        if not callable(function):
            raise TypeError(
                "from_generator takes the generator function itself, so that each pass can call "
                f"it again, not {type(function).__name__}. Give its arguments as args=(...)."
            )
        if isinstance(args, str | bytes):
            raise TypeError(f"args is a tuple of arguments: write args=({args!r},)")
        self._function = function
        self._args = tuple(args)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._function(*self._args))


class Iterated(Root):
    def __init__(self, iterable: Iterable[Any], epochs: Epochs) -> None:
        if not isinstance(iterable, Iterable) and not hasattr(iterable, "__getitem__"):
            raise TypeError(
                f"Stream takes an iterable, not {type(iterable).__name__}. For a generator "
                "function, use from_generator."
            )
        super().__init__(epochs)
        self.iterable = iterable
        self._spent = False
        self.shuffled = "Random" in type(getattr(iterable, "sampler", None)).__name__  # torch's.

    def locate(self, bookmark: Bookmark) -> Cursor:
        # The iterable may pick its share by rank, so caches and seeds must tell ranks apart.
        return Cursor(bookmark.epoch, *(group_ranks() or launcher_ranks()))

    def length(self) -> int | None:
        try:
            return len(self.iterable) if isinstance(self.iterable, Sized) else None
        except TypeError:  # A DataLoader has the method even if its dataset has no length.
            return None

    def delivered(self, cursor: Cursor) -> int:
        return 0

    def signature(self) -> list[object]:
        return []

    def ingredients(self) -> list[object]:
        return [self.iterable]

    def share(self, cursor: Cursor) -> Iterable[Any]:
        """The part of the iterable that this process reads."""
        return self.iterable

    def items(self, cursor: Cursor) -> Items:
        if self._spent:
            raise RuntimeError(
                f"this stream reads a {type(self.iterable).__name__}, which an earlier pass has "
                "used up. Use from_generator(function), which starts again for each pass."
            )
        self._spent = isinstance(self.iterable, Iterator)
        iterator = iter(self.share(cursor))
        receipt = (cursor, 0, False)
        try:
            for item in iterator:
                yield item, receipt
        finally:
            if isinstance(iterator, GeneratorType):
                iterator.close()
