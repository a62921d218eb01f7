"""The store inside a zip file, whose paths are the file's, a slash and a member's name."""

import errno
from collections.abc import Callable, Iterable, Iterator

from batchmill import _core
from batchmill.storage.files import OpenFile
from batchmill.storage.store import Store, Together, in_walking_order
from batchmill.storage.zip import zip_member, zip_members


class Zipped(Store):
    def __init__(self, file: _core.File) -> None:
        self.file = file
        with OpenFile(file) as data:
            members = zip_members(data).items()
        self._members = {f"{file.path}/{n}": each for n, each in members if not n.endswith("/")}

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        inside = (path[len(folder) :] for path in self._members if path.startswith(folder))
        parts = sorted({path.partition("/")[:2] for path in inside})
        return [n for n, slash in parts if not slash], [n for n, slash in parts if slash]

    def below(self, folders: list[str], keeps: Callable[[str], bool] = bool) -> Iterator[str]:
        for folder in folders:
            inside = (path for path in self._members if path.startswith(folder))
            yield from in_walking_order(
                path for path in inside if all(map(keeps, path[len(folder) :].split("/")))
            )

    def present(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if path in self._members]

    def read(self, paths: list[str], limit: int) -> list[bytes | OSError]:
        with OpenFile(self.file) as data:
            return [self._read(data, path, limit) for path in paths]

    def together(self, name: str, paths: list[str]) -> Together:
        with OpenFile(self.file) as data:
            stored = {path: zip_member(data, self._members[path]) for path in paths}
        return Together(
            self.file,
            {path: (each.offset, each.stored_size) for path, each in stored.items()},
            [each for each in stored.values() if each.crc32],
            {path for path, each in stored.items() if each.filters},
        )

    def _read(self, data: OpenFile, path: str, limit: int) -> bytes | OSError:
        if path not in self._members:
            return FileNotFoundError(errno.ENOENT, "No such member", path)
        stored = zip_member(data, self._members[path])
        return data.read_checked(stored, path) if stored.size <= limit else b""
