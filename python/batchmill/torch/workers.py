"""Keeping the epoch across DataLoader workers.

Each worker has a copy of the loader, and a DataLoader tells the parent's copy nothing. So the
copies keep their `Epochs` in a shared record. The first worker to reach a pass decides where it
starts, and leaves an invitation in the record for the others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from torch.utils.data import get_worker_info

from batchmill.streams.epochs import Bookmark, Cursor, Epochs, Iteration, Stint
from batchmill.torch.shared_record import SharedRecord

_MOST_INVITATIONS = 256  # How many passes one worker may be ahead of another.


class _Invitation(NamedTuple):
    key: tuple[int, ...]  # This and `first_child` tell which workers it is for.
    first_child: int
    absent: int  # How many of them have yet to join the pass.
    number: int
    start: tuple[Any, ...]


class SharedEpochs(Epochs):
    _own_origin: Bookmark | None = None  # One that was loaded in this worker.

    def __init__(self, *, lockstep: bool) -> None:
        super().__init__(lockstep=lockstep)
        self._record = SharedRecord()
        self._in_workers = False  # Whether workers began the latest pass.
        self._invitations: list[_Invitation] = []
        # In a worker only:
        self._passes = 0
        self._current: Iteration | None = None  # Its latest pass, until it is told of another.
        self._joined: _Invitation | None = None  # Its next pass, once that is known.
        self._asked: Bookmark | None = None  # Where code in this worker wants that pass to start.

    def epoch(self) -> int:
        with self._synced():
            return super().epoch() if self._current is None else self._current.cursor.epoch

    def bookmark(self) -> Bookmark:
        if get_worker_info() is not None:
            # StatefulDataLoader asks before a pass's first batch, too.
            return self._join()[1] if self._current is None else self._current.bookmark()
        with self._synced():
            if self._latest is None or not self._in_workers:
                return super().bookmark()
            if self._named or self._latest.finished:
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
        if worker is None:
            with self._synced():
                super().load(bookmark)
        else:
            self._asked, self._current = bookmark, None
            if bookmark.earlier is not None:
                self.origin = self._own_origin = bookmark

    def set_epoch(self, epoch: int) -> None:
        if get_worker_info() is None:
            with self._synced():
                super().set_epoch(epoch)
        elif self._asked is None or self._asked.epoch != epoch:
            self.load(Bookmark(epoch))

    def announce(self, *, matters: bool) -> None:
        super().announce(matters=matters)
        self._current = None

    def begin(self, locate: Callable[[Bookmark], Cursor]) -> Iteration:
        worker = get_worker_info()
        if worker is None:
            with self._synced():
                self._in_workers = False
                return super().begin(locate)
        number, start = self._join()
        skip = start.turn[0] if start.turn else worker.id
        cursor = replace(locate(start), worker=worker.id, workers=worker.num_workers, skip=skip)
        self._joined = self._asked = None
        self._current = run = Iteration(number, start, cursor)
        self.report(run)
        return run

    def end(self, run: Iteration, *, cut_short: bool) -> None:
        with self._synced():
            super().end(run, cut_short=cut_short)
        self.report(run)

    def report(self, run: Iteration) -> None:
        """Shares how far `run` has got, unless another worker is further or a later pass began."""
        with self._synced():
            if (latest := self._latest) is not None and latest.number == run.number:
                furthest = max(run, latest, key=lambda it: (it.cursor.epoch, it.finished))
                latest.receipt = furthest.receipt
                latest.is_exhausted |= run.is_exhausted

    def _join(self) -> tuple[int, Bookmark]:
        """In a worker: the number and the start of its next pass."""
        if self._joined is None:
            self._passes += 1
            with self._synced():
                self._joined = self._accept_or_invite(get_worker_info())
        number, start, asked = self._joined.number, _unpack(*self._joined.start), self._asked
        if asked is None or (asked.epoch == start.epoch and not asked.stints):
            return number, start  # Naming the epoch of a loaded state keeps its place.
        return number, asked

    def _accept_or_invite(self, worker: Any) -> _Invitation:
        # The workers of one DataLoader iterator have consecutive seeds. torch.manual_seed makes
        # seeds recur, so they must also be neighbours among their parent's children.
        key = (worker.seed - worker.id, worker.num_workers, self._passes)
        first_child = self._record.children - worker.id
        for found in self._invitations:
            if found.key == key and abs(found.first_child - first_child) < worker.num_workers:
                self._invitations.remove(found)
                break
        else:
            start = self._upcoming()
            if self._asked is not None and self._asked.epoch != start.epoch:
                start = Bookmark(self._asked.epoch)
            # Workers read ahead, so a peek cannot be told from more. One is let pass.
            if self._asked is None and self._repeats:
                self._refuse_repeat(start)
            number, self._in_workers = self._open(start, Cursor(start.epoch)).number, True
            found = _Invitation(key, first_child, worker.num_workers, number, _pack(start))
        if found.absent > 1:
            self._invitations.append(found._replace(absent=found.absent - 1))
        return found

    @contextmanager
    def _synced(self) -> Iterator[None]:
        """Takes this object's fields from the record, and puts them back, all under its lock."""
        record = self._record
        with record.locked():
            if record.value is not None:
                self._restore(*record.value)
            yield
            if record.value is not None or record.is_shared():
                record.value = self._summary()

    def _summary(self) -> tuple[Any, ...]:
        run = self._latest
        start = _pack(self._next if run is None else run.start)
        reached = run and (run.cursor.epoch, run.cursor.world_size, run.finished, run.is_exhausted)
        origin = self.origin and _pack(self.origin)
        plain = (self._begun, self._in_workers, self._named, self._repeats)
        return plain, start, reached, tuple(self._invitations[-_MOST_INVITATIONS:]), origin

    def _restore(self, plain: Any, start: Any, reached: Any, invitations: Any, origin: Any) -> None:
        self.origin = self._own_origin or (origin and _unpack(*origin))
        self._begun, self._in_workers, self._named, self._repeats = plain
        self._invitations = [_Invitation(*fields) for fields in invitations]
        if reached is None:
            self._next, self._latest = _unpack(*start), None
        elif self._in_workers or get_worker_info():  # The parent knows its own pass best.
            epoch, world_size, finished, is_exhausted = reached
            cursor = Cursor(epoch, world_size=world_size)
            self._latest = Iteration(self._begun, _unpack(*start), cursor)
            self._latest.receipt, self._latest.is_exhausted = (cursor, 0, finished), is_exhausted


def _pack(mark: Bookmark) -> tuple[Any, ...]:
    return mark.epoch, mark.stints, mark.rounds, mark.turn, mark.resumed, mark.earlier


def _unpack(
    epoch: int, stints: Any, rounds: int, turn: Any, resumed: bool, earlier: Any
) -> Bookmark:
    past = earlier and tuple(map(Stint._make, earlier))
    return Bookmark(epoch, tuple(map(Stint._make, stints)), rounds, turn, resumed, past)
