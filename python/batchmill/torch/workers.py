"""Keeping the epoch across DataLoader workers.

Each worker has a copy of the loader, made anew for each pass or kept for all of them, and the
parent runs none of its code meanwhile. So the first worker writes the record of epochs to a
temporary file, and from then on the parent and all workers use that. Without workers there is
no file.
"""

from __future__ import annotations

import fcntl
import hashlib
import multiprocessing
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from torch.utils.data import get_worker_info

from batchmill.streams.epochs import Bookmark, Cursor, Epochs, Iteration, Receipt

_REMEMBERED_PASSES = 256  # How far one worker may be ahead of another.


@dataclass
class _Meeting:
    """A pass that the first of its workers has opened, for the others to join."""

    seed: int
    first_process: int
    count: int
    start: Bookmark
    serial: int


class SharedEpochs(Epochs):
    _SHARED = ("_next", "_latest", "_named", "_repeats", "_serial", "_meetings")

    def __init__(self, *, lockstep: bool) -> None:
        super().__init__(lockstep=lockstep)
        self._serial = 0  # Numbers the passes.
        self._meetings: list[_Meeting] = []
        self._claim_file_name()
        # In a worker only:
        self._count = 0  # The passes it has joined.
        self._announced = False
        self._asked: Bookmark | None = None  # Where code in the worker wants the next pass.
        self._joined: _Meeting | None = None  # The next pass, if it has been joined already.
        self._own: Iteration | None = None

    def _claim_file_name(self) -> None:
        self._secret = os.path.join(tempfile.gettempdir(), os.urandom(16).hex())
        weakref.finalize(self, _remove_file, self._secret)

    def __getstate__(self) -> dict[str, Any]:
        if multiprocessing.context.get_spawning_popen() is not None:
            return self.__dict__
        with self._shared():
            return {**self.__dict__, "_secret": None}  # Any other copy goes its own way.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if state["_secret"] is None:
            self._claim_file_name()
        else:
            weakref.finalize(self, _remove_file, self._secret)

    def epoch(self) -> int:
        if self._own is not None:
            return self._own.cursor.epoch
        with self._shared():
            return super().epoch()

    def bookmark(self) -> Bookmark:
        if get_worker_info() is not None:
            if self._own is not None and not self._announced and self._asked is None:
                return self._own.bookmark()
            return self._join().start  # StatefulDataLoader asks before the first batch.
        with self._shared():
            if not self._workers_ran_latest():
                return super().bookmark()
            if self._named or (self._latest is not None and self._latest.receipt[2]):
                return self._upcoming()
        raise RuntimeError(
            "DataLoader workers are reading this epoch, and only the DataLoader knows which of "
            "their batches have arrived. Use the loader without a DataLoader, or save the state of "
            "torchdata's StatefulDataLoader."
        )

    def load(self, bookmark: Bookmark) -> None:
        worker = get_worker_info()
        if bookmark.turn and (worker is None or worker.num_workers != bookmark.turn[1]):
            raise ValueError(
                f"this state was saved in one of {bookmark.turn[1]} DataLoader workers. Load it "
                "through a StatefulDataLoader with as many."
            )
        if worker is not None:
            self._asked = bookmark
            return
        with self._shared():
            super().load(bookmark)

    def set_epoch(self, epoch: int) -> None:
        if get_worker_info() is None:
            with self._shared():
                super().set_epoch(epoch)
        elif self._asked is None or self._asked.epoch != epoch:
            self._asked = Bookmark(epoch)

    def announce(self) -> None:
        self._announced = get_worker_info() is not None

    def begin(self, locate: Callable[[Bookmark], Cursor]) -> Iteration:
        worker = get_worker_info()
        if worker is None:
            with self._shared():
                self._serial += 1
                return super().begin(locate)
        meeting = self._join()
        start = meeting.start
        skip = start.turn[0] if start.turn else worker.id
        cursor = replace(locate(start), worker=worker.id, workers=worker.num_workers, skip=skip)
        self._joined, self._asked, self._announced = None, None, False
        self._own = _WorkerIteration(start, cursor, self, meeting.serial)
        self.report(meeting.serial, self._own.receipt)
        return self._own

    def end(self, run: Iteration, *, cut_short: bool) -> None:
        if not isinstance(run, _WorkerIteration):
            with self._shared():
                super().end(run, cut_short=cut_short)
        elif not cut_short:
            # The worker's own bookmark stays: the other workers may still be in this epoch.
            self.report(run.serial, (*run.receipt[:2], True))

    def report(self, serial: int, receipt: Receipt) -> None:
        """Records how far a worker has got, unless another got further or the pass is over."""
        with self._shared():
            if serial == self._serial and self._latest is not None:
                cursor, _, last = self._latest.receipt
                if (receipt[0].epoch, receipt[2]) >= (cursor.epoch, last):
                    self._latest.receipt = receipt

    def _workers_ran_latest(self) -> bool:
        opened = bool(self._meetings) and self._meetings[-1].serial == self._serial
        return opened and self._latest is not None

    def _join(self) -> _Meeting:
        """In a worker: finds the next pass, and opens it if this is the first worker there."""
        if self._joined is None:
            self._count += 1
            with self._shared():
                self._joined = self._find_or_open_meeting()
        if self._asked is None:
            return self._joined
        if not self._asked.stints and self._asked.epoch == self._joined.start.epoch:
            return self._joined  # Naming the epoch of a loaded state keeps its bookmark.
        return replace(self._joined, start=self._asked)

    def _find_or_open_meeting(self) -> _Meeting:
        worker = get_worker_info()
        assert worker is not None
        # The workers of one DataLoader iterator have consecutive seeds and process numbers. The
        # seeds alone would not do: torch.manual_seed makes them recur.
        seed = worker.seed - worker.id
        first_process = multiprocessing.current_process()._identity[-1] - worker.id
        for meeting in reversed(self._meetings):
            together = abs(meeting.first_process - first_process) < worker.num_workers
            if together and (meeting.seed, meeting.count) == (seed, self._count):
                return meeting
        start = self._upcoming()
        if self._asked is not None and self._asked.epoch != start.epoch:
            start = Bookmark(self._asked.epoch)
        self._serial += 1
        meeting = _Meeting(seed, first_process, self._count, start, self._serial)
        self._meetings = [*self._meetings[1 - _REMEMBERED_PASSES :], meeting]
        self._open(Iteration(start, Cursor(start.epoch)))
        return meeting

    @contextmanager
    def _shared(self) -> Iterator[None]:
        """Works on the record in the file, under its lock, if workers have made one."""
        parent = multiprocessing.parent_process() if get_worker_info() else None
        path = _file_name(self._secret, (parent and parent.pid) or os.getpid())
        if parent is None and not os.path.exists(path):
            yield
            return
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            if stored := file.read():
                record = pickle.loads(stored)
                ours = parent is None and record["_serial"] == self._serial
                if ours and not self._workers_ran_latest():
                    del record["_latest"]  # The parent's own pass, which has gone on since.
                self.__dict__.update(record)
            try:
                yield
            finally:
                file.seek(0)
                file.write(pickle.dumps({name: getattr(self, name) for name in self._SHARED}))
                file.flush()


class _WorkerIteration(Iteration):
    """Tells the other processes when an epoch's last batch is handed over."""

    def __init__(self, start: Bookmark, cursor: Cursor, epochs: SharedEpochs, serial: int) -> None:
        self._epochs = epochs
        self.serial = serial
        self._receipt: Receipt
        super().__init__(start, cursor)

    @property
    def receipt(self) -> Receipt:
        return self._receipt

    @receipt.setter
    def receipt(self, receipt: Receipt) -> None:
        if receipt[2] and receipt is not self._receipt:  # The rows of a batch share one.
            self._epochs.report(self.serial, receipt)
        self._receipt = receipt


def _file_name(secret: str, parent_pid: int) -> str:
    """A name that no one else can guess, and that differs between ranks forked from one parent."""
    digest = hashlib.sha256(f"{secret} {parent_pid}".encode()).hexdigest()
    return os.path.join(os.path.dirname(secret), f"batchmill-epoch-{digest[:32]}")


def _remove_file(secret: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_file_name(secret, os.getpid()))
