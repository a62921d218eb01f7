"""Plain descriptions of where a file keeps its columns. They pickle, and the core reads by them."""

import copy
import enum
import functools
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.columns import Bytes, Ragged
from batchmill.errors import CorruptDataError
from batchmill.schema import LARGEST_ITEM, Fixed, Spec
from batchmill.sources.meanings import NOTHING, Meaning
from batchmill.storage.mapped import mappable
from batchmill.storage.stored_bytes import Filters, StoredBytes

Shape: TypeAlias = tuple[int, ...]
# A function of the core that makes an item decoder, and its arguments.
Decoder: TypeAlias = tuple[str, tuple[Any, ...]]

# A chunk's cell in the grid, its offset and size in the file, and the filters that it skips.
CHUNK = struct.Struct("<4Q")
NEW_AXIS = -1
_USER_DEFINED = 2  # The `isbuiltin` of a dtype that another package adds to NumPy.


class Padding(enum.IntEnum):
    """What ends a fixed-width string, as the core numbers it."""

    NONE = 0
    ZEROS = 1
    TERMINATOR = 2
    SPACES = 3


@dataclass(slots=True)
class Grid:
    """Where an array's chunks lie in a file. ArraySpec in csrc/arrays/array.h explains each."""

    file: _core.File
    item_size: int
    shape: Shape
    chunk_shape: Shape
    strides: Shape
    chunk_size: int
    chunks: bytes  # A `CHUNK` for each one that was written.
    filters: Filters = ()
    origin: int = 0
    fill: bytes = b""
    crc32: int | None = None
    named_by_place: bool = False


class Turned(NamedTuple):
    """These axes of an array, at `at` along any other. `NEW_AXIS` is one of length 1."""

    whole: "Array"
    axes: Shape
    at: int = 0

    @property
    def shape(self) -> Shape:
        return tuple(1 if axis == NEW_AXIS else self.whole.shape[axis] for axis in self.axes)


class Array:
    """Items in a file or in memory. Making one checks that they lie inside the file."""

    __slots__ = ("file", "items", "native", "place", "shape")

    def __init__(self, place: str, items: Grid | Turned | np.ndarray) -> None:
        self.place, self.items, self.shape = place, items, items.shape
        self.file: _core.File | None = None
        if isinstance(items, Grid):
            self.file, self.native = items.file, _core.stored_array(encoded(place), items)
        elif isinstance(items, Turned):
            self.file, self.native = items.whole.file, _core.Array(items.whole.native, *items[1:])
        else:
            self.native = _core.memory_array(encoded(place), items)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.place, self.items)

    @property
    def stored(self) -> Grid | np.ndarray:
        """Its items, before any turning."""
        return self.items.whole.stored if isinstance(self.items, Turned) else self.items

    def contents(self) -> list[Any]:
        """What decides its values."""
        if isinstance(self.items, Turned):
            return [*self.items.whole.contents(), self.items[1:]]
        return [self.items if self.file is None else self.file.version]

    @classmethod
    def in_memory(cls, place: str, values: np.ndarray) -> Self:
        # Opaque items, because pickle would change the byte order of numbers.
        return cls(
            place, mappable(values.view(f"V{values.itemsize}") if values.itemsize else values)
        )

    @classmethod
    def strided(
        cls,
        place: str,
        stored: StoredBytes,
        item_size: int,
        shape: Shape,
        strides: Shape,
        origin: int,
    ) -> Self:
        """A single chunk."""
        numbers = (stored.offset, stored.size, stored.stored_size, origin, *shape, *strides)
        if min(numbers) < 0 or max(numbers) >= 2**63:
            raise CorruptDataError(f"{place}: its shape or its place in the file is impossible")
        chunk = CHUNK.pack(0, stored.offset, stored.stored_size, 0)
        grid = Grid(stored.file, item_size, shape, shape, strides, stored.size, chunk)
        grid.filters, grid.origin, grid.crc32 = stored.filters, origin, stored.crc32
        return cls(place, grid)

    @classmethod
    def chunked(
        cls,
        place: str,
        file: _core.File,
        item_size: int,
        shape: Shape,
        chunk_shape: Shape,
        *,
        chunks: bytes = b"",
        filters: Filters = (),
        fill: bytes = b"",
    ) -> Self:
        """Chunks whose items are in C order."""
        chunk_size = item_size * math.prod(chunk_shape)
        strides = c_strides(chunk_shape, item_size)
        if max(chunk_size, *strides) >= 2**63:
            raise CorruptDataError(f"{place}: its chunks of shape {chunk_shape} are impossible")
        grid = Grid(file, item_size, shape, chunk_shape, strides, chunk_size, chunks)
        grid.filters, grid.fill = filters, fill
        return cls(place, grid)


class Flag(NamedTuple):
    """The bools that tell where a column's zeros or empty strings stand for no value."""

    column: "Readable"
    ending: str = "valid"  # Of their name. AnnData's "mask" is true where a value is missing.


@dataclass(slots=True, kw_only=True)
class _Readable:
    meaning: Meaning = NOTHING
    flag: Flag | None = None


@dataclass(slots=True)
class Column(_Readable):
    """A column that the core reads: `size` bytes at `offset` of each item of `array`."""

    spec: Spec
    array: Array
    offset: int
    size: int
    swap: int = 0  # The width of big-endian units.
    decoder: Decoder | None = None
    strings: int = 1  # How many of the decoder's items those bytes hold.
    index: int | None = None  # Takes only this index of the second and last axis.
    # Rows were stored one by one, so their first axis may differ in another file.
    listed: bool = False
    members: Sequence[StoredBytes] = ()  # Of a zip file, if the values lie in several.

    @property
    def rows(self) -> int:
        return self.array.shape[0]

    def native_decoder(self) -> Any:
        return self.decoder and getattr(_core, self.decoder[0])(*self.decoder[1])


@dataclass(slots=True)
class SlowColumn(_Readable):
    """A column that Python reads. `read` takes row numbers, and must pickle."""

    spec: Spec
    rows: int
    read: Callable[[np.ndarray], np.ndarray | Bytes | Ragged]
    reason: str


@dataclass(slots=True)
class Runs(_Readable):
    """A column in which each row is a run of the rows of `steps`."""

    spec: Spec
    steps: "Readable"
    rows: int
    offsets: np.ndarray | None = None  # Checked, contiguous int64. None gives each row them all.
    places: "Readable | None" = None  # With these, the steps are scattered over a row of zeros.


@dataclass(slots=True)
class Unreadable:
    """Something that is an error only if it is selected."""

    reason: str
    missed: bool = True  # Whether it may be data, so that only the user may leave it out.
    error: Exception | None = field(default=None, kw_only=True)  # That of describing it.

    @classmethod
    def by(cls, error: Exception) -> Self:
        return cls(str(error), error=copy.copy(error))  # A copy has no traceback to hold files.


@dataclass(slots=True)
class SingleValue(Unreadable):
    """A number or text beside the columns: a setting, or the label of a file's one sample."""

    value: Column | None = None  # As one row, which can be repeated.

    def repeated(self, rows: int) -> "Runs | Unreadable":
        return Runs(self.value.spec, self.value, rows) if self.value else self


@dataclass(slots=True, kw_only=True)
class Aside(Unreadable):
    """No part of the data, but a column if it is named: an index, codes, a coordinate or a flag."""

    describe: Callable[[], "Entry"]  # It must pickle.
    reason: str = "it is no part of the data"
    missed: bool = False


Readable: TypeAlias = Column | SlowColumn | Runs
Entry: TypeAlias = Readable | Unreadable


@dataclass(slots=True)
class Part:
    """The columns of one file, group or trajectory, or some in memory."""

    file: _core.File | None
    rows: int
    columns: dict[str, Entry] = field(default_factory=dict)
    within: str = ""  # Its place in the file, such as ", group 'a'".

    @property
    def name(self) -> str:
        return ("memory" if self.file is None else self.file.path) + self.within


def aside(entry: Entry) -> Entry:
    """Keeps a column out of the default schema."""
    if not isinstance(entry, Readable):
        return replace(entry, missed=False)
    return Aside(describe=functools.partial(_itself, entry))


def meaning_of(entry: Entry) -> Meaning:
    """Runs mean what their steps do, unless they say otherwise."""
    if isinstance(entry, Runs) and entry.meaning == NOTHING:
        return meaning_of(entry.steps)
    return entry.meaning if isinstance(entry, Readable) else NOTHING


def _itself(column: Readable) -> Readable:
    return column


def leaves_of(column: Entry) -> Iterator[Entry]:
    """The columns that it is made of, or itself."""
    if not isinstance(column, Runs):
        yield column
        return
    for inner in filter(None, (column.steps, column.places)):
        yield from leaves_of(inner)


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def c_strides(shape: Shape, item_size: int) -> Shape:
    strides = [item_size]
    for size in reversed(shape[1:]):
        strides.append(strides[-1] * size)
    return tuple(reversed(strides))


def swap_width(dtype: np.dtype[Any]) -> int:
    if dtype.isnative:
        return 0
    return 4 if dtype.kind == "U" else dtype.itemsize // (2 if dtype.kind == "c" else 1)


@functools.lru_cache(4096)
def fixed(dtype: Any, shape: Shape) -> Fixed:
    """`Fixed`, remembered, since thousands of files repeat a few."""
    return Fixed(dtype, shape)


def item_columns(
    name: str, array: Array, dtype: np.dtype[Any], offset: int = 0
) -> dict[str, Entry]:
    """The columns of an array of NumPy items: one, or `name/field` for each field."""
    if dtype.names is None:
        return {name: item_column(array, dtype, offset)}
    columns: dict[str, Entry] = {}
    for key in dtype.names:
        assert dtype.fields is not None
        inner, inner_offset = dtype.fields[key][:2]
        columns |= item_columns(join(name, key), array, inner, offset + inner_offset)
    return columns


def item_column(array: Array, dtype: np.dtype[Any], offset: int = 0) -> Column | Unreadable:
    """The column of one such item, or of one field of it."""
    base, shape = dtype.base, array.shape[1:] + dtype.shape
    if math.prod(shape) > LARGEST_ITEM:
        return Unreadable("it has over 2**40 values in a row. Split the array")
    if base.kind in "biufcmM" and base.isbuiltin != _USER_DEFINED:
        return Column(fixed(base, shape), array, offset, dtype.itemsize, swap_width(base))
    if base.kind not in "SUV" or base.names is not None:
        return Unreadable(f"it holds {base}. Store it as numbers or as fixed-width text")
    padding = Padding.NONE if base.kind == "V" else Padding.ZEROS
    decoder = ("utf32_text", ()) if base.kind == "U" else padded_text(padding)
    spec = fixed("bytes", shape)
    strings = math.prod(dtype.shape)
    return Column(spec, array, offset, dtype.itemsize, swap_width(base), decoder, strings=strings)


def value_column(place: str, value: Any) -> Column | None:
    """One row that holds this number, text or array; None for anything else."""
    values = np.asarray(value)[None]
    if values.dtype.kind in "OT" and all(isinstance(v, str | bytes) for v in values.flat):
        texts = [
            v.encode(errors="surrogateescape") if isinstance(v, str) else v for v in values.flat
        ]
        values = np.array(texts, bytes).reshape(values.shape)
    if values.dtype.kind not in "biufcmMSU":
        return None
    column = item_column(Array.in_memory(place, values), values.dtype)
    return column if isinstance(column, Column) else None


def padded_text(padding: Padding, missing: bytes = b"") -> Decoder:
    return "padded_text", (int(padding), missing)


def lookup(steps: np.ndarray, ends: np.ndarray, has_missing: bool = True) -> Decoder:
    """Code `i` stands for `steps[ends[i + 1] : ends[i + 2]]`, and -1 for the entry before those."""
    steps = np.ascontiguousarray(steps, steps.dtype.newbyteorder("="))
    step_size = steps.itemsize * math.prod(steps.shape[1:])
    data = mappable(steps.reshape(-1).view(np.uint8))
    return "lookup", (data, step_size, ends.astype(np.uint64), has_missing)


def join(prefix: str, name: str) -> str:
    return f"{prefix}/{name}" if prefix else name


def text(value: Any) -> str:
    """A name or a string attribute, which h5py gives as text or as bytes."""
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
