"""What sources over files of records have in common."""

import abc
import itertools
from collections.abc import Callable
from functools import cached_property
from typing import Any

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.errors import CorruptDataError
from batchmill.schema import Spec
from batchmill.sources.bare import Skipped, Way
from batchmill.sources.stored import StoredSource, skips_damage
from batchmill.storage.access import Access, Found, file_at
from batchmill.storage.files import as_remote, edges_of
from batchmill.storage.signatures import stray_files


class IndexedFile(_core.RecordFile):
    """It keeps the Python object of its file, which a remote one needs to be read."""

    def __init__(self, file: _core.File, index: _core.RecordIndex, framing: _core.Framing) -> None:
        super().__init__(file, index, framing)
        self.file = file


class RecordSource(StoredSource):
    """Indexed files. The indexes are not pickled: another process finds them in the cache."""

    def __init__(
        self,
        paths: list[str],
        on_error: str,
        find_schema: Callable[[], dict[str, Spec]],
        expected: str | None,
    ) -> None:
        """`find_schema` is called once `_record_files` can be used. `expected` names the format of
        the files, if it is a well-known one."""
        self._skip = skips_damage(on_error)
        self._access = next((path.access for path in paths if isinstance(path, Found)), Access())
        files = [file_at(path) for path in paths]
        strays = stray_files(files, expected, self._skip) if expected else {}
        own = [file for file in files if file not in strays]
        indexed = list(zip(own, self._index(own), strict=True))
        notes = {file: index.damage for file, index in indexed}
        notes |= {file: [reason] for file, reason in strays.items()}
        self._skipped = [Skipped(file.path, note) for file in files for note in notes[file]]
        indexed = [(file, index) for file, index in indexed if index.records or not index.damage]
        framing = self._framing()
        self._record_files = [IndexedFile(file, index, framing) for file, index in indexed]
        starts = itertools.accumulate((index.records for _, index in indexed), initial=0)
        self._gaps = [
            start + gap
            for (_, index), start in zip(indexed, starts, strict=False)
            for gap in index.gaps or ()
        ]
        self._file_bytes = [file.bytes for file in self._record_files]
        parts = [(file, index.records) for file, index in indexed]
        super().__init__(find_schema(), parts, self._skipped)
        for file in filter(as_remote, files):
            file.release()

    @abc.abstractmethod
    def _framing(self) -> _core.Framing: ...

    @abc.abstractmethod
    def _index(self, files: list[_core.File]) -> list[_core.RecordIndex]: ...

    @cached_property
    def _record_files(self) -> list[IndexedFile]:
        files = [file for file, _ in self._parts if file is not None]
        record_files = []
        for file, index, (_, rows) in zip(files, self._index(files), self._parts, strict=True):
            if index.records != rows:
                raise CorruptDataError(
                    f"{file.path}: it has {index.records} records, but had {rows} when the source "
                    "was opened. Open the source again"
                )
            record_files.append(IndexedFile(file, index, self._framing()))
        return record_files

    def _parsed_by(self, parser: _core.Parser, parsing: object = None) -> _core.Source:
        """Sources with the same `parsing` make the same of any record, and are read as one."""
        reading = digest(self._kind(), parsing) if parsing else ""
        return _core.records(self._record_files, self._framing(), parser, reading)

    def _build_outline(self) -> _core.Source:
        return _core.outline([rows for _, rows in self._parts], self._gaps)

    def _sample_of(self, file: _core.File) -> int:
        published = (remote := as_remote(file)) and remote.published
        return published.records.edges if published and published.records else edges_of(file)

    def _layout_key(self) -> str:
        return digest(super()._layout_key(), self._file_bytes)

    def _storage(self) -> list[Way]:
        codecs = dict.fromkeys(file.index.compression.name for file in self._record_files)
        return [
            Way(name, () if codec == "none" else (codec,))
            for codec in codecs
            for name in self._schema
        ]

    def _choices(self) -> Any:
        return self._skipped
