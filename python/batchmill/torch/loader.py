"""The loader that yields tensors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import torch
from torch import distributed
from torch.utils.data import get_worker_info

from batchmill.loader import loader
from batchmill.loader.settings import Settings
from batchmill.streams.epochs import Epochs
from batchmill.torch.device import ToDevice
from batchmill.torch.ranks import DistributedBatches
from batchmill.torch.stream import Stream
from batchmill.torch.workers import SharedEpochs

if TYPE_CHECKING:
    from batchmill.loader.mix import Mix
    from batchmill.loader.pools import Pools
    from batchmill.sources.source import Source


class Loader(loader.Loader, Stream):
    """A `batchmill.Loader` that is an `IterableDataset` of tensors. It needs no DataLoader.

    The tensors share the native buffers; times become int64. `rank` and `world_size` default to
    those of `torch.distributed` when the loader is used, or come from `process_group`, which may be
    one axis of a device mesh. `device=d` is short for `.to(d)`.

    Example:
        >>> loader = batchmill.torch.Loader(bm.Arrays({"x": np.arange(3)}), batch_size=2)
        >>> list(loader)
        [{'x': tensor([0, 1])}, {'x': tensor([2])}]
    """

    def __init__(
        self,
        data: Source | Pools | Mix,
        batch_size: int | Mapping[Any, int] | None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        shuffle_window: int | str | None = None,
        num_threads: int | None = None,
        read_ahead: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        even: bool | None = None,
        shard: str = "batches",
        sampler: Any = None,
        device: torch.device | str | int | None = None,
        process_group: Any = None,
    ) -> None:
        if process_group is not None:
            if rank is not None or world_size is not None:
                raise ValueError("process_group gives the rank and world_size, so leave those out")
            group = getattr(process_group, "get_group", lambda: process_group)()
            rank, world_size = distributed.get_rank(group), distributed.get_world_size(group)
            if rank < 0:
                raise ValueError("this process is no member of process_group")
        super().__init__(
            data,
            batch_size,
            shuffle=shuffle,
            seed=seed,
            drop_last=drop_last,
            shuffle_window=shuffle_window,
            num_threads=num_threads,
            read_ahead=read_ahead,
            rank=rank,
            world_size=world_size,
            even=even,
            shard=shard,
            sampler=sampler,
        )
        cast(DistributedBatches, self._batches).in_subgroup = process_group is not None
        if device is not None:
            self._stage = ToDevice(self._batches, torch.device(device))

    def _make_batches(self, settings: Settings, *options: int | None) -> DistributedBatches:
        worker, world_size = get_worker_info(), options[1]
        if worker is None or (world_size or 1) > 1:
            return DistributedBatches(settings, SharedEpochs(lockstep=True), *options)
        if world_size is None and worker.num_workers > 1:
            raise ValueError(
                f"this loader is built in one of {worker.num_workers} DataLoader workers, and "
                "cannot know whether the others have the same data. If they do, build it before "
                "the DataLoader, which then divides it. If the data is this worker's own, pass "
                "world_size=1"
            )
        return DistributedBatches(settings, Epochs(lockstep=True), *options)

    def batch_at(self, step: int, epoch: int | None = None) -> Any:
        """Like `batchmill.Loader.batch_at`, with tensors on the loader's device.

        Example:
            >>> batchmill.torch.Loader(bm.Arrays({"x": np.arange(5)}), 2).batch_at(1)
            {'x': tensor([2, 3])}
        """
        batch = super().batch_at(step, epoch)
        return self._stage.move(batch) if isinstance(self._stage, ToDevice) else batch
