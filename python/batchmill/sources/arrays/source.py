"""The source over the tables of many files."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.base.messages import warn
from batchmill.base.progress import REMOTE_WORK, map_files
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.schema import as_dtype, is_real, with_dtype
from batchmill.sources.arrays import native
from batchmill.sources.arrays.agreement import Refused, caveats, common_schema, including
from batchmill.sources.arrays.axes import as_rows
from batchmill.sources.arrays.tables import (
    Column,
    OnRequest,
    Part,
    Runs,
    SlowColumn,
    Unreadable,
    leaves_of,
)
from batchmill.sources.source import Skipped, Source
from batchmill.sources.stored import StoredSource
from batchmill.sources.views.select import Casts
from batchmill.sources.views.view import Located
from batchmill.storage.access import file_at, is_remote
from batchmill.storage.files import as_remote
from batchmill.storage.signatures import other_format


def describe_files(
    paths: list[str], describe: Callable[[_core.File], list[Part]], expected: str, skip: bool
) -> tuple[list[Part], list[Skipped]]:
    """Describes each file of the `expected` format. With `skip`, those that are damaged, or of
    another format than the rest, are listed instead."""
    strays = []

    def sound_parts(file: _core.File) -> list[Part]:
        parts = describe(file)
        for entry in (entry for part in parts if skip for entry in part.columns.values()):
            # Else one file's damage would cost every file that column.
            if isinstance(entry, Refused) and isinstance(entry.error, CorruptDataError):
                raise entry.error
        return parts

    def described(path: str, _: object = None) -> list[Part] | Skipped:
        remote = as_remote(file := file_at(path))
        try:
            return (
                remote.opening(lambda: sound_parts(file), _is_all_fetched)
                if remote
                else sound_parts(file)
            )
        except CorruptDataError as error:
            other = other_format(file, expected)
            if other:
                strays.append(stray := UnsupportedError(f"{path}: {other}"))
            if not skip:
                raise stray if other else error from error.__cause__
            return Skipped(str(path), other or str(error))
        finally:
            if remote:
                remote.release()

    if any(map(is_remote, paths)):
        results = map_files(described, paths, [REMOTE_WORK], "Opening")
    else:
        results = [described(path) for path in paths]
    parts = [part for each in results if isinstance(each, list) for part in each]
    skipped = [each for each in results if isinstance(each, Skipped)]
    if strays and len(strays) == len(skipped) and not parts:
        raise strays[0]
    return parts, skipped


def _is_all_fetched(parts: list[Part]) -> bool:
    """Whether none of their values came from the metadata."""
    return all(
        isinstance(entry, Unreadable | OnRequest)
        or (isinstance(entry, Column) and entry.array.file)
        for part in parts
        for entry in part.columns.values()
    )


class ArraySource(StoredSource):
    """`origin` is whatever chose the data among all that the files hold, beyond its names.

    `cure` says how to choose columns, for the error that files which disagree give.
    """

    def __init__(
        self, parts: list[Part], skipped: list[Skipped], cure: str, origin: Any = None
    ) -> None:
        self._cure, self._origin = cure, origin
        self._told: set[str] = set()  # The columns whose caveats have been given.
        # A file without rows says little about types, so it has a voice only among its like.
        self._tables = [p for p in parts if p.rows > 0] or [p for p in parts if p.columns][:1]
        schema, self._omitted, self._mixed = common_schema(self._tables, cure)
        super().__init__(schema, [(part.file, part.rows) for part in parts], skipped)

    def _build(self, names: list[str]) -> _core.Source:
        if mixed := [self._mixed[name] for name in names if name in self._mixed]:
            raise SchemaError(mixed[0])
        for name, caveat in caveats(self._tables, set(names) - self._told).items():
            warn(caveat)
            self._told.add(name)
        return native.build({name: self._schema[name] for name in names}, self._tables)

    def _including(self, casts: Casts) -> Source:
        named = [name for name in casts if name in self._omitted]
        if not named and self._mixed.keys().isdisjoint(casts):
            return self
        wider = copy.copy(self)
        wider._tables = [including(part, named) for part in self._tables]
        wider._schema, wider._omitted, wider._mixed = common_schema(wider._tables, self._cure)
        for name in wider._mixed.keys() & casts.keys():
            wanted, *others = casts[name]  # By way of a second dtype, values might be rounded.
            if others or wanted is None or not is_real(as_dtype(wanted)):
                raise SchemaError(wider._mixed[name])
            wider._schema[name] = with_dtype(wider._schema[name], as_dtype(wanted))
            del wider._mixed[name]
        return wider

    def _left_out(self) -> dict[str, str]:
        return {name: entry.reason for name, entry in self._omitted.items() if entry.missed}

    def _slow_paths(self, names: list[str]) -> list[str]:
        reasons: dict[str, str] = {}
        for part in self._tables:
            for name in names:
                for column in leaves_of(part.columns[name]):
                    if isinstance(column, SlowColumn):
                        reasons.setdefault(name, f"column {name!r} {column.reason}")
        return list(reasons.values())

    def _columns(self) -> list[Column]:
        entries = (entry for part in self._tables for entry in part.columns.values())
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
        super()._release()
        # An external link leads to a file of its own.
        for file in filter(None, {column.array.file for column in self._columns()}):
            file.release()
