"""Streams that are `IterableDataset`s."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from batchmill.base.arguments import as_count
from batchmill.streams import stream
from batchmill.streams.epochs import Cursor
from batchmill.streams.iterables import Generated, Iterated
from batchmill.streams.stage import Follower, Items, Stage
from batchmill.torch.device import ToDevice
from batchmill.torch.workers import SharedEpochs


class Stream(stream.Stream, IterableDataset[Any]):
    """A `batchmill.Stream` that is an `IterableDataset` and can move its items to a device.

    Example:
        >>> list(batchmill.torch.Stream([np.arange(2)]).to("cpu"))
        [tensor([0, 1])]
    """

    def __init__(self, iterable: Iterable[Any]) -> None:
        if isinstance(iterable, stream.Stream) and not isinstance(iterable, Stream):
            self._adopt(_Undivided(iterable._stage))
        else:
            super().__init__(iterable)

    def _root_over(self, iterable: Iterable[Any]) -> Stage:
        return _Dealt(iterable, SharedEpochs(lockstep=False))

    def _blank(self) -> Stream:
        return Stream.__new__(Stream)

    def to(self, device: torch.device | str | int) -> stream.Stream:
        """Moves each item's tensors and numeric arrays to `device`; `Bytes` stay on the host.

        For a GPU, the copies go through pinned memory on a side stream, one item ahead.

        Example:
            >>> next(iter(batchmill.torch.Stream([torch.ones(2)]).to("meta"))).device.type
            'meta'
        """
        return self._then(ToDevice(self._stage, torch.device(device)))

    @cached_property
    def sampler(self) -> _Sampler:
        """Where Lightning looks for `set_epoch`.

        Example:
            >>> batchmill.torch.Stream(range(3)).sampler.set_epoch(1)
        """
        return _Sampler(self._stage)

    @property
    def batch_sampler(self) -> _BatchSampler:
        """Where Lightning looks for the `batch_size`, which over pools is the largest.

        Example:
            >>> batchmill.torch.Loader(bm.Arrays({"x": np.arange(5)}), 2).batch_sampler.batch_size
            2
        """
        return _BatchSampler(self.sampler, self._stage.rows_per_item())


def from_generator(function: Callable[..., Iterable[Any]], args: Iterable[Any] = ()) -> Stream:
    """Like `batchmill.from_generator`, but gives a `batchmill.torch.Stream`.

    Example:
        >>> list(batchmill.torch.from_generator(range, args=(3,)))
        [0, 1, 2]
    """
    return Stream(Generated(function, args))


class _Sampler:
    passes = 1
    """Those that a trainer makes in what it calls an epoch. With 0, every epoch is the first."""
    resumed: int | None = None
    """The trainer's epoch that a loaded state is in the middle of."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    def set_epoch(self, epoch: int) -> None:
        """A pass, in turn, is several of the loader's epochs under `repeat`."""
        if epoch != self.resumed:
            first = as_count(epoch, "epoch", 0) * self.passes * self._stage.epochs_per_pass
            self.resumed = None
            self._stage.root.epochs.set_epoch(first)


@dataclass
class _BatchSampler:
    sampler: _Sampler
    batch_size: int


class _Undivided(Follower):
    """A stream from outside `batchmill.torch`, whose root knows nothing of DataLoader workers."""

    def items(self, cursor: Cursor) -> Items:
        if get_worker_info() is not None:
            raise ValueError(
                "this stream cannot be divided among DataLoader workers. Start it with "
                "batchmill.torch.Loader or batchmill.torch.Stream, or use num_workers=0."
            )
        return self.upstream.items(cursor)


class _Dealt(Iterated):
    """An iterable whose items are dealt to DataLoader workers in turn."""

    def share(self, cursor: Cursor) -> Iterable[Any]:
        if cursor.workers == 1 or isinstance(self.iterable, IterableDataset):
            return self.iterable  # By torch's convention, such a dataset divides itself.
        if isinstance(self.iterable, Sequence | np.ndarray | torch.Tensor):
            return itertools.islice(self.iterable, cursor.skip, None, cursor.workers)
        raise ValueError(
            f"this stream cannot be divided among {cursor.workers} DataLoader workers, as only a "
            "sequence or a batchmill.torch.Loader is sure to give each of them the same items. Use "
            "num_workers=0 with prefetch() and map(num_threads=...)."
        )
