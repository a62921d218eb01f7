"""The stream that users see: it checks arguments and chains stages."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from batchmill.base.arguments import as_count, as_seed
from batchmill.base.threads import default_threads
from batchmill.sources.source import Source
from batchmill.streams.background import AUTOTUNE, Prefetch
from batchmill.streams.counting import Repeat, Take
from batchmill.streams.epochs import Epochs
from batchmill.streams.iterables import Generated, Iterated
from batchmill.streams.mapping import Map
from batchmill.streams.nests import map_leaves, to_numpy
from batchmill.streams.regrouping import Batching, Filtering, Rows, Shuffle
from batchmill.streams.stage import ENDLESS, Stage


class Stream:
    """Items that can be iterated again and again. Each method returns a new stream.

    A stream made from a loader by `map`, `prefetch`, `take` and `repeat` also has the loader's
    `state_dict` and `load_state_dict`.

    Example:
        >>> squares = bm.Stream(range(4)).map(lambda x: x**2).prefetch()
        >>> list(squares), list(squares)
        ([0, 1, 4, 9], [0, 1, 4, 9])
    """

    _stage: Stage

    def __init__(self, iterable: Iterable[Any]) -> None:
        self._adopt(iterable._stage if isinstance(iterable, Stream) else self._root_over(iterable))

    def _root_over(self, iterable: Iterable[Any]) -> Stage:
        return Iterated(iterable, Epochs(lockstep=False))

    def _blank(self) -> Stream:
        return Stream.__new__(Stream)

    def _adopt(self, stage: Stage) -> None:
        self._stage = stage
        if stage.resumable:
            # Trainers save whatever has these two, so the other streams must not have them.
            root: Any = stage.root
            self.__dict__["state_dict"] = root.state_dict
            self.__dict__["load_state_dict"] = functools.partial(root.load_state_dict, resumed=True)

    def _then(self, stage: Stage) -> Stream:
        stream = self._blank()
        stream._adopt(stage)
        return stream

    def __getattr__(self, name: str) -> Any:
        message = f"{type(self).__name__!r} object has no attribute {name!r}"
        if name in ("state_dict", "load_state_dict"):
            message += ": only a loader has a state, and passes it through map, prefetch, take, "
            message += "to and one repeat"
        raise AttributeError(message, name=name, obj=self)

    def __iter__(self) -> Iterator[Any]:
        stage = self._stage
        if stage.stuck:
            raise ValueError(
                "cache() after a shuffle would replay one order in every epoch. Shuffle after it, "
                "with cache().shuffle(buffer_size), or pass frozen=True"
            )
        stage.root.epochs.announce(matters=stage.shuffled or bool(stage.draws))
        return stage.of(_deliver(stage.upstream)) if isinstance(stage, Rows) else _deliver(stage)

    def __len__(self) -> int:
        length = self._stage.length()
        if length is None or length == ENDLESS:
            raise TypeError(f"this stream's length is {'infinite' if length else 'not known'}")
        return length

    def __bool__(self) -> bool:
        return self._stage.length() != 0

    def set_epoch(self, epoch: int) -> None:
        """Names the next pass's epoch. Naming the epoch of a loaded state keeps its place.

        Example:
            >>> stream = bm.Stream(range(100)).shuffle(100)
            >>> first = list(stream)
            >>> stream.set_epoch(0)
            >>> list(stream) == first
            True
        """
        self._stage.root.check_caller()
        self._stage.root.epochs.set_epoch(as_count(epoch, "epoch", 0))

    def map(self, fn: Callable[..., Any], num_threads: int = 1, seed: int | None = None) -> Stream:
        """Applies `fn` to each item and keeps the order.

        Several threads (`AUTOTUNE`: one for each CPU) help where `fn` releases the GIL. With a
        `seed`, `fn` also gets a NumPy `Generator` fixed by the seed, epoch, rank and step.

        Example:
            >>> list(bm.Stream(["a", "b"]).map(str.upper, num_threads=2))
            ['A', 'B']
        """
        _check_callable(fn, "map")
        if num_threads == AUTOTUNE:
            num_threads = default_threads()
        seed = None if seed is None else as_seed(seed)
        return self._then(Map(self._stage, fn, as_count(num_threads, "num_threads"), seed))

    def prefetch(self, n: int = AUTOTUNE) -> Stream:
        """Runs everything upstream on a thread, up to `n` items ahead.

        `AUTOTUNE` goes further ahead each time the consumer has to wait, within 256 MB.

        Example:
            >>> list(bm.Stream(range(3)).prefetch(2))
            [0, 1, 2]
        """
        return self._then(Prefetch(self._stage, n if n == AUTOTUNE else as_count(n, "n")))

    def cache(
        self,
        path: str | os.PathLike[str] | None = None,
        key: object = None,
        *,
        frozen: bool = False,
    ) -> Stream:
        """Keeps the first whole pass, in memory or in a file, and replays it from then on.

        Later processes reuse the file, unless the data, a setting or a function upstream has
        changed. A `key` stands in for the functions and for a plain iterable, which are then not
        compared. What is drawn anew for each epoch is cached only with `frozen=True`.

        Example:
            >>> calls = []
            >>> stream = bm.Stream(range(3)).map(calls.append).cache()
            >>> passes = [list(stream), list(stream)]
            >>> calls
            [0, 1, 2]
        """
        from batchmill.streams.cache import FileCache, MemoryCache

        upstream = self._stage
        if upstream.endless:
            raise ValueError("a stream without an end cannot be cached: use cache().repeat()")
        if upstream.draws and not frozen:
            raise ValueError(
                f"each epoch differs because of {upstream.draws}, and cache() would replay the "
                "first for ever. Cache what comes before that, or pass frozen=True"
            )
        stage = MemoryCache(upstream) if path is None else FileCache(upstream, path, key)
        stage.stuck = (upstream.shuffled or upstream.stuck) and not frozen
        return self._then(stage)

    def save(self, folder: str | os.PathLike[str], key: object = None) -> Source:
        """Runs a stream of batches once, into Arrow files, and gives `bm.Arrow(folder)`.

        A folder that has the same stream already is reused, as `cache` reuses a file. Ranks share
        the work, and each gets the whole. A loader's run that was killed goes on where it was.

        Example:
            >>> saved = bm.Loader(bm.Arrays({"x": np.arange(5)}), 2).save(tempfile.mkdtemp())
            >>> saved[:]
            {'x': array([0, 1, 2, 3, 4])}
        """
        from batchmill.streams.saving import save

        return save(self._stage, os.fsdecode(folder), key)

    def rows(self, *names: str) -> Stream:
        """Splits batches into rows: dicts, or tuples of the named columns.

        Over pools, each item is `(key, row)`.

        Example:
            >>> loader = bm.Loader(bm.Arrays({"x": np.arange(3), "y": np.ones(3)}), 2)
            >>> [int(x + y) for x, y in loader.rows("x", "y")]
            [1, 2, 3]
        """
        for name in names:
            if not isinstance(name, str):
                raise TypeError(f'rows takes column names, as in rows("x", "y"), not {name!r}')
        return self._then(Rows(self._stage, names))

    def take(self, n: int) -> Stream:
        """Ends each pass after `n` items; -1 takes all.

        Example:
            >>> list(bm.Stream(range(9)).take(2))
            [0, 1]
        """
        return self._then(self._stage if n == -1 else Take(self._stage, as_count(n, "n", 0)))

    def repeat(self, n: int | None = None) -> Stream:
        """Makes one pass of `n` epochs, or with `None` or -1 of epochs without end.

        Example:
            >>> list(bm.Stream("ab").repeat(2))
            ['a', 'b', 'a', 'b']
        """
        count = None if n is None or n == -1 else as_count(n, "n", 0)
        return self._then(Repeat(self._stage, count))

    def filter(self, predicate: Callable[[Any], object]) -> Stream:
        """Keeps the items for which `predicate` is true.

        Example:
            >>> list(bm.Stream(range(5)).filter(lambda x: x % 2))
            [1, 3]
        """
        _check_callable(predicate, "filter")
        return self._then(Filtering(self._stage, predicate))

    def batch(self, batch_size: int, drop_remainder: bool = False) -> Stream:
        """Stacks consecutive items on a new first axis, field by field. Strings become `Bytes`.

        Example:
            >>> list(bm.Stream(range(3)).batch(2))
            [array([0, 1]), array([2])]
        """
        size = as_count(batch_size, "batch_size")
        return self._then(Batching(self._stage, size, bool(drop_remainder)))

    def shuffle(self, buffer_size: int, seed: int = 0) -> Stream:
        """Draws each item at random from the next `buffer_size`, in a new order each epoch.

        Example:
            >>> sorted(bm.Stream(range(4)).shuffle(4))
            [0, 1, 2, 3]
        """
        size = as_count(buffer_size, "buffer_size")
        return self._then(Shuffle(self._stage, size, as_seed(seed)))

    def as_numpy_iterator(self) -> Iterator[Any]:
        """Makes one pass, with NumPy arrays in place of tensors.

        Example:
            >>> list(bm.Stream([torch.arange(2)]).as_numpy_iterator())
            [array([0, 1])]
        """
        return iter(self.map(functools.partial(map_leaves, to_numpy)))


def from_generator(function: Callable[..., Iterable[Any]], args: Iterable[Any] = ()) -> Stream:
    """A stream that calls `function(*args)` for each pass.

    Example:
        >>> def countdown(start):
        ...     yield from range(start, 0, -1)
        >>> list(bm.from_generator(countdown, args=(3,)))
        [3, 2, 1]
    """
    return Stream(Generated(function, args))


def _deliver(stage: Stage) -> Iterator[Any]:
    """The outermost iterator: an item counts as received when it passes here."""
    stage.settle()
    run = stage.root.begin()
    for item, receipt in stage.items(run.cursor):
        if receipt is not run.receipt:  # The rows of one batch share a receipt.
            run.receipt = receipt
            run.receipts += 1
            if receipt[2]:
                stage.root.epochs.report(run)
        yield item
    stage.root.epochs.end(run, cut_short=stage.cuts_short)


def _check_callable(function: object, method: str) -> None:
    if not callable(function):
        raise TypeError(f"{method} takes a function, not {type(function).__name__}")
