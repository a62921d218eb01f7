"""Running a generator on a thread, a bounded way ahead of its consumer."""

from __future__ import annotations

from contextlib import closing
from queue import Empty, SimpleQueue
from typing import Any

from batchmill.streams.crew import Crew, stopped_error
from batchmill.streams.epochs import Cursor
from batchmill.streams.nests import size_in_bytes
from batchmill.streams.stage import Follower, Items, Stage

AUTOTUNE = -1

FIRST_DEPTH = 2
MAX_DEPTH = 128
BUDGET_BYTES = 256 << 20


class Prefetch(Follower):
    def __init__(self, upstream: Stage, depth: int) -> None:
        super().__init__(upstream)
        self._depth = depth

    def items(self, cursor: Cursor) -> Items:
        return run_ahead(self.upstream.items(cursor), self._depth)


def run_ahead(items: Items, depth: int) -> Items:
    """Gives `items`, of which a thread makes up to `depth` before they are asked for."""
    buffer = _Buffer(depth)
    with Crew(buffer.stop) as crew:
        crew.start("batchmill-prefetch", lambda: buffer.fill(items))
        while True:
            try:
                entry, size = buffer.ready.get_nowait()
            except Empty:
                buffer.note_wait()
                entry, size = crew.wait_for(buffer.ready)
            if size < 0:
                break
            buffer.note_taken(size)
            yield entry
    if entry is not None:
        try:
            raise entry
        finally:
            del entry  # Avoids a reference cycle: the error's traceback holds this frame.


class _Buffer:
    """A queue for one producer and one consumer. Each counter has one writer, so needs no lock."""

    def __init__(self, depth: int) -> None:
        # An item and its size; or with size -1, an error or None for the end.
        self.ready: SimpleQueue[tuple[Any, int]] = SimpleQueue()
        self._wake: SimpleQueue[None] = SimpleQueue()
        self._tuned = depth == AUTOTUNE
        self._depth = FIRST_DEPTH if self._tuned else depth
        self._made = self._made_bytes = 0
        self._taken = self._taken_bytes = 0
        self._asleep = self._stopped = False

    def fill(self, items: Items) -> None:
        try:
            with closing(items):
                for entry in items:
                    size = size_in_bytes(entry[0]) if self._tuned else 0
                    self._made += 1
                    self._made_bytes += size
                    self.ready.put((entry, size))
                    while self._is_full(size) and not self._stopped:
                        self._asleep = True
                        if self._is_full(size):  # An item may have gone before the flag was set.
                            self._wake.get()
                    if self._stopped:
                        self.ready.put((stopped_error(), -1))
                        return
        except BaseException as error:
            self.ready.put((error, -1))
        else:
            self.ready.put((None, -1))

    def _is_full(self, next_size: int) -> bool:
        held = self._made - self._taken
        held_bytes = self._made_bytes - self._taken_bytes
        return held >= self._depth or (held > 0 and held_bytes + next_size > BUDGET_BYTES)

    def note_wait(self) -> None:
        if self._tuned and self._taken:  # The first item is always waited for.
            self._depth = min(2 * self._depth, MAX_DEPTH)

    def note_taken(self, size: int) -> None:
        self._taken += 1
        self._taken_bytes += size
        if self._asleep:
            self._asleep = False
            self._wake.put(None)

    def stop(self) -> None:
        self._stopped = True
        self._wake.put(None)
