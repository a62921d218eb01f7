"""The store of buckets and web servers."""

import asyncio
import contextlib
import errno
import fnmatch
import glob
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from batchmill import _core
from batchmill.storage.access import Access
from batchmill.storage.joined import FileList
from batchmill.storage.manifest import Published
from batchmill.storage.names import Matches, names_in
from batchmill.storage.remote.client import Client, Stat, client_for
from batchmill.storage.remote.event_loop import run, together
from batchmill.storage.remote.joined import joined_file
from batchmill.storage.remote.objects import Seen
from batchmill.storage.store import FileStore, in_walking_order
from batchmill.storage.urls import address_of, folder_and_name, shown

_HEAD = 4096  # Enough to tell a format.
_WORTH_A_LISTING = 64  # Names in one folder. For fewer, each is asked about.


class Remote(FileStore):
    denies_missing = True

    def __init__(self, access: Access) -> None:
        self._access = access
        self._clients: dict[str, Client] = {}  # By root.
        self._folders: dict[str, asyncio.Task[dict[str, Stat | None]]] = {}
        self.seen: dict[str, Seen] = {}

    def can_list(self, path: str) -> bool:
        return address_of(path).can_list

    def matches(self, paths: list[str]) -> list[Matches]:
        return run(self._match_all, paths)

    def is_folder(self, path: str) -> bool:
        if not self.can_list(path) or glob.has_magic(path) or names_in(path):
            return False
        return path.endswith("/") or self.matches([path])[0].is_folder

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        listed = run(self._list, folder)
        files = sorted(name for name, stat in listed.items() if stat)
        return files, sorted(name[:-1] for name, stat in listed.items() if not stat)

    def below(self, folders: list[str], keeps: Callable[[str], bool] = bool) -> Iterator[str]:
        async def urls_in(folder: str) -> list[str]:
            client = self._client(folder)
            listed = await client.list_below(address_of(folder).key, folder)
            # What is empty may only mark a folder, which the listing of its parent then shows.
            empty = [name.rpartition("/") for name, stat in listed.items() if not stat.size]
            parents = await together(self._list(folder + up + slash) for up, slash, _ in empty)
            for parts, beside in zip(empty, parents, strict=True):
                if f"{parts[2]}/" in beside:
                    del listed["".join(parts)]
            self.seen |= {folder + n: Seen(folder + n, client, stat) for n, stat in listed.items()}
            return in_walking_order(folder + n for n in listed if all(map(keeps, n.split("/"))))

        return itertools.chain.from_iterable(run(together, map(urls_in, folders)))

    def present(self, paths: Iterable[str]) -> list[str]:
        """Only the answer that one does not exist counts as such: a refusal raises."""
        waiting, found = iter(paths), []

        async def take_turns() -> None:
            for url in waiting:
                with contextlib.suppress(FileNotFoundError):
                    self.seen[url] = (await self._see(url))._replace(head=b"")
                    found.append(url)

        run(together, (take_turns() for _ in range(_WORTH_A_LISTING)))
        return found

    def read(self, paths: list[str], limit: int) -> list[bytes | OSError]:
        async def download(url: str) -> bytes | OSError:
            try:
                return await self._client(url).document(address_of(url).key, shown(url), limit)
            except OSError as error:
                return error

        return run(together, map(download, paths))

    def facts(self, path: str) -> tuple[int, int]:
        return self.seen[path].stat.size, 0

    def file(self, path: str, name: str = "", published: Published | None = None) -> _core.File:
        return self.seen[path].file(self._access, published, name)

    def joined(self, files: FileList, paths: list[str]) -> _core.File:
        return joined_file(os.fsdecode(files.name), [self.seen[url] for url in paths], self._access)

    def _client(self, url: str) -> Client:
        root = address_of(url).root
        if root not in self._clients:
            self._clients[root] = client_for(root, self._access.options or {})
        return self._clients[root]

    async def _see(self, url: str) -> Seen:
        client = self._client(url)
        return Seen(url, client, *await client.stat(address_of(url).key, shown(url), _HEAD))

    async def _match_all(self, urls: list[str]) -> list[Matches]:
        folders = Counter(folder_and_name(url)[0] for url in urls if address_of(url).can_list)
        for folder, count in folders.items():
            if count >= _WORTH_A_LISTING:
                await self._list_if_allowed(folder)
        return await together(self._match(url) for url in urls)

    async def _match(self, url: str) -> Matches:
        names, can_list = names_in(url), address_of(url).can_list
        named = Matches([url], is_file=self.seen.__contains__)
        if url in self.seen:
            return named
        if can_list and glob.has_magic(url) and not names:
            return await self._glob(url)
        if can_list and (url.endswith("/") or not address_of(url).key):
            return await self._folder(url.rstrip("/") + "/")
        try:
            seen = await self._see(url)
        except OSError as error:
            if names and error.errno in (errno.ENOENT, errno.EACCES, errno.EIO):
                many = await self._match_all(names)
                if empty := [n for n, each in zip(names, many, strict=True) if not each.paths]:
                    raise FileNotFoundError(errno.ENOENT, "No file matches", empty[0]) from None
                return Matches.joined(many)
            if error.errno not in (errno.ENOENT, errno.EACCES):  # Some deny what is missing.
                raise
            if not can_list and glob.has_magic(shown(url)):
                error.add_note("A web server cannot list. Name the files: part-{000..127}.tfrecord")
            if can_list and await self._list_if_allowed(url + "/"):
                return await self._folder(url + "/")
            raise
        if can_list and not seen.stat.size and await self._list_if_allowed(url + "/"):
            return await self._folder(url + "/")  # The object only marks it.
        self.seen[url] = seen
        return named

    async def _folder(self, url: str) -> Matches:
        return Matches(
            [url + name.rstrip("/") for name in await self._list(url)],
            "*",
            self.seen.__contains__,
            True,
        )

    async def _glob(self, url: str) -> Matches:
        parts = url.split("/")
        first = next(at for at, part in enumerate(parts) if glob.has_magic(part))
        if first < 3:
            raise ValueError(f"{url}: a bucket's name cannot be a pattern")
        urls = await self._below("/".join(parts[:first]) + "/", parts[first:])
        if url in self.seen:
            return Matches([url], is_file=self.seen.__contains__)
        return Matches(list(set(urls)), parts[-1], self.seen.__contains__)

    async def _below(self, folder: str, parts: list[str]) -> list[str]:
        """As a local glob, it passes over hidden names that the pattern does not spell out."""
        part, *rest = parts
        if rest and not glob.has_magic(part):
            return await self._below(f"{folder}{part}/", rest)
        listed = await self._list(folder)
        names = [
            name
            for name in listed
            if fnmatch.fnmatchcase(name.rstrip("/"), part) and (part[:1] == "." or name[:1] != ".")
        ]
        names = [f"{part}/"] if f"{part}/" in listed else names
        inner = [folder + name for name in names if name.endswith("/")]
        if part == "**":
            works = [self._below(folder, rest or ["*"]), *(self._below(f, parts) for f in inner)]
        elif rest:
            works = [self._below(each, rest) for each in inner]
        else:
            return [folder + name.rstrip("/") for name in names]
        return [url for urls in await together(works) for url in urls]

    async def _list_if_allowed(self, folder: str) -> dict[str, Stat | None]:
        try:
            return await self._list(folder)
        except (PermissionError, FileNotFoundError):
            return {}

    async def _list(self, folder: str) -> dict[str, Stat | None]:
        if folder not in self._folders:
            self._folders[folder] = asyncio.create_task(self._ask(folder))
        return await self._folders[folder]

    async def _ask(self, folder: str) -> dict[str, Stat | None]:
        client = self._client(folder)
        listed = await client.list(address_of(folder).key, folder)
        for name, stat in listed.items():
            if stat:
                self.seen.setdefault(folder + name, Seen(folder + name, client, stat))
        return listed
