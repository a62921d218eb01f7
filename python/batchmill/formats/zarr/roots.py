"""Which Zarr stores some paths stand for, and the documents and chunks below each one's root."""

import contextlib
import errno
import glob
import os
from collections.abc import Callable, Iterable

from batchmill import _core
from batchmill.errors import Error
from batchmill.storage.access import Access, file_at, is_remote
from batchmill.storage.joined import FileList, JoinedFile
from batchmill.storage.names import names_in
from batchmill.storage.paths import Paths, expand_paths, listed
from batchmill.storage.shards import check_copies, check_shards, check_splits
from batchmill.storage.store import Store, Together
from batchmill.storage.stores import spelled, store_of
from batchmill.storage.urls import inside, is_url, shown
from batchmill.storage.zip_store import Zipped

DOCUMENTS = ("zarr.json", ".zarray", ".zgroup", ".zattrs")
_LARGEST_DOCUMENT = 1 << 30


class ZarrRoot:
    """A folder or a zip file. A `folder` below it is empty or ends in a slash."""

    def __init__(self, path: str, access: Access) -> None:
        self._url = spelled(path).rstrip("/") or "/"
        self._store: Store = store_of(self._url, access)
        self.path = shown(self._url)
        self.file: _core.File  # What stands for it among a source's files.
        is_zip = self.path.endswith(".zip") if is_url(self._url) else not os.path.isdir(self._url)
        if is_zip:
            self._store = Zipped(file_at(expand_paths(self._url, access)[0]))
            self.file = self._store.file
            self._url = self.file.path
        else:
            self.file = JoinedFile(FileList.of(self.path, [], []))

    def documents(self, folders: list[str], names: Iterable[str]) -> list[dict[str, bytes]]:
        """Those with these names that each folder has."""
        paths = [self._at(folder + name) for folder in folders for name in names]
        answers, found = iter(self._store.read(paths, _LARGEST_DOCUMENT)), []
        for _ in folders:
            own = dict(zip(names, answers, strict=False))
            found.append({name: data for name, data in own.items() if isinstance(data, bytes)})
            may_deny = found[-1] and self._store.denies_missing
            absent = FileNotFoundError | PermissionError if may_deny else FileNotFoundError
            for error in own.values():
                if isinstance(error, OSError) and not isinstance(error, absent):
                    raise error
        return found

    def folders(self, folder: str) -> list[str] | None:
        """The names of those in it; None where that cannot be known."""
        if not self._store.can_list(self._url):
            return None
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return self._store.entries(self._at(folder))[1]
        return []

    def objects(self, folder: str, possible: Callable[[], Iterable[str]]) -> Together:
        """All below it, by key. Where they cannot be listed, each `possible` key is asked about."""
        top = self._at(folder)
        if self._store.can_list(top):
            keys = {path: path[len(top) :] for path in self._store.below([top])}
        else:
            keys = {self._at(folder + key): key for key in possible()}
            keys = {path: keys[path] for path in self._store.present(keys)}
        found = self._store.together(shown(top), sorted(keys))
        return found._replace(
            extents={keys[path]: extent for path, extent in found.extents.items()},
            deflated={key for path, key in keys.items() if path in found.deflated},
        )

    def _at(self, key: str) -> str:
        return f"{self._url}/{key}" if self._store.can_list(self._url) else inside(self._url, key)


def store_paths(paths: Paths, access: Access) -> list[str]:
    """Each store that a path, a glob or a range stands for."""
    given = list(map(spelled, listed(paths)))
    found = {path: _matches(path, access) for path in given}
    globs = [path for path in found if glob.has_magic(shown(path))]
    for path in globs:
        check_splits(path, found[path])
    patterns = {store: os.path.basename(path) for path in globs for store in found[path]}
    check_shards({**patterns})
    check_copies(found, patterns)
    return [store for path in given for store in found[path]]


def are_stores(given: list[str], access: Access) -> bool:
    """Whether the first path leads to a Zarr store. Files that were found already are not asked."""
    if is_remote(given[0]) and not given[0].endswith(".zip"):
        return False
    with contextlib.suppress(FileNotFoundError, PermissionError, NotADirectoryError, Error):
        first = store_paths(given[:1], access)[0]
        if os.path.isdir(first) or is_url(first) or first.endswith(".zip"):
            return bool(ZarrRoot(first, access).documents([""], DOCUMENTS)[0])
    return False


def _matches(path: str, access: Access) -> list[str]:
    """Unlike a folder of files, a store is not looked into."""
    if os.path.exists(path):
        return [path]
    if names := names_in(path):
        return [match for name in names for match in _matches(name, access)]
    store = store_of(path, access)
    if is_url(path) and not (glob.has_magic(path) and store.can_list(path)):
        return [path]
    if found := store.matches([path.rstrip("/") if is_url(path) else path])[0].paths:
        return sorted(found)
    raise FileNotFoundError(errno.ENOENT, "No store matches", shown(path))
