"""Small numbered data, and ways to read part of a pass over it."""

import itertools
import json
import threading

import numpy as np

import batchmill as bm

PATIENCE = 30  # Seconds that a test waits for what must happen, before it fails.


def numbers(count):
    return bm.Arrays({"x": np.arange(count)})


def read(stream, count=None):
    """The column "x" of each batch of a pass, or of its first `count` batches."""
    return [batch["x"].tolist() for batch in itertools.islice(stream, count)]


def flat(batches):
    return [row for batch in batches for row in batch]


def saved(stream):
    """The state, as it comes back from a checkpoint."""
    return json.loads(json.dumps(stream.state_dict()))


def stream_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("batchmill-")]


class Watched:
    """An endless iterable that tells how far it has been read, and whether it was closed."""

    def __init__(self, make=lambda number: number):
        self._make = make
        self._changed = threading.Condition()
        self.made = 0
        self.closed = threading.Event()

    def __iter__(self):
        try:
            for number in itertools.count():
                with self._changed:
                    self.made += 1
                    self._changed.notify_all()
                yield self._make(number)
        finally:
            self.closed.set()

    def reaches(self, count):
        with self._changed:
            return self._changed.wait_for(lambda: self.made >= count, PATIENCE)
