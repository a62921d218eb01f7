"""The loader: which rows make each batch, read ahead on the engine's threads."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from batchmill.base.arguments import as_count
from batchmill.loader.batches import Batches
from batchmill.loader.settings import Settings
from batchmill.loader.stats import Stats
from batchmill.streams.epochs import Epochs
from batchmill.streams.stream import Stream

if TYPE_CHECKING:
    from batchmill.loader.mix import Mix
    from batchmill.loader.pools import Pools
    from batchmill.sources.source import Source


class Loader(Stream):
    """Batches of a source, or `(key, batch)` pairs of pools. Each pass is one epoch.

    The order depends only on the data's layout, these arguments and the epoch: never on
    `num_threads`, `read_ahead` or timing.

    Args:
        data: A source, `Pools` or a `Mix`.
        batch_size: Rows in a batch of one rank; over pools it may be `{key: size}`.
        shuffle: Whether each epoch has a random order of its own.
        seed: Fixes those orders. Give every rank the same.
        drop_last: Whether to leave out the last step if its batches are not full.
        shuffle_window: The decoded bytes to shuffle within, such as `"512MB"`.
        num_threads: Threads that read; by default this process's share of the CPUs.
        read_ahead: The most batches to keep ready.
        rank: Which of the `world_size` shares to read.
        world_size: The number of processes that divide each epoch.
        even: Whether all ranks take the same number of steps, as they do by default. Where that
            takes repeating a few rows, as in batches of 1, an unshuffled loader must be told.
        shard: Without `shuffle`, ranks take `"batches"` in turn, or `"spans"` of rows, one each.
        sampler: In place of `shuffle`: a `Weighted`, a `Balanced`, a torch `Sampler`, or a function
            from the epoch to row numbers. If its items are batches, `batch_size` is None.

    Example:
        >>> loader = bm.Loader(bm.Arrays({"x": np.arange(5)}), batch_size=2)
        >>> [batch["x"].tolist() for batch in loader]
        [[0, 1], [2, 3], [4]]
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
    ) -> None:
        self._stage = self._batches = self._make_batches(
            Settings(
                data, batch_size, shuffle, seed, drop_last, shuffle_window, even, shard, sampler
            ),
            None if rank is None else as_count(rank, "rank", 0),
            None if world_size is None else as_count(world_size, "world_size"),
            None if num_threads is None else as_count(num_threads, "num_threads"),
            None if read_ahead is None else as_count(read_ahead, "read_ahead"),
        )

    def _make_batches(self, settings: Settings, *options: int | None) -> Batches:
        batches = Batches(settings, Epochs(lockstep=True), *options)
        batches.engine()  # Checks the rank and gives the layout's warnings now.
        return batches

    def batch_at(self, step: int, epoch: int | None = None) -> Any:
        """Reads this rank's batch at `step` of a whole epoch, without using anything up.

        `epoch` defaults to the one in `state_dict()`: the epoch in progress, or else the next.

        Example:
            >>> bm.Loader(bm.Arrays({"x": np.arange(5)}), 2).batch_at(1)
            {'x': array([2, 3])}
        """
        epoch = None if epoch is None else as_count(epoch, "epoch", 0)
        return self._batches.batch_at(operator.index(step), epoch)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that the caller has received, as JSON-able data.

        Example:
            >>> loader = bm.Loader(bm.Arrays({"x": np.arange(5)}), 2)
            >>> first = next(iter(loader))
            >>> loader.state_dict()["progress"]  # world size, batch size, steps
            [[1, 2, 1]]
        """
        return self._batches.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass continue at `state`, with any world size and batch size.

        Raises `ValueError` for a state of other data or of another order.

        Example:
            >>> source = bm.Arrays({"x": np.arange(5)})
            >>> loader, resumed = bm.Loader(source, 2), bm.Loader(source, 3)
            >>> first = next(iter(loader))
            >>> resumed.load_state_dict(loader.state_dict())
            >>> list(resumed)
            [{'x': array([2, 3, 4])}]
        """
        self._batches.load_state_dict(state, resumed=False)

    def stats(self) -> Stats:
        """A dict of this process's work so far. Printed, it says whether the loader keeps up.

        Example:
            >>> loader = bm.Loader(bm.Arrays({"x": np.arange(5)}), 2)
            >>> batches = list(loader)
            >>> loader.stats()["rows"]
            5
        """
        return self._batches.engine().stats(self._batches.map_seconds)

    def filter(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises `TypeError`, as a loader's items are batches: use `rows().filter(...)`."""
        _refuse("filter", "read source.subset(mask)")

    def batch(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises `TypeError`, as a loader's items are batches: use `rows().batch(...)`."""
        _refuse("batch", "give the loader that batch_size")

    def shuffle(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises `TypeError`, as a loader's items are batches: use `rows().shuffle(...)`."""
        _refuse("shuffle", "give the loader shuffle=True")


def _refuse(method: str, faster: str) -> NoReturn:
    raise TypeError(
        f"a loader's items are whole batches, so {method}() would not act on rows. Use "
        f"loader.rows().{method}(...) or, much faster, {faster}."
    )
