"""Rows that can be read by number."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.base.caching import Caching
from batchmill.base.digest import digest
from batchmill.base.messages import listing
from batchmill.base.progress import REMOTE_WORK, map_files
from batchmill.columns import Batch
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.schema import Spec, is_open
from batchmill.sources.handover import array_handover
from batchmill.sources.indices import Int64s, row_numbers
from batchmill.sources.meanings import Meaning
from batchmill.sources.splitting import Numbers
from batchmill.storage.index_cache import load_derived, store_derived

# Columns, each with the names of the dtypes that it is wanted in; None is for as it is.
Casts: TypeAlias = dict[str, set[str | None]]


class FileRows(NamedTuple):
    """A file, and how many of a source's rows come from it."""

    path: str
    rows: int


class Skipped(NamedTuple):
    """Something that `on_error="skip"` left out."""

    path: str
    reason: str


class Way(NamedTuple):
    """How a column is stored in some file."""

    column: str
    codecs: tuple[str, ...]
    chunk_shape: tuple[int, ...] | None = None
    chunk_bytes: int | None = None


class Located(NamedTuple):
    """Where a column's rows lie in arrays, so that a box can be read without the rest of its row.

    They come in runs, each of some consecutive rows of one array.
    """

    columns: list[Any]  # Of `sources.arrays.entries`.
    bounds: np.ndarray  # Each run's first row, and then the total.
    numbers: np.ndarray  # Which of the columns holds each run.
    firsts: np.ndarray  # Its first row there.
    is_cast: bool = False

    def runs_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bounds, rows, "right") - 1


class BareSource(Caching, abc.ABC):
    """A `Source` without the methods that make views: what formats and views implement."""

    _checksums: list[int] | None = None
    # How often any source was closed or found damaged, so that a reader need not ask each of its
    # own at every batch.
    _alarms: ClassVar[int] = 0

    def __init__(
        self, schema: dict[str, Spec], rows: int, parents: Iterable[BareSource] = ()
    ) -> None:
        self._schema = schema
        self._rows = rows
        self._parents = tuple(parents)
        self._lineage = object()  # Copies with more columns share it, as they have the same rows.
        self._closed = False
        self._damage = ""  # What was found in the background.
        # Every source that this one reads, once each.
        self._ancestors: tuple[BareSource, ...] = tuple(
            dict.fromkeys(s for parent in self._parents for s in (parent, *parent._ancestors))
        )

    @property
    def schema(self) -> dict[str, Spec]:
        """Each column's `Fixed`, `VarLen` or `Sequence`. Its repr can be pasted as `features`."""
        return dict(self._schema)

    @property
    def files(self) -> list[FileRows]:
        """Each file's path and number of rows."""
        files: list[FileRows] = []
        for path, rows in zip(self._paths(), self._outline.rows_by_part(), strict=True):
            if path:
                files.append(FileRows(path, rows))
            elif path is not None:
                files[-1] = FileRows(files[-1].path, files[-1].rows + rows)
        return files

    @property
    def skipped(self) -> list[Skipped]:
        """What `on_error="skip"` left out: path and reason."""
        return list(dict.fromkeys(entry for parent in self._parents for entry in parent.skipped))

    @property
    def categories(self) -> dict[str, Any]:
        """For each column of codes, what they stand for: a list, or `{code: name}` if they skip."""
        meanings = self._meanings(list(self._schema))
        return {name: each.listed() for name, each in meanings.items() if each.names is not None}

    @property
    def classes(self) -> list[Any]:
        """The name of each number in `label`, or in the only column of codes. Else it is empty."""
        known = self.categories
        only = next(iter(known.values())) if len(known) == 1 else []
        return names if isinstance(names := known.get("label", only), list) else []

    @property
    def genes(self) -> list[str]:
        """The name of each column of AnnData's `X`, under whatever name that has here."""
        meanings = self._meanings(list(self._schema)).values()
        return list(next((each.genes for each in meanings if each.genes), ()))

    @property
    def rate(self) -> int | None:
        """The samples a second of its audio, if all of that has the same."""
        rates = {each.rate for each in self._meanings(list(self._schema)).values() if each.rate}
        return rates.pop() if len(rates) == 1 else None

    def __len__(self) -> int:
        return self._rows

    def read(self, indices: Any) -> Batch:
        """One batch: a slice, a mask, or row numbers in any order, repeats allowed."""
        self._check_open()
        native, rows = self._native, row_numbers(indices, self._rows)
        if 2 * len(rows) >= self._rows:
            if not self._rows and (cause := self._why_empty()):
                raise ValueError(cause)
            self._await_checksums()
        return _core.read(native, rows, self._handover)

    def __getitem__(self, index: Any) -> Batch:
        """One row for an integer, and otherwise one batch as from `read`."""
        if isinstance(index, slice) or np.ndim(index) > 0:
            return self.read(index)
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Any) -> list[Batch]:
        """Several rows from one read. torch's DataLoader looks for this."""
        if len(indices) > 1 and any(map(is_open, self._schema.values())):
            return [self[row] for row in row_numbers(indices, self._rows)]
        batch = self.read(indices)
        return [{name: batch[name][i] for name in batch} for i in range(len(indices))]

    def __iter__(self) -> Iterator[Batch]:
        for start in range(0, self._rows, 64):
            yield from self.__getitems__(range(start, min(start + 64, self._rows)))

    def close(self) -> None:
        """Releases the files. This source and views of it can no longer be read; batches stay."""
        self._closed = True
        BareSource._alarms += 1
        for source in (self, *self._ancestors):
            source._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<batchmill.{self._kind()} of {self._rows:,} rows: {self._schema}>"

    @abc.abstractmethod
    def _build(self, names: list[str]) -> _core.Source:
        """A native source of just these columns, in this order."""

    @abc.abstractmethod
    def _build_outline(self) -> _core.Source:
        """A native source of the same rows that reads nothing, but knows the part of each."""

    @abc.abstractmethod
    def _paths(self) -> list[str | None]:
        """The path of each of the outline's parts: None in memory, "" in the same file again."""

    @abc.abstractmethod
    def _layout_key(self) -> str:
        """Differs when the rows are other ones. Saved states hold it: no paths, times or names."""

    @cached_property
    def _fingerprint(self) -> str:
        """The layout and a sample of the content: the same on every machine, storage and path."""
        return digest(self._layout_key(), self._samples())

    def _samples(self) -> list[Any]:
        """Checksums of some pieces of each file."""
        return [sample for parent in self._parents for sample in parent._samples()]

    def _sampled(
        self, sample: Callable[[Any], int], pieces: list[Any], files: list[_core.File]
    ) -> list[int]:
        """Each piece's checksum, taken once. What takes requests is kept in the index cache."""
        if self._checksums is None:
            is_remote = any(file.remote for file in files)
            known_as = is_remote and digest(self._kind(), [file.version for file in files])
            if known_as and (cached := load_derived("samples", known_as)):
                return list(np.frombuffer(cached, np.uint32).tolist())
            costs = [REMOTE_WORK * is_remote]
            self._checksums = map_files(lambda piece, _: sample(piece), pieces, costs, "Sampling")
            if known_as:
                store_derived("samples", known_as, np.array(self._checksums, np.uint32).tobytes())
        return self._checksums

    def _identity(self) -> str:
        """Differs when a batch might: other files, versions of them, columns or types."""
        parents = [parent._identity() for parent in self._parents]
        return digest(self._layout_key(), self._schema, self._choices(), parents)

    def _functions(self) -> list[object]:
        """Those of the user's that make its values."""
        return [function for parent in self._parents for function in parent._functions()]

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        """Of those of these columns that have one. Raises if their parts cannot agree."""
        return {}

    def _kin(self, numbers: Numbers) -> Int64s:
        """Of its rows, as `sources.splitting` describes it."""
        return numbers.of(self._lineage, self._rows)

    def _why_empty(self) -> str:
        """What is wrong, if it has no rows because a view found none in rows that are there."""
        return ""

    def _await_checksums(self) -> None:
        """Finishes what is being checked in the background."""
        for parent in self._parents:
            parent._await_checksums()

    def _kind(self) -> str:
        return type(self).__name__

    def _sizes(self) -> list[int]:
        """The bytes of each of `files`."""
        return [size for parent in self._parents for size in parent._sizes()]

    def _storage(self) -> list[Way]:
        return [way for parent in self._parents for way in parent._storage()]

    def _including(self, casts: Casts) -> Self:
        """The same rows, with those of these columns that are no part of its default schema.

        Where files differ in a column's dtype, it is cast. Unknown names are passed over.
        """
        return self

    def _located(self, name: str) -> Located | None:
        """Where a column of numbers lies, if that is in arrays."""
        return None

    def _draws(self) -> bool:
        """Whether its values are random, and so depend on a loader's seed and epoch."""
        return False

    def _left_out(self) -> dict[str, str]:
        """The columns that its files have and its schema lacks, each with the reason."""
        return {}

    def _choices(self) -> Any:
        """What decides the values, beyond the layout, the schema and the parents. Cache files hold
        a hash of its repr, so the names of its classes and fields must stay."""
        return None

    def _slow_paths(self, names: list[str]) -> list[str]:
        """Why Python runs for each batch of these columns, if it does."""
        return []

    def _check_open(self) -> None:
        for source in (self, *self._ancestors):
            if source._closed:
                raise ValueError("the source is closed")
            if source._damage:
                raise CorruptDataError(source._damage)

    @cached_property
    def _native(self) -> _core.Source:
        if left_out := self._left_out():
            reason = next(iter(left_out.values()))
            cure = (
                f". Batches would lack {listing(map(repr, left_out))}: if that is meant, name the "
                "columns that you want, with select() or when you open the source"
            )
            raise UnsupportedError(reason + cure * bool(self._schema))
        return self._build(list(self._schema))

    @cached_property
    def _handover(self) -> _core.Handover:
        return array_handover(self._schema)

    @cached_property
    def _outline(self) -> _core.Source:
        return self._build_outline()
