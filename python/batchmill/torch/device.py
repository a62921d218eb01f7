"""The `to` stage, which moves items to a device."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import torch

from batchmill.columns import Ragged
from batchmill.streams.background import run_ahead
from batchmill.streams.epochs import Cursor
from batchmill.streams.nests import map_leaves
from batchmill.streams.stage import Follower, Items, Stage
from batchmill.torch.tensors import as_tensor


class ToDevice(Follower):
    def __init__(self, upstream: Stage, device: torch.device) -> None:
        super().__init__(upstream)
        self._device = device

    def signature(self) -> list[object]:
        return [*super().signature(), "to", self._device.type]

    def items(self, cursor: Cursor) -> Items:
        if self._device.type == "cuda":
            return self._through_side_stream(cursor)
        return ((self.move(item), receipt) for item, receipt in self.upstream.items(cursor))

    def move(self, item: Any) -> Any:
        return _map_tensors(lambda tensor: tensor.to(self._device), item)

    def _through_side_stream(self, cursor: Cursor) -> Items:
        # The current device is a setting of each thread, so "cuda" is resolved on this one.
        index = self._device.index
        device = torch.device("cuda", torch.cuda.current_device() if index is None else index)
        with closing(run_ahead(_start_copies(self.upstream.items(cursor), device), 1)) as copies:
            for (item, tensors, copied), receipt in copies:
                consumer = torch.cuda.current_stream(device)
                consumer.wait_event(copied)
                for tensor in tensors:
                    # Keeps the side stream from reusing this memory while the consumer reads it.
                    tensor.record_stream(consumer)
                yield item, receipt


def _start_copies(items: Items, device: torch.device) -> Items:
    """Gives each item on `device`, with its new tensors and the event that ends their copies."""
    torch.cuda.set_device(device)
    side = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
    with closing(items):
        for item, receipt in items:
            tensors: list[torch.Tensor] = []
            with torch.cuda.stream(side):
                moved = _map_tensors(functools.partial(_start_copy, device, tensors), item)
            yield (moved, tensors, side.record_event()), receipt


def _start_copy(
    device: torch.device, copies: list[torch.Tensor], tensor: torch.Tensor
) -> torch.Tensor:
    if tensor.device == device:
        return tensor
    if tensor.device.type == "cpu":
        # The copy reads a pinned buffer of its own, even if the tensor is pinned: its maker may
        # write to it again. torch's allocator holds that buffer back until the copy has ended.
        tensor = torch.empty_like(tensor, pin_memory=True).copy_(tensor)
    copies.append(tensor.to(device, non_blocking=True))
    return copies[-1]


def _map_tensors(function: Callable[[torch.Tensor], torch.Tensor], item: Any) -> Any:
    """Applies `function` to each tensor and numeric array. `Bytes` stay on the host."""

    def apply(leaf: Any) -> Any:
        if isinstance(leaf, Ragged):
            if leaf._innermost_is_bytes():
                return leaf
            return Ragged(apply(leaf.values), apply(leaf.offsets))
        if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufcmM":
            leaf = as_tensor(np.require(leaf, leaf.dtype.newbyteorder("="), ["C", "W"]))
        return function(leaf) if isinstance(leaf, torch.Tensor) else leaf

    return map_leaves(apply, item)
