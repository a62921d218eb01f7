"""The stages that drop, join, reorder or split items: `filter`, `batch`, `shuffle` and `rows`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from batchmill._rows import RowIterator
from batchmill.streams.epochs import Cursor
from batchmill.streams.nests import stack
from batchmill.streams.stage import ENDLESS, Follower, Items, Stage


class Filtering(Follower):
    def __init__(self, upstream: Stage, predicate: Callable[[Any], object]) -> None:
        super().__init__(upstream)
        self.resumable = False
        self._predicate = predicate

    def length(self) -> None:
        return None

    def ingredients(self) -> list[object]:
        return [*super().ingredients(), "filter", self._predicate]

    def items(self, cursor: Cursor) -> Items:
        for item, receipt in self.upstream.items(cursor):
            if self._predicate(item):
                yield item, receipt


class Batching(Follower):
    def __init__(self, upstream: Stage, size: int, drop_remainder: bool) -> None:
        super().__init__(upstream)
        self.resumable = False
        self._size = size
        self._drop_remainder = drop_remainder
        self.draws = self.draws or "drop_remainder after a shuffle" * (
            drop_remainder and self.shuffled
        )

    def length(self) -> int | None:
        length = self.upstream.length()
        if length is None or length == ENDLESS:
            return length
        return length // self._size if self._drop_remainder else -(-length // self._size)

    def signature(self) -> list[object]:
        return [*super().signature(), "batch", self._size, self._drop_remainder]

    def rows_per_item(self) -> int:
        return self._size

    def items(self, cursor: Cursor) -> Items:
        with closing(self.upstream.items(cursor)) as items:
            while group := list(itertools.islice(items, self._size)):
                if len(group) == self._size or not self._drop_remainder:
                    yield stack([item for item, _ in group]), group[-1][1]


class Shuffle(Follower):
    def __init__(self, upstream: Stage, buffer_size: int, seed: int) -> None:
        super().__init__(upstream)
        self.resumable = False
        self.shuffled, self.stuck = True, False
        self._size = buffer_size
        self._seed = seed

    def signature(self) -> list[object]:
        return [*super().signature(), "shuffle", self._size, self._seed]

    def items(self, cursor: Cursor) -> Items:
        draws = self._draws(cursor)
        buffer = []
        for item, receipt in self.upstream.items(cursor):
            buffer.append(item)
            if len(buffer) == self._size:
                yield _pop_any(buffer, next(draws)), (receipt[0], receipt[1], False)
        while buffer:
            item = _pop_any(buffer, next(draws))
            yield item, (receipt[0], receipt[1], receipt[2] and not buffer)

    def _draws(self, cursor: Cursor) -> Iterator[int]:
        # NumPy keeps a bit generator's raw output the same across releases, unlike its integers().
        key = (cursor.epoch, cursor.rank, cursor.worker, 0)
        bits = np.random.PCG64(np.random.SeedSequence(self._seed, spawn_key=key))
        while True:
            yield from bits.random_raw(1024).tolist()


def _pop_any(buffer: list[Any], draw: int) -> Any:
    index = draw % len(buffer)
    buffer[index], buffer[-1] = buffer[-1], buffer[index]
    return buffer.pop()


class Rows(Follower):
    def __init__(self, upstream: Stage, names: tuple[str, ...]) -> None:
        super().__init__(upstream)
        self.resumable = False
        self._names = names

    def length(self) -> None:
        return None

    def signature(self) -> list[object]:
        return [*super().signature(), "rows", self._names]

    def rows_per_item(self) -> int:
        return 1

    def items(self, cursor: Cursor) -> Items:
        for batch, receipt in self.upstream.items(cursor):
            rows = RowIterator(iter([batch]), self._names)
            yield from zip(rows, itertools.repeat(receipt))

    def of(self, batches: Iterator[Any]) -> Iterator[Any]:
        """The rows without receipts, for when this is the last stage: no Python runs for a row."""
        return RowIterator(batches, self._names)
