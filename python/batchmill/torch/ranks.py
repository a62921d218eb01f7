"""A loader under `torch.distributed`: finding its rank, and checking that all ranks agree."""

from __future__ import annotations

import copy
import os
import time
import traceback
from collections import Counter
from typing import Any

from torch import distributed
from torch.utils.data import get_worker_info

from batchmill.base.digest import digest
from batchmill.base.ranks import group_ranks, launcher_ranks
from batchmill.loader.batches import Batches
from batchmill.loader.feed import Feed
from batchmill.loader.settings import Settings
from batchmill.streams.epochs import Cursor, Epochs, Iteration
from batchmill.streams.stage import Items
from batchmill.torch.tensors import tensor_handover

PATIENCE_SECONDS = 2.0
"""How long a loader's first pass waits to hear from the other ranks."""

_SHARDING = ("DataLoaderDispatcher.", "IterableDatasetShard.")  # Accelerate's classes.

_built_at: Counter[str] = Counter()


class DistributedBatches(Batches):
    in_subgroup = False
    """Whether its ranks are those of a smaller group. All in the world still read the same data."""

    def __init__(self, settings: Settings, epochs: Epochs, *options: int | None) -> None:
        super().__init__(settings, epochs, *options)
        self._parent_group: tuple[int, int] | None = None
        self._agreement = _Agreement()
        if self._rank is not None and self._world_size is not None:
            self.engine()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned DataLoader worker has no process group, so its parent does the asking.
        self._compare_with_other_ranks(wait=False)
        return {**super().__getstate__(), "_parent_group": group_ranks() or self._parent_group}

    def ranks(self) -> tuple[int, int]:
        group = group_ranks() or self._parent_group
        if group is None or self._world_size == 1:
            return super().ranks()
        return group[0] if self._rank is None else self._rank, self._world_size or group[1]

    def make_feed(self) -> Feed:
        return Feed(self.settings, tensor_handover)

    def warns(self) -> bool:
        worker = get_worker_info()
        return worker is None or worker.id == 0

    def signature(self) -> list[object]:
        return [*super().signature(), "tensors"]

    def length(self) -> int:
        self._compare_with_other_ranks(wait=False)
        return super().length()

    def unshared(self) -> str:
        if (
            self._world_size is not None
            or self.ranks()[1] > 1
            or group_ranks()
            or launcher_ranks()[1] == 1
        ):
            return ""
        return (
            f"WORLD_SIZE is {launcher_ranks()[1]}, but torch.distributed has no process group, so "
            "every process would read all the rows. Call init_process_group() before iterating, or "
            "give the loader rank and world_size. To read everything here, pass world_size=1"
        )

    def begin(self) -> Iteration:
        self._compare_with_other_ranks(wait=True)
        return super().begin()

    def items(self, cursor: Cursor) -> Items:
        drawn = self.engine().feed.drawn(cursor.epoch)
        if drawn and drawn.digest and (ranks := self._among_peers()):
            reading = f"the sampler's rows {drawn.digest} in epoch {cursor.epoch}"
            self._agreement.about(cursor.epoch).check(reading, *ranks, wait=True)
        return super().items(cursor)

    def check_caller(self) -> None:
        # Accelerate leaves no mark on a dataset that it wraps, so only the stack shows it.
        callers = (frame.f_code.co_qualname for frame, _ in traceback.walk_stack(None))
        if self.ranks()[1] > 1 and any(name.startswith(_SHARDING) for name in callers):
            raise ValueError(
                "this loader divides the rows among the ranks, and Accelerate would divide them "
                "again and lose most. Iterate the loader as it is, with no DataLoader and no "
                "prepare(). For transformers, use batchmill.transformers.Trainer."
            )

    def _among_peers(self) -> tuple[int, int] | None:
        """This process's place in the default group, if all of that share this loader's data."""
        world = group_ranks()
        return (
            world
            if world and world[1] > 1 and (self.in_subgroup or world == self.ranks())
            else None
        )

    def _compare_with_other_ranks(self, *, wait: bool) -> None:
        if ranks := self._among_peers():
            own = self.engine().feed.identity
            order, size = digest(own.options, own.blocks), self.settings.batch_size
            reading = f"fingerprint {own.fingerprint}, order {order}, batch_size {size}"
            self._agreement.check(reading, *ranks, wait=wait)


class _Agreement:
    """Checks that a loader reads the same data as its counterparts on the other ranks.

    It leaves notes in the process group's store and calls no collective, so one rank may use a
    loader alone. Counterparts are matched by the lines of code that built them, and not by the
    order in which they were built, so one rank may build loaders that the others do not.
    """

    def __init__(self) -> None:
        package = os.path.dirname(os.path.dirname(__file__)) + os.sep
        callers = (
            f"{os.path.basename(frame.f_code.co_filename)}:{line}"
            for frame, line in traceback.walk_stack(None)
            if not frame.f_code.co_filename.startswith(package)
        )
        self._site = next(callers, "")
        place = f"{self._site}/{next(callers, '')}"
        _built_at[place] += 1
        self._name = f"{place}/{_built_at[place]}"
        self._signed_as: tuple[int, int] | None = None
        self._waited = self._done = False

    def about(self, epoch: int) -> _Agreement:
        """Another one, between the same counterparts."""
        other = copy.copy(self)
        other._name, other._signed_as = f"{self._name}/epoch {epoch}", None
        other._waited = other._done = False
        return other

    def check(self, reading: str, rank: int, world_size: int, *, wait: bool) -> None:
        worker = get_worker_info()
        if self._done or (worker is not None and worker.id > 0):
            return
        try:
            conflict = self._find_conflict(reading, rank, world_size, wait=wait)
        except (AttributeError, RuntimeError):
            # The comparison is only a safeguard, so a store that cannot make it stops nothing.
            # MPI's is a placeholder, and others lack `clone`, `compare_set` or `check`.
            self._done, conflict = True, None
        if conflict:
            raise ValueError(
                f"the ranks see different data in the loader built at {self._site}: {conflict}. "
                "Give every rank the same files and arguments, the seed too: the loader divides "
                "the rows itself. A loader over data that is one rank's own needs world_size=1."
            )

    def _find_conflict(self, reading: str, rank: int, world_size: int, *, wait: bool) -> str | None:
        store: Any = distributed.distributed_c10d._get_default_store()
        if get_worker_info() is not None:
            store = store.clone()  # The connection that a fork inherits is still the parent's.
        key = f"batchmill/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{self._name}"
        if self._signed_as != (rank, world_size):
            mine = f"rank {rank} has {reading}"
            first = store.compare_set(f"{key}/first", "", mine).decode()
            if not first.endswith(f" has {reading}"):
                store.set(f"{key}/conflict", f"{first}, but {mine}")
            if store.add(f"{key}/signed/{rank}", 1) == 1:  # A rank and its workers count once.
                store.add(f"{key}/signed", 1)
            self._signed_as = (rank, world_size)

        deadline = time.monotonic() + (PATIENCE_SECONDS if wait and not self._waited else 0)
        self._waited |= wait
        while True:
            everyone = store.add(f"{key}/signed", 0) >= world_size
            if store.check([f"{key}/conflict"]):
                return str(store.get(f"{key}/conflict").decode())
            if everyone or time.monotonic() >= deadline:
                self._done = everyone
                return None
            time.sleep(0.01)
