"""The stages that set how long a pass is: `take` and `repeat`."""

from __future__ import annotations

import itertools
from contextlib import closing
from dataclasses import replace

from batchmill.streams.epochs import Cursor
from batchmill.streams.stage import ENDLESS, Follower, Items, Stage


class Take(Follower):
    def __init__(self, upstream: Stage, count: int) -> None:
        super().__init__(upstream)
        self.cuts_short = True
        self.endless = False
        self.draws = self.draws or "take() of a shuffle" * self.shuffled
        self._count = count

    def length(self) -> int | None:
        length = self.upstream.length()
        return None if length is None else min(length, self._count)

    def delivered(self, cursor: Cursor) -> int:
        return min(super().delivered(cursor), self._count)

    def signature(self) -> list[object]:
        return [*super().signature(), "take", self._count]

    def items(self, cursor: Cursor) -> Items:
        mine = range(self.delivered(cursor) + cursor.skip, self._count, cursor.workers)
        with closing(self.upstream.items(cursor)) as items:
            yield from itertools.islice(items, len(mine))


class Repeat(Follower):
    def __init__(self, upstream: Stage, count: int | None) -> None:
        super().__init__(upstream)
        # A state stores the rounds of only one `repeat`.
        self.resumable = upstream.resumable and not upstream.repeats
        self.repeats = True
        self.endless = upstream.endless or count is None
        self.epochs_per_pass *= count or 1
        self._count = count

    def length(self) -> int | None:
        length = self.upstream.length()
        if length == 0 or self._count == 0:
            return 0
        if length is None:
            return None
        return ENDLESS if self._count is None else min(length * self._count, ENDLESS)

    def delivered(self, cursor: Cursor) -> int:
        if not (self.resumable and cursor.resumed):
            return 0
        return cursor.rounds * (self.upstream.length() or 0) + self.upstream.delivered(cursor)

    def signature(self) -> list[object]:
        return [*super().signature(), "repeat", self._count]

    def items(self, cursor: Cursor) -> Items:
        done = cursor.rounds if cursor.resumed else 0
        length = self.upstream.length() if cursor.workers > 1 else None
        while self._count is None or done < self._count:
            receipt = None
            for item, receipt in self.upstream.items(cursor):
                yield item, receipt
            from_start = not cursor.history and cursor.step == 0
            if receipt is None and from_start and not length and self._count is None:
                return  # Nothing, repeated for ever, would be a hang.
            done += 1
            # DataLoader workers go on in turn, so the next round may not start with worker 0.
            left = length - self.upstream.delivered(cursor) if length else 0
            skip = (cursor.skip - left) % cursor.workers
            epoch = (receipt[0] if receipt else cursor).epoch + 1
            cursor = replace(cursor.at_start_of(epoch), rounds=done, skip=skip)
