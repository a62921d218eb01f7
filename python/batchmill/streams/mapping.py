"""The `map` stage."""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Callable
from contextlib import closing
from queue import SimpleQueue
from typing import Any, TypeAlias

import numpy as np

from batchmill.streams.background import run_ahead
from batchmill.streams.crew import Crew, stopped_error
from batchmill.streams.epochs import Cursor
from batchmill.streams.stage import Follower, Items, Root, Stage

_Outcome: TypeAlias = "SimpleQueue[tuple[bool, Any]]"
_CALLS_PER_THREAD = 2  # Keeps the threads busy while the consumer waits for one slow call.


class Map(Follower):
    def __init__(
        self, upstream: Stage, function: Callable[..., Any], threads: int, seed: int | None
    ) -> None:
        super().__init__(upstream)
        self._function = function
        self._threads = threads
        self._seed = seed
        self.draws = self.draws or "map(seed=...)" * (seed is not None)

    def signature(self) -> list[object]:
        return super().signature() + ([] if self._seed is None else ["seed", self._seed])

    def ingredients(self) -> list[object]:
        return [*super().ingredients(), "map", self._function]

    def items(self, cursor: Cursor) -> Items:
        if self._seed is None:
            function, items = self._function, self.upstream.items(cursor)
        else:
            function, items = self._call_with_generator, self._with_keys(cursor)
        if self.resumable:
            function = functools.partial(self._timed, function, self.root)
        if self._threads == 1:
            return _in_turn(function, items)
        return _on_threads(function, items, self._threads)

    def _timed(self, function: Callable[[Any], Any], root: Root, item: Any) -> Any:
        began = time.perf_counter()
        result = function(item)
        root.map_seconds += (time.perf_counter() - began) / self._threads
        return result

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
    calls, depth = _Calls(function), _CALLS_PER_THREAD * count
    with Crew(calls.stop) as crew:
        for _ in range(count):
            crew.start("batchmill-map", calls.work)
        # Upstream is read on another thread, so that waiting for it never delays a ready result.
        with closing(run_ahead(_in_turn(calls.submit, items), depth)) as submitted:
            try:
                for outcome, receipt in submitted:
                    yield _result(*crew.wait_for(outcome)), receipt
            finally:
                calls.stop()  # At once: closing what is upstream may take a while.


def _result(returned: bool, value: Any) -> Any:
    if returned:
        return value
    try:
        raise value
    finally:
        del value  # Avoids a reference cycle: the error's traceback holds this frame.


class _Calls:
    """Calls of one function that wait for a thread."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._waiting: SimpleQueue[tuple[Any, _Outcome] | None] = SimpleQueue()
        self._stopped = False

    def submit(self, item: Any) -> _Outcome:
        outcome: _Outcome = SimpleQueue()
        self._waiting.put((item, outcome))
        if self._stopped:
            raise stopped_error()
        return outcome

    def work(self) -> None:
        while (call := self._waiting.get()) is not None:
            item, outcome = call
            try:
                if self._stopped:
                    raise stopped_error()
                outcome.put((True, self._function(item)))
            except BaseException as error:
                outcome.put((False, error))
        self._waiting.put(None)  # Passes the signal to stop on to the next thread.

    def stop(self) -> None:
        self._stopped = True
        self._waiting.put(None)
