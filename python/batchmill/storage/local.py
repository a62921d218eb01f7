"""The store of this machine's file systems."""

import errno
import functools
import glob
import os
import stat
from collections.abc import Callable, Iterable, Iterator

from batchmill import _core
from batchmill.storage.joined import FileList, JoinedFile
from batchmill.storage.manifest import Published
from batchmill.storage.names import Matches, names_in
from batchmill.storage.store import FileStore, in_walking_order


class Local(FileStore):
    def matches(self, paths: list[str]) -> list[Matches]:
        return list(map(_match, paths))

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        with os.scandir(folder) as listed:
            entries = sorted((entry.name, entry.is_dir()) for entry in listed)
        return [n for n, is_dir in entries if not is_dir], [n for n, is_dir in entries if is_dir]

    def below(self, folders: list[str], keeps: Callable[[str], bool] = bool) -> Iterator[str]:
        """It walks each only when that one's turn comes, and follows links, but not to a folder
        that it is in."""
        for top in folders:
            found = []
            waiting = [(top, {os.path.realpath(os.path.dirname(top[:-1]))})]
            while waiting:
                folder, above = waiting.pop()
                if (real := os.path.realpath(folder)) not in above:
                    files, inner = (filter(keeps, names) for names in self.entries(folder))
                    found += [folder + name for name in files]
                    waiting += [(f"{folder}{name}/", above | {real}) for name in inner]
            yield from in_walking_order(found)

    def present(self, paths: Iterable[str]) -> list[str]:
        return list(filter(os.path.isfile, paths))

    def read(self, paths: list[str], limit: int) -> list[bytes | OSError]:
        return [self._read(path, limit) for path in paths]

    def facts(self, path: str) -> tuple[int, int]:
        status = _regular(path)
        return status.st_size, status.st_mtime_ns

    def file(self, path: str, name: str = "", published: Published | None = None) -> _core.File:
        return _core.File(os.fsencode(path))

    def joined(self, files: FileList, paths: list[str]) -> _core.File:
        return JoinedFile(files)

    def _read(self, path: str, limit: int) -> bytes | OSError:
        try:
            status = _regular(path)
            version = status.st_ino, status.st_size, status.st_ctime_ns
            return _bytes_of(path, *version) if status.st_size <= limit else b""
        except OSError as error:
            if not os.path.lexists(path):
                return FileNotFoundError(errno.ENOENT, error.strerror, path)
            return error if os.path.exists(path) else OSError(errno.EIO, "Broken link", path)


def _regular(path: str) -> os.stat_result:
    if not stat.S_ISREG((status := os.stat(path)).st_mode):
        raise OSError(errno.EINVAL, "This is no regular file", path)
    return status


@functools.lru_cache(1)  # Each of many pools asks for the same published index.
def _bytes_of(path: str, *version: int) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _match(path: str) -> Matches:
    if not os.path.exists(path):
        path = os.path.expanduser(path)
    if os.path.isdir(path):
        return Matches([entry.path for entry in os.scandir(path)], "*", is_folder=True)
    if os.path.exists(path):
        return Matches([path])
    if (found := _glob(path)) or not (names := names_in(path)):
        return Matches(found, os.path.basename(path))
    many = []
    for number, name in enumerate(names):
        many.append(_match(name))
        if not many[-1].paths:
            raise FileNotFoundError(
                errno.ENOENT, f"Shard {number} of {len(names)} is missing", name
            )
    return Matches.joined(many)


def _glob(pattern: str) -> list[str]:
    """Takes the folders that exist as they are spelled, brackets and all."""
    folder = os.path.dirname(pattern)
    while folder != os.path.dirname(folder) and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return list(set(glob.glob(glob.escape(folder) + pattern[len(folder) :], recursive=True)))
