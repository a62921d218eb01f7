"""`Source`, and the views that it makes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from batchmill.base.arguments import as_names
from batchmill.columns import Batch
from batchmill.schema import is_bfloat16
from batchmill.sources.bare import BareSource, Casts
from batchmill.sources.indices import Int64s, even_step, row_numbers
from batchmill.sources.meanings import Meaning
from batchmill.sources.scan import scan_bits, scan_values
from batchmill.sources.splitting import Numbers, kin_by, split_rows
from batchmill.sources.views import (
    audio,
    hashed,
    images,
    joins,
    packs,
    patches,
    rows,
    select,
    windows,
)
from batchmill.sources.views.images import MAX_PIXELS, Options
from batchmill.sources.views.patches import Lengths
from batchmill.sources.views.select import Choices, casts_of, requests
from batchmill.sources.views.windows import Length


class Source(BareSource):
    """Rows that can be read by number. Immutable, picklable, and safe to share between threads.

    >>> source = bm.Arrays({"x": np.arange(5)})
    >>> source[[3, 0]]
    {'x': array([3, 0])}
    """

    __module__ = "batchmill"

    def select(self, columns: Choices, dtype: Any = None) -> Source:
        """Keeps, renames, stacks and casts columns. The others are not read.

        A list keeps those names. In a mapping, `{output: name}` renames and `{output: [names]}`
        stacks on a new last axis. `dtype` is one dtype for all numeric outputs, or
        `{output: dtype}`; a value that an integer type cannot hold is a `SchemaError`.

        >>> frames.select({"labels": ["signal"], "variables": ["pt", "eta"]}, dtype="float32")
        """
        asked = requests(columns, dtype)
        return self._naming(casts_of(asked), lambda base: Select(base, asked))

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
        masks, boxes = as_names(masks), as_names(boxes)
        turns = None if exif is None else bool(exif)
        options = (mode, layout, box_format, turns, bool(fast), max_pixels, on_error)
        return self._encoded(column, *masks)._naming(
            {name: {None} for name in (column, *masks, *boxes)},
            lambda base: Images(base, column, steps, masks, boxes, Options(*options)),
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
        chosen = row_numbers(indices, self._rows)
        return Subset(self, chosen, even_step(indices, chosen))

    def filter(self, predicate: Callable[[Batch], Any], columns: str | Iterable[str]) -> Source:
        """A view of the rows for which `predicate(batch)` is true. It reads `columns` once, now.

        >>> good = web.filter(lambda batch: batch["score"] > 3, ["score"])
        """
        chosen = for_numpy(self.select(list(as_names(columns))))
        if chosen._draws():
            raise ValueError(
                "rows are filtered once, so their values cannot be random. Filter first"
            )
        self._check_open()
        return Filter(self, scan_bits(chosen._native, chosen._handover, predicate))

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
        parts = split_rows(lambda: self._kin_by(by), fractions, seed, by)
        return tuple(Subset(self, part) for part in parts)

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
        cut = as_names(() if columns is None else columns)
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
        return Packs(self.select(as_names(columns)), length, split, fill, too_long)

    def with_index(self, name: str = "index") -> Source:
        """Adds each row's number in this source as an int64 column."""
        if name in self._schema:
            raise ValueError(f"there is already a column {name!r}; pass another name")
        return Zip(self, RowNumbers(name, self._rows), keeps_rows=True)

    def _kin_by(self, column: str | None) -> Int64s:
        kin = self._kin(Numbers())
        if column is None or not self._rows:
            return kin
        chosen = for_numpy(self.select([column]))
        values = np.concatenate([*scan_values(chosen._native, column, chosen._schema[column])])
        numbers = np.arange(self._rows)
        alike = kin_by(self._rows, numbers.repeat(len(values) // self._rows), values)
        return kin_by(self._rows, np.tile(numbers, 2), np.concatenate([kin, -1 - alike]))

    def _naming(self, casts: Casts, view_of: Callable[[Source], Source]) -> Source:
        """A view that names these columns."""
        base = self._including(casts)
        view = view_of(base)
        view._ancestors += () if base is self else (self, *self._ancestors)  # For `close`.
        return view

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
                source = Zip(source.select(names), folder.contents(source, column), keeps_rows=True)
            else:
                renamed = {
                    name.replace(stored, column, name.startswith(stored)): name
                    for name in source._schema
                }
                source = source.select(renamed)
        return source


# A view cannot import `Source`, which imports it. So here each is given the methods above.
class Audio(audio.Audio, Source): ...


class Concat(joins.Concat, Source): ...


class Filter(rows.Filter, Source): ...


class Hashed(hashed.Hashed, Source): ...


class Images(images.Images, Source): ...


class Packs(packs.Packs, Source): ...


class Patches(patches.Patches, Source): ...


class Renumbered(joins.Renumbered, Source): ...


class RowNumbers(rows.RowNumbers, Source): ...


class Select(select.Select, Source): ...


class Subset(rows.Subset, Source): ...


class Windows(windows.Windows, Source): ...


class Zip(joins.Zip, Source): ...


def for_numpy(source: Source) -> Source:
    """With its bfloat16 columns, which NumPy lacks, as float32."""
    casts = {name: "float32" for name, s in source.schema.items() if is_bfloat16(s.dtype)}
    return source.select(list(source.schema), casts) if casts else source
