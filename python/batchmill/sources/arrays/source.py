"""The source over the tables of many files."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.advice import warn
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.sources.arrays import native
from batchmill.sources.arrays.agreement import common_schema
from batchmill.sources.arrays.tables import Column, Part, SlowColumn, Unreadable
from batchmill.sources.source import Skipped, Source, digest
from batchmill.sources.stored import StoredSource


def describe_files(
    paths: Iterable[str], describe: Callable[[_core.File], Part], skip: bool
) -> tuple[list[Part], list[Skipped]]:
    """Describes each file. With `skip`, those found damaged are listed instead."""
    parts, skipped = [], []
    for path in paths:
        try:
            parts.append(describe(_core.File(os.fsencode(path))))
        except CorruptDataError as error:
            if not skip:
                raise
            skipped.append(Skipped(path, str(error)))
    return parts, skipped


class PartlyReadable(Source):
    """A source whose files may hold more columns than it can read. Its schema leaves those out."""

    _unreadable: dict[str, Unreadable]

    def select(
        self, columns: str | Iterable[str] | Mapping[str, str | Iterable[str]], dtype: Any = None
    ) -> Source:
        if self._unreadable:
            if isinstance(columns, Mapping):
                columns = {k: v if isinstance(v, str) else list(v) for k, v in columns.items()}
                named = [n for v in columns.values() for n in ([v] if isinstance(v, str) else v)]
            else:
                columns = named = [columns] if isinstance(columns, str) else list(columns)
            for name in named:
                if name in self._unreadable:
                    raise UnsupportedError(self._unreadable[name].reason)
        return super().select(columns, dtype)

    select.__doc__ = Source.select.__doc__

    @cached_property
    def _native(self) -> _core.Source:
        reasons = {name: c.reason for name, c in self._unreadable.items() if c.has_rows}
        if reasons and not self._schema:
            raise UnsupportedError(next(iter(reasons.values())))
        if reasons:
            warn(
                f"Batches leave out {list(reasons)}; select() the columns that you want to silence "
                f"this. {next(iter(reasons.values()))}"
            )
        return self._build(list(self._schema))


class ArraySource(PartlyReadable, StoredSource):
    """`origin` is whatever chose the data among all that the files hold, beyond its names.

    `cure` says how to choose columns, for the error that files which disagree give.
    """

    def __init__(
        self, parts: list[Part], skipped: list[Skipped], cure: str, origin: Any = None
    ) -> None:
        self._origin = origin
        # A file without rows says little about types, so it has a voice only among its like.
        self._tables = [p for p in parts if p.rows > 0] or [p for p in parts if p.columns][:1]
        schema, self._unreadable = common_schema(self._tables, cure)
        super().__init__(schema, [(part.file, part.rows) for part in parts], skipped)

    def _build(self, names: list[str]) -> _core.Source:
        return native.build({name: self._schema[name] for name in names}, self._tables)

    def _slow_paths(self, names: list[str]) -> list[str]:
        reasons: dict[str, str] = {}
        for part in self._tables:
            for name in names:
                if isinstance(column := part.columns[name], SlowColumn):
                    reasons.setdefault(name, f"column {name!r} {column.reason}")
        return list(reasons.values())

    def _columns(self) -> list[Column]:
        return [c for part in self._tables for c in part.columns.values() if isinstance(c, Column)]

    def _choices(self) -> Any:
        described: list[Any] = [self._origin]
        for column in self._columns():
            array = column.array
            described += [array.values] if array.file is None else [array.file.version]
            if column.decoder:
                described += [a for a in column.decoder[1] if isinstance(a, np.ndarray)]
        return digest(*described)

    def _release(self) -> None:
        super()._release()
        for column in self._columns():  # An external link leads to a file of its own.
            if column.array.file is not None:
                column.array.file.release()
