"""The source over the tables of many files."""

import copy
import functools
import itertools
import re
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.errors import CorruptDataError, SchemaError
from batchmill.schema import as_dtype, is_real, with_dtype
from batchmill.sources.arrays import native
from batchmill.sources.arrays.agreement import common_schema, including
from batchmill.sources.arrays.axes import as_rows
from batchmill.sources.arrays.entries import (
    CHUNK,
    Column,
    Entry,
    Grid,
    Part,
    Runs,
    SingleValue,
    SlowColumn,
    Unreadable,
    leaves_of,
    meaning_of,
)
from batchmill.sources.arrays.flags import build_complete, settle_flags
from batchmill.sources.arrays.variables import Choice
from batchmill.sources.bare import BareSource, Casts, Located, Skipped, Way
from batchmill.sources.meanings import NOTHING, Agreed, Meaning, agreed
from batchmill.sources.source import Source
from batchmill.sources.stored import StoredSource, open_each
from batchmill.sources.views.select import column_spec
from batchmill.storage.access import file_at
from batchmill.storage.checksums import LocalChecks
from batchmill.storage.files import as_remote, sample_of
from batchmill.storage.stored_bytes import StoredBytes

_SAMPLED_ARRAYS, _SAMPLED_VALUES = 16, 512
_GOLDEN = 0x9E3779B9
_LABEL = re.compile(r"(.*[/_])?(y|labels?|targets?|class|cls)(_.*)?", re.IGNORECASE)
_ONE_SAMPLE = (
    "is a single value, with no rows. If a file or a group is one sample, the first axis of its "
    "arrays is being taken for rows: pass axis=None. If it is named, it is repeated on each row"
)


def describe_files(
    paths: list[str], describe: Callable[[_core.File], list[Part]], expected: str, skip: bool
) -> tuple[list[Part], list[Skipped]]:
    """As `open_each`, for files of parts."""

    def sound_parts(file: _core.File) -> list[Part]:
        parts = describe(file)
        for entry in (entry for part in parts if skip for entry in part.columns.values()):
            # Else one file's damage would cost every file that column.
            if isinstance(entry, Unreadable) and isinstance(entry.error, CorruptDataError):
                raise entry.error
        return parts

    found, skipped = open_each([*map(file_at, paths)], sound_parts, expected, skip, _is_all_fetched)
    return [part for parts in found for part in parts], skipped


def _is_all_fetched(parts: list[Part]) -> bool:
    """Whether none of their values came from the metadata."""
    return all(
        isinstance(entry, Unreadable) or (isinstance(entry, Column) and entry.array.file)
        for part in parts
        for entry in part.columns.values()
    )


_MOST_DESCRIBED = 1000
_FILTERS = {
    1: "gzip",
    2: "shuffle",
    3: "fletcher32",
    32000: "lzf",
    32001: "blosc",
    32004: "lz4",
    32008: "bitshuffle",
    32015: "zstd",
    32026: "blosc2",
    65536: "deflate",
    65537: "gzip",
    65538: "crc32c",
    65539: "lz4",
}


class ArraySource(StoredSource):
    """`origin` is whatever chose the data among all that the files hold, beyond its names.

    `cure` says how to choose columns, for the error that files which disagree give. `is_default`
    says that the user has named none. `categories` fixes the numbering of some columns' codes.
    """

    def __init__(
        self,
        parts: list[Part],
        skipped: list[Skipped],
        cure: str,
        origin: Any = None,
        *,
        is_default: bool = False,
        categories: Mapping[str, Iterable[Any]] | None = None,
    ) -> None:
        self._cure, self._origin = cure, origin
        self._fixed = {name: list(names) for name, names in (categories or {}).items()}
        # A file without rows says little about types, so it has a voice only among its like.
        self._tables = [p for p in parts if p.rows > 0] or [p for p in parts if p.columns][:1]
        settle_flags(self._tables, is_default)
        schema, self._omitted, self._mixed = common_schema(self._tables, cure)
        super().__init__(schema, [(part.file, part.rows) for part in parts], skipped)
        for name, names in self._fixed.items():
            wider = self._including({name: {None}}) if name in self._omitted else self
            column_spec(wider, name)
            if len(set(names)) < len(names):
                raise ValueError(f"categories= has a name twice for {name!r}")
            wider._meanings([name])

    def _build(self, names: list[str]) -> _core.Source:
        if mixed := [self._mixed[name] for name in names if name in self._mixed]:
            raise SchemaError(mixed[0])
        source = build_complete({name: self._schema[name] for name in names}, self._tables)
        for number, name in enumerate(names):
            source = self._agreed(name).applied(source, number, (p.rows for p in self._tables))
        self._check([member for column in self._columns(names) for member in _unchecked(column)])
        return source

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        return {
            name: meaning for name in names if (meaning := self._agreed(name).meaning) != NOTHING
        }

    def _agreed(self, name: str) -> Agreed:
        if name not in self._agreements:
            parts, cure = self._tables, self._cure_for_meanings()
            meanings = [meaning_of(part.columns[name]) for part in parts]
            self._agreements[name] = agreed(
                name,
                self._schema[name],
                meanings,
                lambda n: parts[n].name,
                cure,
                self._fixed.get(name),
            )
        return self._agreements[name]

    def _cure_for_meanings(self) -> str:
        by_position = (
            ". unpack=False compares no units or enums, and a numeric axis= no axes or coordinates"
        )
        return "Write them again alike, or leave that column out" + by_position * isinstance(
            self._origin, Choice
        )

    @cached_property
    def _agreements(self) -> dict[str, Agreed]:
        return {}

    @cached_property
    def _checks(self) -> LocalChecks:
        checks = LocalChecks(functools.partial(_raise_alarm, weakref.ref(self)))
        weakref.finalize(self, checks.cancel)
        return checks

    def _check(self, members: list[StoredBytes]) -> None:
        afar: dict[Any, list[StoredBytes]] = {}
        for member in members:
            if remote := as_remote(member.file):
                afar.setdefault(remote, []).append(member)
        for remote, own in afar.items():
            remote.watch(own)
        if local := [member for member in members if not member.file.remote]:
            self._checks.add(local)

    def _await_checksums(self) -> None:
        if "_checks" in vars(self):
            self._checks.finish()

    def _samples(self) -> list[Any]:
        """With those of arrays in memory, and of some in each store that is no file."""
        samples = super()._samples()
        for file, parts in itertools.groupby(self._tables, lambda part: part.file):
            if file is None or file.size == 0:
                entries = (entry for part in parts for entry in part.columns.values())
                columns = [
                    c for entry in entries for c in leaves_of(entry) if isinstance(c, Column)
                ]
                samples += map(_sample_of, columns[:: -(-len(columns) // _SAMPLED_ARRAYS) or 1])
        return samples

    def _including(self, casts: Casts) -> Self:
        named = [name for name in casts if name in self._omitted]
        if not named and self._mixed.keys().isdisjoint(casts):
            return self
        wider = copy.copy(self)  # Without what is cached.
        wider._tables = [including(part, named) for part in self._tables]
        wider._schema, wider._omitted, wider._mixed = common_schema(wider._tables, self._cure)
        for name in wider._mixed.keys() & casts.keys():
            wanted, *others = casts[name]  # By way of a second dtype, values might be rounded.
            if others or wanted is None or not is_real(as_dtype(wanted)):
                raise SchemaError(wider._mixed[name])
            wider._schema[name] = with_dtype(wider._schema[name], as_dtype(wanted))
            del wider._mixed[name]
        return wider

    def _storage(self) -> list[Way]:
        ways = []
        for part, name in itertools.product(self._tables[:_MOST_DESCRIBED], self._schema):
            if name in part.columns and isinstance(
                own := next(leaves_of(part.columns[name])), Column
            ):
                shape, count, filters = _core.storage_of(own.array.native)
                codecs = tuple(_FILTERS.get(number, str(number)) for number in filters)
                is_whole = tuple(shape) == tuple(own.array.shape)
                ways.append(
                    Way(name, codecs) if is_whole else Way(name, codecs, tuple(shape), count)
                )
        return ways

    def _left_out(self) -> dict[str, str]:
        missed = {name: entry.reason for name, entry in self._omitted.items() if entry.missed}
        for name in self._omitted.keys() - missed.keys():
            if _is_of_one_sample(name, [part.columns.get(name) for part in self._tables]):
                missed[name] = f"{self._tables[0].name}: {name!r} {_ONE_SAMPLE}"
        return missed

    def _slow_paths(self, names: list[str]) -> list[str]:
        reasons: dict[str, str] = {}
        for part in self._tables:
            for name in names:
                for column in leaves_of(part.columns[name]):
                    if isinstance(column, SlowColumn):
                        reasons.setdefault(name, f"column {name!r} {column.reason}")
        return list(reasons.values())

    def _columns(self, names: Iterable[str] | None = None) -> list[Column]:
        entries = (
            part.columns[name]
            for part in self._tables
            for name in (part.columns if names is None else names)
        )
        return [c for entry in entries for c in leaves_of(entry) if isinstance(c, Column)]

    def _sizes(self) -> list[int]:
        """A Zarr store has no size of its own, but that of its arrays' objects."""
        objects = {column.array.file for column in self._columns()}
        files = zip(self.files, super()._sizes(), strict=True)
        return [
            size or sum(each.size for each in objects if each and each.path.startswith(path + "/"))
            for (path, _), size in files
        ]

    def _located(self, name: str) -> Located | None:
        found = [as_rows(part.columns[name]) for part in self._tables]
        columns = [column for column in found if column]
        if [column.rows for column in columns] != [part.rows for part in self._tables]:
            return None
        if self._agreed(name).recodings:
            return None
        self._check([member for column in columns for member in _unchecked(column)])
        bounds, count = np.cumsum([0, *(column.rows for column in columns)]), len(columns)
        return Located(columns, bounds, np.arange(count), np.zeros(count, np.int64))

    def _choices(self) -> Any:
        described: list[Any] = [self._origin]
        for column in self._columns():
            described += column.array.contents()
            if column.decoder:
                described += [a for a in column.decoder[1] if isinstance(a, np.ndarray)]
        entries = (entry for part in self._tables for entry in part.columns.values())
        return digest(*described, *(entry.offsets for entry in entries if isinstance(entry, Runs)))

    def _release(self) -> None:
        if "_checks" in vars(self):
            self._checks.cancel()
        super()._release()
        # An external link leads to a file of its own.
        for file in filter(None, {column.array.file for column in self._columns()}):
            file.release()


def _raise_alarm(owner: Callable[[], Source | None], damage: str) -> None:
    if (source := owner()) is not None:
        source._damage = damage
        BareSource._alarms += 1


def _unchecked(column: Column) -> Sequence[StoredBytes]:
    """The zip members that it lies in, unless the core sees them whole and checks them itself."""
    grid = column.array.stored
    if not isinstance(grid, Grid) or grid.crc32 is None or grid.filters:
        return column.members
    if grid.chunk_size <= _core.LARGEST_CHECKED_ARRAY and not grid.file.remote:
        return ()
    _, offset, size, _ = CHUNK.unpack(grid.chunks)
    return [StoredBytes(grid.file, offset, size, size, crc32=grid.crc32)]


def _sample_of(column: Column) -> Any:
    stored = column.array.stored
    if isinstance(stored, Grid):
        chunks = sorted(CHUNK.iter_unpack(stored.chunks))
        return [sample_of(stored.file, *chunk[1:3]) for chunk in chunks[len(chunks) // 2 :][:1]]
    arrays = [stored, *(column.decoder[1][:1] if column.decoder else ())]
    return digest(*(_spread(each) for each in arrays if isinstance(each, np.ndarray)))


def _spread(values: np.ndarray) -> np.ndarray:
    """Some of them, at places that keep to no column."""
    places = np.arange(_SAMPLED_VALUES) * (values.size * _GOLDEN // 2**32 | 1) % max(values.size, 1)
    return np.asarray(values.flat[places] if values.size > _SAMPLED_VALUES else values)


def _is_of_one_sample(name: str, entries: list[Entry | None]) -> bool:
    """A single value is a setting, unless it is named as a label is or differs between files."""
    values = [entry.value for entry in entries if isinstance(entry, SingleValue) and entry.value]
    if values and _LABEL.fullmatch(name):
        return True
    read = (
        repr(native.read_column(value).tolist()) for value in (values if len(values) > 1 else ())
    )
    first = next(read, None)
    return any(other != first for other in read)
