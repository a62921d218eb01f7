"""Drop-in replacements for openretina's cyclers, over any mapping of loaders.

Over batchmill's own sources, one loader over `Pools` does the same and reads ahead across pools.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from batchmill.torch.stream import Stream

Item = TypeVar("Item")


def cycle(iterable: Iterable[Item]) -> Iterator[Item]:
    """Iterates again and again, keeping no copies. Raises `ValueError` if nothing more comes.

    Example:
        >>> numbers = batchmill.torch.cycle([1, 2])
        >>> [next(numbers) for _ in range(5)]
        [1, 2, 1, 2, 1]
    """
    empty_passes = 0
    while empty_passes < 2:  # One empty pass is normal after resuming at an epoch's end.
        empty_passes += 1
        for item in iterable:
            empty_passes = 0
            yield item
    raise ValueError(
        f"cannot cycle over this {type(iterable).__name__}: it is empty, or can be read only once"
    )


class LongCycler(IterableDataset[tuple[Any, Any]]):
    """`(key, batch)` from each loader in turn until the longest ends; shorter ones start again.

    The keys are sorted, and with `shuffle` each pass shuffles them with the `random` module.
    DataLoader workers divide the keys. An empty loader is a `ValueError`.

    Example:
        >>> list(batchmill.torch.LongCycler({"b": [1, 2], "a": [9]}, shuffle=False))
        [('a', 9), ('b', 1), ('a', 9), ('b', 2)]
    """

    def __init__(self, loaders: Mapping[Any, Any], shuffle: bool = True) -> None:
        if not loaders:
            raise ValueError("LongCycler needs at least one loader")
        for key, loader in loaders.items():
            if len(loader) == 0:
                raise ValueError(f"loader {key!r} is empty, so it cannot be cycled; leave it out")
        self.loaders = loaders
        self.shuffle = shuffle
        self._max_batches: int | None = None

    @property
    def max_batches(self) -> int:
        """The batches that a pass takes from each loader: the longest one's length, unless set.

        Example:
            >>> batchmill.torch.LongCycler({"a": [9], "b": [1, 2]}).max_batches
            2
        """
        if self._max_batches is None:  # Not cached: lengths change when a process group starts.
            return max(len(loader) for loader in self.loaders.values())
        return self._max_batches

    @max_batches.setter
    def max_batches(self, batches: int) -> None:
        self._max_batches = batches

    def __len__(self) -> int:
        return len(self.loaders) * self.max_batches

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        worker, workers = _worker()
        rounds = self.max_batches
        turns = []
        for place, key in enumerate(sorted(self.loaders)):
            loader = self.loaders[key]
            if workers > 1 and _divides_itself(loader):
                turns.append((key, _share_of_cycle(loader, rounds, worker, workers)))
            elif place % workers == worker:
                turns.append((key, islice(cycle(loader), rounds)))
        if self.shuffle:
            random.shuffle(turns)
        for _ in range(rounds):
            for key, batches in turns:
                for batch in islice(batches, 1):
                    yield key, batch


class ShortCycler(IterableDataset[tuple[Any, Any]]):
    """`(key, batch)` from each loader to its end, in the order of the sorted keys.

    DataLoader workers divide the keys; more workers than keys is a `ValueError`.

    Example:
        >>> list(batchmill.torch.ShortCycler({"b": [1, 2], "a": [9]}))
        [('a', 9), ('b', 1), ('b', 2)]
    """

    def __init__(self, loaders: Mapping[Any, Any]) -> None:
        self.loaders = loaders

    def __len__(self) -> int:
        return sum(len(loader) for loader in self.loaders.values())

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        worker, workers = _worker()
        keys = sorted(self.loaders)
        if workers > max(1, len(keys)):
            raise ValueError(
                f"{workers} DataLoader workers cannot divide {len(keys)} loaders; use fewer workers"
            )
        keys_each = math.ceil(len(keys) / workers)
        for place, key in enumerate(keys):
            if place // keys_each == worker or _divides_itself(self.loaders[key]):
                for batch in self.loaders[key]:
                    yield key, batch


def _worker() -> tuple[int, int]:
    """This DataLoader worker's number, and how many there are."""
    info = get_worker_info()
    return (0, 1) if info is None else (info.id, info.num_workers)


def _divides_itself(loader: object) -> bool:
    """Whether it gives a worker only that worker's turns, so that every worker must read it."""
    return isinstance(loader.dataset if isinstance(loader, DataLoader) else loader, Stream)


def _share_of_cycle(loader: Any, batches: int, worker: int, workers: int) -> Iterator[Any]:
    """One worker's turns among the first `batches` of a cycled loader that divides itself."""
    whole_passes, rest = divmod(batches, len(loader))
    for _ in range(whole_passes):
        yield from loader
    if turns := len(range(worker, rest, workers)):
        yield from islice(loader, turns)
    elif rest:
        # Workers match up their passes by counting them, so begin this one even with no turn in it.
        next(iter(loader), None)
