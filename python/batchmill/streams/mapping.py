"""The `map` stage."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from contextlib import closing
from queue import SimpleQueue
from typing import Any, TypeAlias

import numpy as np

from batchmill.epochs import Cursor
from batchmill.streams.background import run_ahead, start_thread, wait_for, wait_to_end
from batchmill.streams.stage import Follower, Items, Stage

_Outcome: TypeAlias = "SimpleQueue[tuple[bool, Any]]"
_CALLS_PER_THREAD = 2  # So that a thread has work while an earlier, slower call holds the order.


class Map(Follower):
    def __init__(
        self, upstream: Stage, function: Callable[..., Any], threads: int, seed: int | None
    ) -> None:
        super().__init__(upstream)
        self._function = function
        self._threads = threads
        self._seed = seed

    def signature(self) -> list[object]:
        return super().signature() + ([] if self._seed is None else ["seed", self._seed])

    def items(self, cursor: Cursor) -> Items:
        if self._seed is None:
            function, items = self._function, self.upstream.items(cursor)
        else:
            function, items = self._call_with_generator, self._with_keys(cursor)
        if self._threads == 1:
            return _in_turn(function, items)
        return _on_threads(function, items, self._threads)

    def _with_keys(self, cursor: Cursor) -> Items:
        numbers = itertools.count(cursor.skip, cursor.workers)
        for item, receipt in self.upstream.items(cursor):
            if self.resumable:
                epoch, step = receipt[0].epoch, receipt[0].earlier_steps + receipt[1] - 1
            else:
                epoch, step = cursor.epoch, next(numbers)
            yield (item, (epoch, cursor.rank, step)), receipt

    def _call_with_generator(self, keyed: tuple[Any, tuple[int, int, int]]) -> Any:
        item, key = keyed
        bits = np.random.PCG64(np.random.SeedSequence(self._seed, spawn_key=key))
        return self._function(item, np.random.Generator(bits))


def _in_turn(function: Callable[[Any], Any], items: Items) -> Items:
    with closing(items):
        for item, receipt in items:
            yield function(item), receipt


def _on_threads(function: Callable[[Any], Any], items: Items, count: int) -> Items:
    calls: SimpleQueue[tuple[Any, _Outcome] | None] = SimpleQueue()
    stopped = False

    def submit(item: Any) -> _Outcome:
        outcome: _Outcome = SimpleQueue()
        calls.put((item, outcome))
        return outcome

    def work() -> None:
        while (call := calls.get()) is not None and not stopped:
            try:
                call[1].put((True, function(call[0])))
            except BaseException as error:
                call[1].put((False, error))

    pid = os.getpid()
    threads = []
    try:
        for _ in range(count):
            threads.append(start_thread("batchmill-map", work))
        # A thread of its own reads upstream, so a slow item never holds a finished one back.
        with closing(run_ahead(_in_turn(submit, items), _CALLS_PER_THREAD * count)) as outcomes:
            for outcome, receipt in outcomes:
                returned, result = wait_for(outcome, pid)
                if not returned:
                    raise result
                yield result, receipt
    finally:
        stopped, result = True, None
        for _ in threads:
            calls.put(None)
        wait_to_end(threads)
