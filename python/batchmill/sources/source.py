"""What every source can do."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.base.messages import listing
from batchmill.base.progress import REMOTE_WORK, map_files
from batchmill.columns import Batch
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.schema import Spec, is_bfloat16, is_open
from batchmill.sources.handover import array_handover
from batchmill.sources.indices import Int64s, even_step, row_numbers
from batchmill.sources.meanings import Meaning
from batchmill.sources.scan import scan_bits, scan_values
from batchmill.sources.splitting import Numbers, kin_by, split_rows
from batchmill.sources.views.audio import Audio
from batchmill.sources.views.hashed import Hashed
from batchmill.sources.views.images import MAX_PIXELS, Images, names_of
from batchmill.sources.views.joins import Zip
from batchmill.sources.views.packs import Packs
from batchmill.sources.views.patches import Lengths, Patches
from batchmill.sources.views.rows import Filter, RowNumbers, Subset
from batchmill.sources.views.select import Casts, Choices, Select, casts_of, requests
from batchmill.sources.views.view import Located, View
from batchmill.sources.views.windows import Length, Windows
from batchmill.storage.index_cache import load_derived, store_derived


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


class Source(abc.ABC):
    """Rows that can be read by number. Immutable, picklable, and safe to share between threads.

    >>> source = bm.Arrays({"x": np.arange(5)})
    >>> source[[3, 0]]
    {'x': array([3, 0])}
    """

    __module__ = "batchmill"

    # Cached native objects, which are not pickled and which `close` lets go of.
    _CACHED: ClassVar[tuple[str, ...]] = ("_native", "_handover", "_outline")
    _checksums: list[int] | None = None
    # How often any source was closed or found damaged, so that a reader need not ask each of its
    # own at every batch.
    _alarms: ClassVar[int] = 0

    def __init__(self, schema: dict[str, Spec], rows: int, parents: Iterable[Source] = ()) -> None:
        self._schema = schema
        self._rows = rows
        self._parents = tuple(parents)
        self._closed = False
        self._damage = ""  # What was found in the background.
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
        steps: Any = (),
        *,
        mode: str = "RGB",
        layout: str = "CHW",
        masks: str | Iterable[str] = (),
        boxes: str | Iterable[str] = (),
        box_format: str | None = None,
        exif: bool | None = None,
        fast: bool = False,
        max_pixels: int = MAX_PIXELS,
        on_error: str = "raise",
    ) -> Source:
        """A view in which `column` holds pixels: decoded, and put through `steps`.

        Args:
            column: Encoded images, or uint8 arrays `[height, width, channels]`.
            steps: A list from `batchmill.images`, or a torchvision `Compose` of those.
                `{name: steps}` makes several columns of one decode.
            mode: `"RGB"`, `"RGBA"`, `"L"`, or `"I;16"` for grey of 16 bits.
            layout: `"CHW"` or `"HWC"`.
            masks: Columns that get the same geometry, with the nearest neighbour's value.
            boxes: Columns of boxes that move with the pixels.
            box_format: `"xyxy"`, `"xywh"`, `"cxcywh"`, `"yxyx"`, `"tfds"` or `"yolo"`. By
                default what the data states, or else `"xyxy"`.
            exif: Whether to turn images upright by their orientation. By default they are, but
                beside masks or boxes a turned image is an error.
            fast: Whether large JPEGs may be decoded at a reduced scale, which changes pixels.
            max_pixels: A larger image is refused before anything is allocated.
            on_error: `"zeros"` blanks a bad image, and adds the column `<column>/valid`.

        Example:
            >>> train = source.images("jpg", [images.RandomResizedCrop(224)])
        """
        masks, boxes = names_of(masks), names_of(boxes)
        turns = None if exif is None else bool(exif)
        options = (mode, layout, box_format, turns, bool(fast), max_pixels, on_error)
        return self._encoded(column, *masks)._naming(
            {name: {None} for name in (column, *masks, *boxes)},
            lambda base: Images(base, column, steps, masks, boxes, Images.Options(*options)),
        )

    def audio(
        self,
        column: str,
        *,
        rate: int | None = None,
        mono: bool = True,
        seconds: float | None = None,
        random: bool = False,
        on_error: str = "raise",
    ) -> Source:
        """A view in which WAV, FLAC, MP3, Vorbis or Opus bytes are float32 samples.

        Args:
            column: Encoded clips. Whole ones become `Ragged`.
            rate: Resamples to this. Without it, all clips must have the rate of the first.
            mono: Whether to take the mean of the channels. If not, they are the last axis.
            seconds: Takes only so much, pads it with zeros, and adds `<column>/length`.
            random: Whether that part starts anywhere, and not at the beginning.
            on_error: `"zeros"` blanks a bad clip, and adds the column `<column>/valid`.

        Example:
            >>> speech = bm.Files("LibriSpeech", "flac").audio("data", rate=16_000)
        """
        return self._encoded(column)._naming(
            {column: {None}},
            lambda base: Audio(base, column, rate, mono, seconds, random, on_error),
        )

    def subset(self, indices: Any) -> Source:
        """A view of these rows, given as for `read`. Keep them sorted if the data is compressed.

        >>> signal = events.subset(events.select(["label"])[:]["label"] == 1)
        """
        rows = row_numbers(indices, self._rows)
        return Derived(Subset(rows, even_step(indices, rows)), [self])

    def filter(self, predicate: Callable[[Batch], Any], columns: str | Iterable[str]) -> Source:
        """A view of the rows for which `predicate(batch)` is true. It reads `columns` once, now.

        >>> good = web.filter(lambda batch: batch["score"] > 3, ["score"])
        """
        chosen = for_numpy(self.select(list(names_of(columns))))
        if chosen._draws():
            raise ValueError(
                "rows are filtered once, so their values cannot be random. Filter first"
            )
        self._check_open()
        return Derived(Filter(scan_bits(chosen._native, chosen._handover, predicate)), [self])

    def hashed(self, buckets: Mapping[str, int]) -> Source:
        """Replaces the text or integers of these columns with int64 values below their buckets,
        which are the same on every machine and in every release.

        >>> clicks.hashed({"user": 1_000_000, "country": 256})
        """
        return self._naming({name: {None} for name in buckets}, lambda base: Hashed(base, buckets))

    def split(
        self, fractions: Iterable[float], seed: int = 0, *, by: str | None = None
    ) -> tuple[Source, ...]:
        """Deals the rows at random into views, each in file order. The fractions add up to 1.

        Rows with the same value in the column `by` stay in one part. So do windows, patches and
        packs that may share a stored row. The parts' sizes are then only near their fractions.

        >>> train, validation = source.split([0.9, 0.1], by="patient")
        """
        kin = self._kin(Numbers())
        if by is not None and self._rows:
            chosen = for_numpy(self.select([by]))
            values = np.concatenate([*scan_values(chosen._native, by, chosen._schema[by])])
            rows = np.arange(self._rows)
            alike = kin_by(self._rows, rows.repeat(len(values) // self._rows), values)
            kin = kin_by(self._rows, np.tile(rows, 2), np.concatenate([kin, -1 - alike]))
        return tuple(Derived(Subset(rows), [self]) for rows in split_rows(kin, fractions, seed, by))

    def windows(
        self, length: Length, stride: int = 1, *, pad: Any = None, mask: str | None = None
    ) -> Source:
        """A view in which each row is `length` consecutive rows, never across a file or a gap.

        `{column: offsets}` takes just those columns, at those distances from the row; a lone
        integer adds no axis. With `pad="edge"` or a number every row has a window, and
        `mask="valid"` adds `valid/<column>`, which is false where it is padded.

        >>> samples = episodes.windows({"obs": [-1, 0], "action": range(16)}, pad="edge")
        """
        named: Casts = {name: {None} for name in length} if isinstance(length, Mapping) else {}
        return self._naming(named, lambda base: Windows(base, length, stride, pad, mask))

    def patches(
        self,
        shape: Lengths,
        stride: Lengths | None = None,
        *,
        random: bool = False,
        columns: str | Iterable[str] | None = None,
        pad: Any = None,
    ) -> Source:
        """A view that cuts the leading axes of each row into boxes, and reads only their chunks.

        `stride` defaults to `shape`, in which None takes a whole axis. A box that would stick out
        is left out, or with `pad` filled up with that number. `random=True` draws each corner near
        its place on that grid. Columns that are not in `columns` repeat, and `patch/corner` says
        where each box lies.

        >>> cubes = volumes.patches((64, 64, 64), random=True)
        """
        cut = names_of(() if columns is None else columns)
        named: Casts = {name: {None} for name in cut}
        return self._naming(named, lambda base: Patches(base, shape, stride, random, cut, pad))

    def pack(
        self,
        columns: str | Iterable[str],
        length: int,
        *,
        split: bool = False,
        fill: Any = 0,
        too_long: str | None = None,
    ) -> Source:
        """A view whose rows are `length` long, and made of whole lists of these columns.

        Lists are packed by best fit; `split=True` joins them end to end and cuts. `too_long` says
        whether to `"cut"` a longer list into pieces, as one column's are by default, to
        `"truncate"` it or to `"drop"` it. `fill` is a value, or `{column: value}`. It adds
        `segments` (from 1; 0 is padding) and `positions` (from 0 in each segment).

        >>> packed = documents.pack(["tokens", "labels"], 2048, fill={"labels": -100})
        """
        lists = self.select(list(names_of(columns)))
        if lists._draws():
            raise ValueError("packs are planned once, so their lists cannot be random. Pack first")
        in_files = None not in lists._paths() and not lists._slow_paths(list(lists._schema))
        known_as = digest(lists._identity(), lists._fingerprint) if in_files else None
        return Derived(Packs(lists, length, split, fill, too_long, known_as), [lists])

    def with_index(self, name: str = "index") -> Source:
        """Adds each row's number in this source as an int64 column."""
        if name in self._schema:
            raise ValueError(f"there is already a column {name!r}; pass another name")
        return Derived(Zip(keeps_rows=True), [self, Derived(RowNumbers(name, self._rows), [])])

    def close(self) -> None:
        """Releases the files. This source and views of it can no longer be read; batches stay."""
        self._closed = True
        Source._alarms += 1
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
        return numbers.of(self, self._rows)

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

    def _including(self, casts: Casts) -> Source:
        """The same rows, with those of these columns that are no part of its default schema.

        Where files differ in a column's dtype, it is cast. Unknown names are passed over.
        """
        return self

    def _naming(self, casts: Casts, view_of: Callable[[Source], View]) -> Source:
        """A view that names these columns."""
        base = self._including(casts)
        derived = Derived(view_of(base), [base])
        derived._ancestors += () if base is self else (self, *self._ancestors)  # For `close`.
        return derived

    def _encoded(self, *columns: str) -> Source:
        """With each of these as one column, where it is a struct of `bytes` and `path`."""
        source = self
        for column in columns:
            stored, path = f"{column}/bytes", f"{column}/path"
            if column in source._schema or stored not in source._schema:
                continue
            names = {name: name for name in source._schema if not name.startswith(f"{stored}/")}
            if folder := source._meanings([path] * (path in names)).get(path, Meaning()).folder:
                del names[stored]
                source = Derived(
                    Zip(keeps_rows=True), [source.select(names), folder.contents(source, column)]
                )
            else:
                renamed = {
                    name.replace(stored, column, name.startswith(stored)): name
                    for name in source._schema
                }
                source = source.select(renamed)
        return source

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

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        return self._view.meanings(self._parents, names)

    def _kin(self, numbers: Numbers) -> Int64s:
        return self._view.kin(self._parents, self._rows, numbers)

    def _why_empty(self) -> str:
        if any(self._parents):
            return self._view.why_empty(self._parents)
        return max((base._why_empty() for base in self._parents), default="")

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
