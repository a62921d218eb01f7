"""Where a store's objects lie: in a folder, in a zip file, in a bucket or on a web server."""

import abc
import contextlib
import errno
import glob
import os
import zlib
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from batchmill import _core
from batchmill.errors import Error
from batchmill.storage.access import Access, Found, file_at, is_remote
from batchmill.storage.files import OpenFile, as_remote
from batchmill.storage.joined import FileList, JoinedFile
from batchmill.storage.names import names_in
from batchmill.storage.paths import Paths, expand_paths, listed, local_matches
from batchmill.storage.shards import check_copies, check_shards, check_splits
from batchmill.storage.stored_bytes import StoredBytes, mismatch
from batchmill.storage.urls import address_of, inside, is_url, shown
from batchmill.storage.zip import zip_member, zip_members

DOCUMENTS = ("zarr.json", ".zarray", ".zgroup", ".zattrs")
_LARGEST_DOCUMENT = 1 << 30


class Objects(NamedTuple):
    """Some objects as one file, with the offset and size of each by its key."""

    file: _core.File
    extents: dict[str, tuple[int, int]]
    members: Sequence[StoredBytes] = ()  # Those of a zip file that have a checksum.
    deflated: Container[str] = ()  # The keys of those that a zip file compresses.

    def read(self, extents: list[tuple[int, int]]) -> list[bytes]:
        if remote := as_remote(self.file):
            from batchmill.storage.remote.event_loop import run, together

            return list(map(bytes, run(together, (remote.read(*each) for each in extents))))
        return [self.file.read_local(*extent) for extent in extents]


class Store(abc.ABC):
    """A `folder` is empty or ends in a slash."""

    def __init__(self, path: str) -> None:
        self.path = path

    @abc.abstractmethod
    def documents(self, folders: list[str], names: Iterable[str]) -> list[dict[str, bytes]]:
        """Those with these names that each folder has."""

    @abc.abstractmethod
    def folders(self, folder: str) -> list[str] | None:
        """The names of those in it; None where that cannot be known."""

    @abc.abstractmethod
    def objects(self, folder: str, possible: Callable[[], Iterable[str]]) -> Objects:
        """All below it. Where they cannot be listed, each `possible` key is asked about."""

    def file(self) -> _core.File:
        """What stands for the store among a source's files."""
        return JoinedFile(FileList.of(self.path, [], []))


def end_to_end(sizes: dict[str, int]) -> dict[str, tuple[int, int]]:
    extents, offset = {}, 0
    for key, size in sizes.items():
        extents[key], offset = (offset, size), offset + size
    return extents


class _Folder(Store):
    def documents(self, folders: list[str], names: Iterable[str]) -> list[dict[str, bytes]]:
        def read(path: str) -> bytes:
            with open(path, "rb") as file:
                return file.read()

        places = ({name: f"{self.path}/{folder}{name}" for name in names} for folder in folders)
        return [
            {n: read(path) for n, path in each.items() if os.path.lexists(path)} for each in places
        ]

    def folders(self, folder: str) -> list[str]:
        path = f"{self.path}/{folder}"
        return (
            [entry.name for entry in os.scandir(path) if entry.is_dir()]
            if os.path.isdir(path)
            else []
        )

    def objects(self, folder: str, possible: Callable[[], Iterable[str]]) -> Objects:
        def refuse(error: OSError) -> None:
            raise error

        root = f"{self.path}/{folder}"
        walked = os.walk(root, onerror=refuse, followlinks=True)
        paths = sorted(os.path.join(at, name) for at, _, names in walked for name in names)
        facts = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)]
        sizes = {path[len(root) :]: size for path, (size, _) in zip(paths, facts, strict=True)}
        return Objects(JoinedFile(FileList.of(root, paths, facts)), end_to_end(sizes))


class _Zip(Store):
    def __init__(self, file: _core.File) -> None:
        super().__init__(file.path)
        self._file = file
        with OpenFile(file) as data:
            self._members = {n: m for n, m in zip_members(data).items() if not n.endswith("/")}

    def documents(self, folders: list[str], names: Iterable[str]) -> list[dict[str, bytes]]:
        with OpenFile(self._file) as data:

            def read(key: str) -> bytes:
                stored = zip_member(data, self._members[key])
                document = data.read(stored, 0, stored.size, f"{self.path}, {key!r}")
                if stored.crc32 not in (None, zlib.crc32(document)):
                    raise mismatch(stored)
                return document

            return [{n: read(f + n) for n in names if f + n in self._members} for f in folders]

    def folders(self, folder: str) -> list[str]:
        keys = (key[len(folder) :] for key in self._members if key.startswith(folder))
        return list({key.partition("/")[0] for key in keys if "/" in key})

    def objects(self, folder: str, possible: Callable[[], Iterable[str]]) -> Objects:
        with OpenFile(self._file) as data:
            members = self._members.items()
            stored = {
                n[len(folder) :]: zip_member(data, m) for n, m in members if n.startswith(folder)
            }
        extents = {key: (each.offset, each.stored_size) for key, each in stored.items()}
        checked = [each for each in stored.values() if each.crc32]
        return Objects(self._file, extents, checked, {key for key in stored if stored[key].filters})

    def file(self) -> _core.File:
        return self._file


class _Remote(Store):
    def __init__(self, url: str, access: Access) -> None:
        from batchmill.storage.remote.listing import Listing

        super().__init__(shown(url))
        self._access, self._listing = access, Listing(access)
        self._root, self._can_list = url, address_of(url).can_list

    def documents(self, folders: list[str], names: Iterable[str]) -> list[dict[str, bytes]]:
        from batchmill.storage.remote.objects import download_all

        urls = [inside(self._root, folder + name) for folder in folders for name in names]
        answers, found = iter(download_all(urls, self._access, _LARGEST_DOCUMENT)), []
        for _ in folders:
            own = dict(zip(names, answers, strict=False))
            found.append({name: data for name, data in own.items() if isinstance(data, bytes)})
            # Without the right to list, a service denies access to what is missing.
            absent = FileNotFoundError | PermissionError if found[-1] else FileNotFoundError
            for error in own.values():
                if isinstance(error, OSError) and not isinstance(error, absent):
                    raise error
        return found

    def folders(self, folder: str) -> list[str] | None:
        return self._listing.folders(inside(self._root, folder)) if self._can_list else None

    def objects(self, folder: str, possible: Callable[[], Iterable[str]]) -> Objects:
        from batchmill.storage.remote.joined import joined_file

        root, listing = inside(self._root, folder), self._listing
        if self._can_list:
            keys = {url: url[len(root) :] for url in listing.below([root[:-1]])}
        else:
            keys = {inside(root, key): key for key in possible()}
            keys = {url: keys[url] for url in listing.present(keys)}
        objects = [listing.seen[url] for url in sorted(keys)]
        sizes = {keys[seen.url]: seen.stat.size for seen in objects}
        return Objects(joined_file(shown(root), objects, self._access), end_to_end(sizes))


def store_at(path: str, access: Access) -> Store:
    path = path.url if isinstance(path, Found) else path
    if os.path.isdir(path):
        return _Folder(path.rstrip("/") or "/")
    if not is_url(path) or shown(path).endswith(".zip"):
        return _Zip(file_at(expand_paths(path, access)[0]))
    return _Remote(path.rstrip("/"), access)


def store_paths(paths: Paths, access: Access) -> list[str]:
    """Each store that a path, a glob or a range stands for."""
    found, stores = {}, []
    for given in listed(paths):
        path = given.url if isinstance(given, Found) else given
        if is_url(path) and not os.path.exists(path):
            from batchmill.storage.remote.listing import Listing

            is_glob = glob.has_magic(path) and address_of(path).can_list
            matches = (
                sorted(Listing(access).matches([path.rstrip("/")])[0].paths) if is_glob else None
            )
            matches = names_in(path) or [path] if matches is None else matches
        else:
            names = names_in(path) if not os.path.exists(path) else []
            matches = [each for name in names or [path] for each in _local(name)]
        if not matches:
            raise FileNotFoundError(errno.ENOENT, "No store matches", shown(path))
        if glob.has_magic(shown(path)):
            check_splits(path, matches)
        found[path] = matches
        stores += matches
    patterns = {
        store: os.path.basename(path)
        for path in found
        if glob.has_magic(shown(path))
        for store in found[path]
    }
    check_shards({**patterns})
    check_copies(found, patterns)
    return stores


def are_stores(given: list[str], access: Access) -> bool:
    """Whether the first path leads to a Zarr store. Files that were found already are not asked."""
    if is_remote(given[0]) and not given[0].endswith(".zip"):
        return False
    with contextlib.suppress(FileNotFoundError, PermissionError, NotADirectoryError, Error):
        first = store_paths(given[:1], access)[0]
        if os.path.isdir(first) or is_url(first) or first.endswith(".zip"):
            return bool(store_at(first, access).documents([""], DOCUMENTS)[0])
    return False


def _local(path: str) -> list[str]:
    path = path if os.path.exists(path) else os.path.expanduser(path)
    if os.path.exists(path):
        return [path]
    if matches := sorted(local_matches(path).paths):
        return matches
    raise FileNotFoundError(errno.ENOENT, "No store matches", path)
