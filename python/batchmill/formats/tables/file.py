"""One file of a table, or a table in memory."""

import abc
from collections.abc import Callable
from typing import ClassVar

from batchmill import _core
from batchmill.base.caching import Caching
from batchmill.base.digest import digest
from batchmill.formats.tables.types import Stored
from batchmill.sources.findings import Findings
from batchmill.storage.access import file_at
from batchmill.storage.index_cache import load_derived, store_derived
from batchmill.storage.manifest import Published, PublishedRecords

_WORTH_CACHING = 16 << 20


class TableFile(Caching, abc.ABC):
    """Opening it reads its schema and counts its rows."""

    file: _core.File | None = None
    path = "a table in memory"
    slow_path = ""  # Why it is not read in place.
    rows: int
    stored: dict[str, Stored]
    notes: dict[bytes, bytes]  # The schema's metadata.
    unsure: dict[str, int]  # By leaf, a bit for each level that only its values tell to be missing.

    @abc.abstractmethod
    def pieces(self, names: list[str], stop: _core.Stop) -> dict[str, _core.Pieces]:
        """Of these leaves."""

    @abc.abstractmethod
    def codec(self, name: str) -> str: ...

    def unchecked(self, pieces: dict[str, _core.Pieces]) -> str:
        """What of these could be damaged unseen."""
        return f"the values of {self.path}: Arrow files have no checksums"


class IndexedTable(TableFile):
    """One in a file, where its pages or batches have to be found."""

    TAG: ClassVar[str]
    file: _core.File
    checksum: int

    @abc.abstractmethod
    def __init__(self, file: _core.File, published: Published | None = None) -> None: ...

    @abc.abstractmethod
    def index(self, stop: _core.Stop) -> bytes: ...

    @classmethod
    def check(cls, path: str, found: Findings, stop: _core.Stop) -> None:
        """Decodes every page or batch of every column."""
        table, pieces = cls(file_at(path)), dict[str, _core.Pieces]()
        for name, stored in table.stored.items():
            if stored.leaf.reason:
                found.unchecked[stored.leaf.reason] = None
            elif stored.leaf.has_values:
                with found.going_on():
                    pieces |= table.pieces([name], stop)
                    for fault in pieces[name].faults(stop):
                        found.fault(fault)
        if not found.faults and (what := table.unchecked(pieces)):
            found.unchecked[what] = None

    @classmethod
    def publish(cls, file: _core.File, stop: _core.Stop) -> Published:
        table, survey = cls(file), (0, False, "", ())
        records = PublishedRecords(
            table.rows, "none", table.index(stop), "", 0, (), table.checksum, survey
        )
        return Published(file.size, cls.TAG, records=records)


def published_index(entry: Published | None, tag: str, checksum: int) -> bytes | None:
    """What was published of the file, if that had the same checksum."""
    is_ours = entry and entry.tag == tag and entry.records and entry.records.edges == checksum
    return entry.records.blocks if is_ours and entry and entry.records else None


def remembered(file: _core.File, what: object, find: Callable[[], bytes]) -> bytes:
    """Through the index cache, unless the file is small and local."""
    if not file.remote and file.size < _WORTH_CACHING:
        return find()
    known_as = digest(file.location, file.version, what)
    if (found := load_derived("pages", known_as)) is None:
        store_derived("pages", known_as, found := find())
    return found
