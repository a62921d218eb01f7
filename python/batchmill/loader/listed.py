"""Samplers that list an epoch's rows themselves: torch's, and functions of the epoch."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.loader.sampling import Drawn, Sampling


class Listed(Sampling):
    by_epoch = scattered = True

    def __init__(self, sampler: Any, total: int, seed: int, in_batches: bool) -> None:
        if isinstance(sampler, Iterator) or not (
            isinstance(sampler, Iterable) or callable(sampler)
        ):
            raise TypeError(
                "sampler must be a bm.Weighted, a bm.Balanced, a torch Sampler or a function from "
                f"the epoch to row numbers, not {type(sampler).__name__}"
            )
        for part in _wrapped(sampler):
            if any(kind.__name__ == "DistributedSampler" for kind in type(part).__mro__):
                raise ValueError(
                    "a sampler describes the whole epoch and the loader deals it to the ranks, so "
                    "a DistributedSampler would lose rows. Pass shuffle=True instead"
                )
        self._sampler, self._total, self._seed = sampler, total, seed
        self.in_batches, self.key = in_batches, ("listed", in_batches)

    def draw(self, order: _core.Order, epoch: int) -> Drawn:
        with _torch_seeded(int(digest(self._seed, epoch)[:15], 16)):
            for part in _wrapped(self._sampler):
                getattr(part, "set_epoch", lambda _: None)(epoch)
            given = self._sampler if isinstance(self._sampler, Iterable) else self._sampler(epoch)
            items: Any = given if hasattr(given, "shape") else list(iter(given))
        if len(items) and (np.ndim(items[0]) > 0) != self.in_batches:
            raise ValueError(
                "the sampler gives single rows, so the loader needs a batch_size"
                if self.in_batches
                else "the sampler gives batches, so pass None as batch_size"
            )
        bounds = np.cumsum([0, *map(len, items)] if self.in_batches else [], dtype=np.int64)
        for number in np.flatnonzero(np.diff(bounds) == 0)[:1]:
            raise ValueError(f"batch {number} of the sampler's epoch {epoch} is empty")
        rows = np.concatenate([*items]) if len(bounds) > 1 else np.asarray(items)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise TypeError(f"the sampler must give row numbers, not {rows.dtype} {rows.shape}")
        for row in rows[(rows < 0) | (rows >= self._total)][:1]:
            raise IndexError(
                f"epoch {epoch}: a sampler gives row {row}, outside a source of {self._total}"
            )
        rows = rows.astype(np.int64)
        return Drawn(_core.listed(rows, bounds), digest(rows, bounds))


def _wrapped(sampler: Any) -> Iterator[Any]:
    """Itself, and what a batch sampler draws from."""
    yield sampler
    if (inner := getattr(sampler, "sampler", None)) is not None and inner is not sampler:
        yield from _wrapped(inner)


@contextlib.contextmanager
def _torch_seeded(seed: int) -> Iterator[None]:
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
