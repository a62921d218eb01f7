"""What every source can do."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.base.messages import listing, warn
from batchmill.columns import Batch
from batchmill.errors import UnsupportedError
from batchmill.schema import Spec, is_bfloat16, is_open
from batchmill.sources.handover import array_handover
from batchmill.sources.indices import row_numbers, split_rows
from batchmill.sources.views.images import MAX_PIXELS, Images, Steps, names_of
from batchmill.sources.views.joins import Zip
from batchmill.sources.views.packs import Packs
from batchmill.sources.views.patches import Lengths, Patches
from batchmill.sources.views.rows import RowNumbers, Subset
from batchmill.sources.views.select import Casts, Choices, Select, casts_of, requests
from batchmill.sources.views.view import Located, View
from batchmill.sources.views.windows import Length, Windows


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
    _CACHED: ClassVar[tuple[str, ...]] = ("_native", "_handover", "_outline")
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

    def __len__(self) -> int:
        return self._rows

    def read(self, indices: Any) -> Batch:
        """One batch: a slice, a mask, or row numbers in any order, repeats allowed."""
        self._check_open()
        return _core.read(self._native, row_numbers(indices, self._rows), self._handover)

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

    def select(self, columns: Choices, dtype: Any = None) -> Source:
        """Keeps, renames, stacks and casts columns. The others are not read.

        A list keeps those names. In a mapping, `{output: name}` renames and `{output: [names]}`
        stacks on a new last axis. `dtype` is one dtype for all numeric outputs, or
        `{output: dtype}`; a value that an integer type cannot hold is a `SchemaError`.

        >>> frames.select({"labels": ["signal"], "variables": ["pt", "eta"]}, dtype="float32")
        """
        asked = requests(columns, dtype)
        return self._naming(casts_of(asked), lambda base: Select.of(base, asked))

    def images(
        self,
        column: str,
        steps: Steps = (),
        *,
        mode: str = "RGB",
        layout: str = "CHW",
        masks: str | Iterable[str] = (),
        boxes: str | Iterable[str] = (),
        box_format: str = "xyxy",
        exif: bool = False,
        fast: bool = False,
        max_pixels: int = MAX_PIXELS,
        on_error: str = "raise",
    ) -> Source:
        """A view in which `column` holds pixels: decoded, and put through `steps`.

        Args:
            column: JPEG, PNG or WebP bytes, or uint8 arrays `[height, width, channels]`.
            steps: From `batchmill.images`. `{name: steps}` makes several columns of one decode.
            mode: `"RGB"`, `"RGBA"` or `"L"`.
            layout: `"CHW"` or `"HWC"`.
            masks: Columns that get the same geometry, with the nearest neighbour's value.
            boxes: Columns of boxes that move with the pixels.
            box_format: `"xyxy"`, `"xywh"`, `"cxcywh"`, `"yxyx"`, `"tfds"` or `"yolo"`.
            exif: Whether to turn images upright by their EXIF orientation.
            fast: Whether large JPEGs may be decoded at a reduced scale, which changes pixels.
            max_pixels: A larger image is refused before anything is allocated.
            on_error: `"zeros"` blanks a bad image, and adds the column `<column>/valid`.

        Example:
            >>> train = source.images("jpg", [images.RandomResizedCrop(224)])
        """
        masks, boxes = names_of(masks), names_of(boxes)
        options = (mode, layout, box_format, bool(exif), bool(fast), max_pixels, on_error)
        return self._naming(
            {name: {None} for name in (column, *masks, *boxes)},
            lambda base: Images(base, column, steps, masks, boxes, Images.Options(*options)),
        )

    def subset(self, indices: Any) -> Source:
        """A view of these rows, given as for `read`. Keep them sorted if the data is compressed.

        >>> signal = events.subset(events.select(["label"])[:]["label"] == 1)
        """
        return Derived(Subset(row_numbers(indices, self._rows)), [self])

    def split(self, fractions: Iterable[float], seed: int = 0) -> tuple[Source, ...]:
        """Deals the rows at random into views, each in file order. The fractions add up to 1.

        >>> train, validation = source.split([0.9, 0.1])
        """
        parts = split_rows(self._rows, fractions, seed)
        return tuple(Derived(Subset(rows), [self]) for rows in parts)

    def windows(
        self, length: Length, stride: int = 1, *, pad: Any = None, mask: str | None = None
    ) -> Source:
        """A view in which each row is `length` consecutive rows, never across files or groups.

        `{column: offsets}` takes just those columns, at those distances from the row; a lone
        integer adds no axis. With `pad="edge"` or a number every row has a window, and
        `mask="valid"` adds `valid/<column>`, which is false where it is padded.

        >>> samples = episodes.windows({"obs": [-1, 0], "action": range(16)}, pad="edge")
        """
        view = Windows(length, stride, pad, mask, self._is_first_kind())
        named: Casts = {name: {None} for name in length} if isinstance(length, Mapping) else {}
        windows = self._naming(named, lambda _: view)
        view.warn_of_losses(self, len(windows))
        return windows

    def patches(
        self,
        shape: Lengths,
        stride: Lengths | None = None,
        *,
        random: bool = False,
        columns: str | Iterable[str] | None = None,
    ) -> Source:
        """A view that cuts the leading axes of each row into boxes, and reads only their chunks.

        `stride` defaults to `shape`, in which None takes a whole axis. A box that would stick out
        is left out. `random=True` draws each corner near its place on that grid. Columns that are
        not in `columns` repeat, and `patch/corner` says where each box lies.

        >>> cubes = volumes.patches((64, 64, 64), random=True)
        """
        cut = names_of(() if columns is None else columns)
        named: Casts = {name: {None} for name in cut}
        return self._naming(named, lambda base: Patches(base, shape, stride, random, cut))

    def pack(
        self, columns: str | Iterable[str], length: int, *, split: bool = False, fill: Any = 0
    ) -> Source:
        """A view whose rows are `length` long, and made of whole lists of these columns.

        Lists are packed by best fit, and a longer one is cut into full pieces and a remainder.
        `split=True` joins them end to end and cuts. `fill` is a value, or `{column: value}`. It
        adds `segments` (from 1; 0 is padding) and `positions` (from 0 in each segment).

        >>> packed = documents.pack(["tokens", "labels"], 2048, fill={"labels": -100})
        """
        lists = self.select(list(names_of(columns)))
        if lists._draws():
            raise ValueError("packs are planned once, so their lists cannot be random. Pack first")
        in_files = None not in lists._paths() and not lists._slow_paths(list(lists._schema))
        view = Packs(lists, length, split, fill, lists._identity() if in_files else None)
        return Derived(view, [lists])

    def with_index(self, name: str = "index") -> Source:
        """Adds each row's number in this source as an int64 column."""
        if name in self._schema:
            raise ValueError(f"there is already a column {name!r}; pass another name")
        return Derived(Zip(keeps_rows=True), [self, Derived(RowNumbers(name, self._rows), [])])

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
        return f"<batchmill.{self._kind()} of {self._rows:,} rows: {self._schema}>"

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in self.__dict__.items() if k not in self._CACHED}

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

    def _identity(self) -> str:
        """Differs when a batch might: other files, contents, columns or types."""
        parents = [parent._identity() for parent in self._parents]
        return digest(self._layout_key(), self._schema, self._choices(), parents)

    def _kind(self) -> str:
        return type(self).__name__

    def _sizes(self) -> list[int]:
        """The bytes of each of `files`."""
        return [size for parent in self._parents for size in parent._sizes()]

    def _including(self, casts: Casts) -> Source:
        """The same rows, with those of these columns that it reads only when they are named.

        Where files differ in a column's dtype, it is cast. Unknown names are passed over.
        """
        return self

    def _naming(self, casts: Casts, view_of: Callable[[Source], View]) -> Source:
        """A view that names these columns."""
        base = self._including(casts)
        derived = Derived(view_of(base), [base])
        derived._ancestors += () if base is self else (self, *self._ancestors)  # For `close`.
        return derived

    def _located(self, name: str) -> Located | None:
        """Where a column of numbers lies, if that is in arrays."""
        return None

    def _is_first_kind(self) -> bool:
        """Whether release 0.1 could read it. Then `windows(n)` keeps the order that it had."""
        return False

    def _draws(self) -> bool:
        """Whether its values are random, and so depend on a loader's seed and epoch."""
        return False

    def _left_out(self) -> dict[str, str]:
        """The columns that its files have and its schema lacks, each with the reason."""
        return {}

    def _choices(self) -> Any:
        """What decides the values, beyond the layout, the schema and the parents."""
        return None

    def _slow_paths(self, names: list[str]) -> list[str]:
        """Why Python runs for each batch of these columns, if it does."""
        return []

    def _release(self) -> None:
        """Lets go of mappings and native objects. A source that is not closed makes them again."""
        for name in self._CACHED:
            self.__dict__.pop(name, None)

    def _check_open(self) -> None:
        if self._closed or any(source._closed for source in self._ancestors):
            raise ValueError("the source is closed")

    @cached_property
    def _native(self) -> _core.Source:
        if left_out := self._left_out():
            reason = next(iter(left_out.values()))
            if not self._schema:
                raise UnsupportedError(reason)
            warn(
                f"Batches leave out {listing(map(repr, left_out))}; select() the columns that you "
                f"want to silence this. {reason}"
            )
        return self._build(list(self._schema))

    @cached_property
    def _handover(self) -> _core.Handover:
        return array_handover(self._schema)

    @cached_property
    def _outline(self) -> _core.Source:
        return self._build_outline()


class Derived(Source):
    """A view of other sources."""

    def __init__(self, view: View, bases: list[Source]) -> None:
        self._view = view
        super().__init__(view.schema(bases), 0, bases)
        self._rows = self._outline.size

    def _build(self, names: list[str]) -> _core.Source:
        schema = {name: self._schema[name] for name in names}
        return self._view.build(self._parents, schema, lambda base, inputs: base._build(inputs))

    def _build_outline(self) -> _core.Source:
        return self._view.build(self._parents, {}, lambda base, _: base._outline)

    def _paths(self) -> list[str | None]:
        return [path for base in self._parents for path in base._paths()]

    def _layout_key(self) -> str:
        return self._view.key([base._layout_key() for base in self._parents])

    def _kind(self) -> str:
        return type(self._view if type(self) is Derived else self).__name__

    def _including(self, casts: Casts) -> Source:
        passed = {name: casts[name] for name in casts if self._view.passes_on(name)}
        bases = [base._including(passed) for base in self._parents]
        return self if bases == list(self._parents) else Derived(self._view, bases)

    def _left_out(self) -> dict[str, str]:
        reasons = (entry for base in self._parents for entry in base._left_out().items())
        return {name: reason for name, reason in reasons if self._view.passes_on(name)}

    def _choices(self) -> Any:
        return self._view.choices()

    def _located(self, name: str) -> Located | None:
        return self._view.located(self._parents, name)

    def _is_first_kind(self) -> bool:
        return self._view.is_first_kind and all(base._is_first_kind() for base in self._parents)

    def _draws(self) -> bool:
        return self._view.draws() or any(base._draws() for base in self._parents)

    def _slow_paths(self, names: list[str]) -> list[str]:
        inputs = ((base, self._view.inputs(base, names)) for base in self._parents)
        below = [reason for base, own in inputs for reason in base._slow_paths(own)]
        return below + self._view.slow_paths(names)


def for_numpy(source: Source) -> Source:
    """With its bfloat16 columns, which NumPy lacks, as float32."""
    casts = {name: "float32" for name, s in source.schema.items() if is_bfloat16(s.dtype)}
    return source.select(list(source.schema), casts) if casts else source
