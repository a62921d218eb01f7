"""What every source can do."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from batchmill import _core
from batchmill.columns import Batch
from batchmill.packing import packer_for
from batchmill.schema import Spec
from batchmill.sources.indices import row_numbers, split_rows

Int64s = NDArray[np.int64]


class FileRows(NamedTuple):
    """A file, and how many of a source's rows come from it."""

    path: str
    rows: int


class Skipped(NamedTuple):
    """Something that `on_error="skip"` left out."""

    path: str
    reason: str


class Source(abc.ABC):
    """Rows that can be read by number. Immutable, picklable, and safe to share between threads.

    >>> source = bm.Arrays({"x": np.arange(5)})
    >>> source[[3, 0]]
    {'x': array([3, 0])}
    """

    __module__ = "batchmill"

    # Cached native objects, which are not pickled and which `close` lets go of.
    _DERIVED: ClassVar[tuple[str, ...]] = ("_native", "_packer")
    # How often any source was closed, so that a reader need not ask each of its own at every batch.
    _closings: ClassVar[int] = 0

    def __init__(self, schema: dict[str, Spec], rows: int, parents: Iterable[Source] = ()) -> None:
        self._schema = schema
        self._rows = rows
        self._parents = tuple(parents)
        self._closed = False
        # Every source that this one reads, once each.
        self._ancestors: tuple[Source, ...] = tuple(
            dict.fromkeys(s for parent in self._parents for s in (parent, *parent._ancestors))
        )

    @property
    def schema(self) -> dict[str, Spec]:
        """Each column's `Fixed`, `VarLen` or `Sequence`. Its repr can be pasted as `features`."""
        return dict(self._schema)

    @property
    def files(self) -> list[FileRows]:
        """Each file's path and number of rows."""
        bounds = np.unique(self._bounds())
        return self._count_by_file(bounds[:-1], np.diff(bounds))

    @property
    def skipped(self) -> list[Skipped]:
        """What `on_error="skip"` left out: path and reason."""
        return list(dict.fromkeys(entry for parent in self._parents for entry in parent.skipped))

    def __len__(self) -> int:
        return self._rows

    def read(self, indices: Any) -> Batch:
        """One batch: a slice, a mask, or row numbers in any order, repeats allowed."""
        self._check_open()
        return _core.read(self._native, row_numbers(indices, self._rows), self._packer)

    def __getitem__(self, index: Any) -> Batch:
        """One row for an integer, and otherwise one batch as from `read`."""
        if isinstance(index, slice) or np.ndim(index) > 0:
            return self.read(index)
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Any) -> list[Batch]:
        """Several rows from one read. torch's DataLoader looks for this."""
        batch = self.read(indices)
        return [{name: batch[name][i] for name in batch} for i in range(len(indices))]

    def __iter__(self) -> Iterator[Batch]:
        for start in range(0, self._rows, 64):
            yield from self.__getitems__(range(start, min(start + 64, self._rows)))

    def select(
        self, columns: str | Iterable[str] | Mapping[str, str | Iterable[str]], dtype: Any = None
    ) -> Source:
        """Keeps, renames, stacks and casts columns. The others are not read.

        A list keeps those names. In a mapping, `{output: name}` renames and `{output: [names]}`
        stacks on a new last axis. `dtype` is one dtype for all numeric outputs, or
        `{output: dtype}`; a value that an integer type cannot hold is a `SchemaError`.

        >>> frames.select({"labels": ["signal"], "variables": ["pt", "eta"]}, dtype="float32")
        """
        from batchmill.sources.select import select

        return select(self, columns, dtype)

    def subset(self, indices: Any) -> Source:
        """A view of these rows, given as for `read`. Keep them sorted if the data is compressed.

        >>> signal = events.subset(events.select(["label"])[:]["label"] == 1)
        """
        from batchmill.sources.views import Subset

        return Subset(self, row_numbers(indices, self._rows))

    def split(self, fractions: Iterable[float], seed: int = 0) -> tuple[Source, ...]:
        """Deals the rows at random into views, each in file order. The fractions add up to 1.

        >>> train, validation = source.split([0.9, 0.1])
        """
        return tuple(self.subset(rows) for rows in split_rows(self._rows, fractions, seed))

    def windows(self, length: int, stride: int = 1) -> Source:
        """A view in which each row is `length` consecutive rows, never across files.

        >>> clips = frames.windows(16, stride=8)
        """
        from batchmill.sources.views import Windows

        return Windows(self, length, stride)

    def with_index(self, name: str = "index") -> Source:
        """Adds each row's number in this source as an int64 column."""
        from batchmill.sources.joins import RowNumbers, Zip

        if name in self._schema:
            raise ValueError(f"there is already a column {name!r}; pass another name")
        return Zip([self, RowNumbers(name, self._rows)])

    def close(self) -> None:
        """Releases the files. This source and views of it can no longer be read; batches stay."""
        self._closed = True
        Source._closings += 1
        for source in (self, *self._ancestors):
            source._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<batchmill.{type(self).__name__} of {self._rows:,} rows: {self._schema}>"

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in self.__dict__.items() if k not in self._DERIVED}

    @abc.abstractmethod
    def _build(self, names: list[str]) -> _core.Source:
        """A native source of just these columns, in this order."""

    @abc.abstractmethod
    def _bounds(self) -> Int64s:
        """Cuts the rows into runs that each lie in one file: first rows, and then the total."""

    @abc.abstractmethod
    def _count_by_file(self, rows: Int64s, weights: Int64s) -> list[FileRows]:
        """For every file, the sum of the weights of those `rows` that lie in it."""

    @abc.abstractmethod
    def _layout_key(self) -> str:
        """Differs when the rows are other ones. Saved states hold it: no paths, times or names."""

    def _identity(self) -> str:
        """Differs when a batch might: other files, contents, columns or types."""
        parents = [parent._identity() for parent in self._parents]
        return digest(self._layout_key(), self._schema, self._choices(), parents)

    def _choices(self) -> Any:
        """What decides the values, beyond the layout, the schema and the parents."""
        return None

    def _slow_paths(self, names: list[str]) -> list[str]:
        """Why Python runs for each batch of these columns, if it does."""
        return [
            reason
            for parent in self._parents
            for reason in parent._slow_paths([name for name in names if name in parent._schema])
        ]

    def _release(self) -> None:
        """Lets go of mappings and native objects. A source that is not closed makes them again."""
        for name in self._DERIVED:
            self.__dict__.pop(name, None)

    def _check_open(self) -> None:
        if self._closed or any(source._closed for source in self._ancestors):
            raise ValueError("the source is closed")

    @cached_property
    def _native(self) -> _core.Source:
        return self._build(list(self._schema))

    @cached_property
    def _packer(self) -> _core.Packer:
        return packer_for(self._schema)


def digest(*parts: Any) -> str:
    """A short hash of arrays' contents and of anything else's repr."""
    import hashlib

    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(repr(part).encode(errors="backslashreplace"))
        state.update(b"\0")
    return state.hexdigest()[:24]
