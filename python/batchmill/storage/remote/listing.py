"""From URLs, with their globs, folders and ranges, to objects."""

import asyncio
import contextlib
import errno
import fnmatch
import glob
from collections import Counter
from collections.abc import Iterable

from batchmill.storage.access import Access, Found
from batchmill.storage.names import Matches, names_in
from batchmill.storage.published import published_entries
from batchmill.storage.remote.client import Stat
from batchmill.storage.remote.event_loop import run, together
from batchmill.storage.remote.objects import Clients, Seen
from batchmill.storage.urls import address_of, folder_and_name, shown

_WORTH_A_LISTING = 64  # Names in one folder. For fewer, each is asked about.


class Listing:
    """What one opening learns of buckets and servers."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._clients = Clients(access)
        self._folders: dict[str, asyncio.Task[dict[str, Stat | None]]] = {}
        self.seen: dict[str, Seen] = {}

    def matches(self, urls: list[str]) -> list[Matches]:
        return run(self._match_all, urls)

    def folders(self, folder: str) -> list[str]:
        """The names of those in it. Its URL ends in a slash, and is no pattern."""
        return sorted(name[:-1] for name in run(self._list, folder) if name.endswith("/"))

    def below(self, folders: list[str]) -> list[str]:
        """The objects in these folders, at any depth."""

        async def urls_in(folder: str) -> list[str]:
            client = self._clients.of(folder)
            listed = await client.list_below(address_of(folder).key, folder)
            # What is empty may only mark a folder, which the listing of its parent then shows.
            empty = [name.rpartition("/") for name, stat in listed.items() if not stat.size]
            parents = await together(self._list(folder + up + slash) for up, slash, _ in empty)
            for parts, beside in zip(empty, parents, strict=True):
                if f"{parts[2]}/" in beside:
                    del listed["".join(parts)]
            self.seen |= {folder + n: Seen(folder + n, client, stat) for n, stat in listed.items()}
            return [folder + name for name in listed]

        found = run(together, (urls_in(folder + "/") for folder in folders))
        return [url for urls in found for url in urls]

    def present(self, urls: Iterable[str]) -> list[str]:
        """Those that exist. Only the answer that one does not counts as such: a refusal raises."""
        waiting, found = iter(urls), []

        async def take_turns() -> None:
            for url in waiting:
                with contextlib.suppress(FileNotFoundError):
                    self.seen[url] = (await self._clients.see(url))._replace(head=b"")
                    found.append(url)

        run(together, (take_turns() for _ in range(_WORTH_A_LISTING)))
        return found

    def found(self, urls: list[str]) -> dict[str, Found]:
        """The files at some of the URLs that were matched."""
        objects = [self.seen[url] for url in dict.fromkeys(urls)]
        entries = published_entries([(seen.url, seen.stat.size) for seen in objects], self._access)
        found, namesakes = {}, Counter[str]()
        for seen, entry in zip(objects, entries, strict=True):
            namesakes[path := shown(seen.url)] += 1  # They may differ only in their queries.
            path += f"#{namesakes[path]}" if namesakes[path] > 1 else ""
            found[seen.url] = Found.of(seen.url, self._access, seen.file(self._access, entry, path))
        return found

    async def _match_all(self, urls: list[str]) -> list[Matches]:
        folders = Counter(folder_and_name(url)[0] for url in urls if address_of(url).can_list)
        for folder, count in folders.items():
            if count >= _WORTH_A_LISTING:
                await self._list_if_allowed(folder)
        return await together(self._match(url) for url in urls)

    async def _match(self, url: str) -> Matches:
        """A name that exists wins over any other reading of it."""
        names, can_list = names_in(url), address_of(url).can_list
        named = Matches([url], is_file=self.seen.__contains__)
        if url in self.seen:
            return named
        if can_list and glob.has_magic(url) and not names:
            return await self._glob(url)
        if can_list and (url.endswith("/") or not address_of(url).key):
            return await self._folder(url.rstrip("/") + "/")
        try:
            seen = await self._clients.see(url)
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
        client = self._clients.of(folder)
        listed = await client.list(address_of(folder).key, folder)
        for name, stat in listed.items():
            if stat:
                self.seen.setdefault(folder + name, Seen(folder + name, client, stat))
        return listed
