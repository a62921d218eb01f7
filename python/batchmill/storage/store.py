"""Where files lie. What is written above a `Store` works on disks, in buckets and in zip files."""

import abc
import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from batchmill import _core
from batchmill.storage.joined import FileList
from batchmill.storage.manifest import Published
from batchmill.storage.names import Matches
from batchmill.storage.stored_bytes import StoredBytes


class Together(NamedTuple):
    """Some files as one, with the offset and size of each."""

    file: _core.File
    extents: dict[str, tuple[int, int]]
    members: Sequence[StoredBytes] = ()  # Those of a zip file that have a checksum.
    deflated: Container[str] = ()  # Those that a zip file compresses.


class Store(abc.ABC):
    """It lasts for one opening, and may remember what it has seen. Paths are whole ones, and a
    folder's ends in a slash. Whatever takes many asks about all at once."""

    # Without the right to list, a service denies access to what is missing.
    denies_missing = False

    def can_list(self, path: str) -> bool:
        return True

    @abc.abstractmethod
    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        """The names of its files and of its folders, sorted. A broken link is among the files."""

    @abc.abstractmethod
    def below(self, folders: list[str], keeps: Callable[[str], bool] = bool) -> Iterator[str]:
        """The files at any depth, a folder at a time and sorted. `keeps` is asked of each name."""

    @abc.abstractmethod
    def present(self, paths: Iterable[str]) -> list[str]:
        """Those that are files."""

    @abc.abstractmethod
    def read(self, paths: list[str], limit: int) -> list[bytes | OSError]:
        """Each one's bytes or its error. One of over `limit` bytes reads as empty."""

    @abc.abstractmethod
    def together(self, name: str, paths: list[str]) -> Together:
        """Of files that were listed or found present."""


class FileStore(Store):
    """One whose files can be opened by themselves, and named by users."""

    @abc.abstractmethod
    def matches(self, paths: list[str]) -> list[Matches]:
        """What each name, folder, glob or range stands for. A name that exists wins over any
        other reading of it."""

    @abc.abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abc.abstractmethod
    def facts(self, path: str) -> tuple[int, int]:
        """The size and the time of a file that was matched or listed."""

    @abc.abstractmethod
    def file(self, path: str, name: str = "", published: Published | None = None) -> _core.File:
        """A remote one may go by another `name`, and take its metadata from a published index."""

    @abc.abstractmethod
    def joined(self, files: FileList, paths: list[str]) -> _core.File:
        """Those files, end to end. `paths` are theirs in full."""

    def together(self, name: str, paths: list[str]) -> Together:
        facts = list(map(self.facts, paths))
        sizes = [size for size, _ in facts]
        extents = zip(itertools.accumulate(sizes, initial=0), sizes, strict=False)
        file = self.joined(FileList.of(name, paths, facts), paths)
        return Together(file, dict(zip(paths, extents, strict=True)))


def in_walking_order(paths: Iterable[str]) -> list[str]:
    return sorted(paths, key=lambda path: path.rpartition("/"))
