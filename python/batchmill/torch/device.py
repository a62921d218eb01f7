"""The `to` stage, which moves items to a device."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from batchmill import _core
from batchmill.columns import Ragged
from batchmill.loader.batches import Batches
from batchmill.streams.background import run_ahead
from batchmill.streams.epochs import Cursor
from batchmill.streams.nests import map_leaves
from batchmill.streams.stage import Follower, Items, Stage
from batchmill.torch.tensors import as_tensor

# The core's pinned memory. Batches may point into it for as long as the process runs.
_lent: list[torch.Tensor] = []


class ToDevice(Follower):
    def __init__(self, upstream: Stage, device: torch.device) -> None:
        super().__init__(upstream)
        self._device = self._settled = device

    def settle(self) -> None:
        super().settle()
        if self._device.type == "cuda" and self._device.index is None:
            self._settled = torch.device("cuda", torch.cuda.current_device())
        else:
            self._settled = self._device

    def signature(self) -> list[object]:
        return [*super().signature(), "to", self._device.type]

    def items(self, cursor: Cursor) -> Items:
        if self._device.type == "cuda":
            return self._through_side_stream(cursor)
        return ((self.move(item), receipt) for item, receipt in self.upstream.items(cursor))

    def move(self, item: Any) -> Any:
        return _map_tensors(lambda tensor: tensor.to(self._device), item)

    def _through_side_stream(self, cursor: Cursor) -> Items:
        # Only a loader's own batches are sure not to be written to again.
        device, is_direct = self._settled, isinstance(self.upstream, Batches)
        items = self.upstream.items(replace(cursor, pinned=is_direct))
        with closing(run_ahead(_start_copies(items, device, is_direct), 1)) as copies:
            for (item, tensors, copied), receipt in copies:
                consumer = torch.cuda.current_stream(device)
                consumer.wait_event(copied)
                for tensor in tensors:
                    # Keeps the side stream from reusing this memory while the consumer reads it.
                    tensor.record_stream(consumer)
                yield item, receipt


def _start_copies(items: Items, device: torch.device, is_direct: bool) -> Items:
    """Gives each item on `device`, with its new tensors and the event that ends their copies."""
    torch.cuda.set_device(device)
    side = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
    copies: list[torch.Tensor] = []
    in_use: list[torch.Tensor] = []  # The core fills these again as soon as they are dropped.

    def start_copy(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.device == device:
            return tensor
        if is_direct and tensor.is_pinned():
            in_use.append(tensor)
        elif tensor.device.type == "cpu":
            # Its maker may write to it again, so the copy reads a pinned buffer of its own. torch
            # holds that back until the copy has ended.
            tensor = torch.empty_like(tensor, pin_memory=True).copy_(tensor)
        copies.append(tensor.to(device, non_blocking=True))
        return copies[-1]

    with closing(items):
        for item, receipt in items:
            copies = []
            try:
                with torch.cuda.stream(side):
                    moved = _map_tensors(start_copy, item)
                yield (moved, copies, side.record_event()), receipt
            finally:
                if in_use:
                    side.synchronize()
                    in_use.clear()
            for size in _core.lacked_pinned():
                _lent.append(slab := torch.empty(size, dtype=torch.uint8, pin_memory=True))
                _core.give_pinned(slab.data_ptr(), size)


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
