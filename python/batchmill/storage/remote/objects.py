"""Objects by their URLs. The functions that take many ask about all at once."""

import os
from typing import Any, NamedTuple

from batchmill.base.digest import digest
from batchmill.storage.access import Access
from batchmill.storage.disk_cache import Shelf
from batchmill.storage.manifest import Entry
from batchmill.storage.remote.client import Client, Stat, client_for
from batchmill.storage.remote.event_loop import run, together
from batchmill.storage.remote.file import RemoteFile, RemoteObject
from batchmill.storage.secrets import secret_url
from batchmill.storage.urls import address_of, shown

_HEAD = 4096  # Enough to tell a format.


class Seen(NamedTuple):
    """An object that exists."""

    url: str
    client: Client
    stat: Stat
    head: bytes = b""

    def __reduce__(self) -> tuple[Any, ...]:
        return Seen, (secret_url(self.url), *self[1:])

    def file(self, access: Access, published: Entry | None = None, path: str = "") -> RemoteFile:
        # Without a version, nothing that was cached can be trusted.
        identity = digest(self.url, self.stat.size, self.stat.tag or os.urandom(16))
        key = address_of(self.url).key
        stored = RemoteObject(self.client, key, path or shown(self.url), self.stat, identity)
        file = RemoteFile(stored, shelf_for(stored, access), published)
        file.remember(self.head)
        return file


def shelf_for(stored: RemoteObject, access: Access) -> Shelf | None:
    cache = access.cache
    return Shelf(cache, stored.identity, stored.stat.size, access.opened_ns) if cache else None


class Clients:
    """Those of one opening, which looks each up once."""

    def __init__(self, access: Access) -> None:
        self._options = access.options or {}
        self._by_root: dict[str, Client] = {}

    def of(self, url: str) -> Client:
        root = address_of(url).root
        if root not in self._by_root:
            self._by_root[root] = client_for(root, self._options)
        return self._by_root[root]

    async def see(self, url: str) -> Seen:
        client = self.of(url)
        return Seen(url, client, *await client.stat(address_of(url).key, shown(url), _HEAD))

    async def see_if_there(self, url: str) -> Seen | None:
        """Without the right to list, a service denies access to what is missing."""
        try:
            return await self.see(url)
        except (FileNotFoundError, PermissionError):
            return None


def existing_files(urls: list[str], access: Access) -> dict[str, RemoteFile]:
    found = run(together, map(Clients(access).see_if_there, urls))
    return {seen.url: seen.file(access) for seen in found if seen}


def download_all(urls: list[str], access: Access, limit: int) -> list[bytes | OSError]:
    """Each one's bytes or its error. One of over `limit` bytes reads as empty."""
    clients = Clients(access)

    async def download(url: str) -> bytes | OSError:
        try:
            return await clients.of(url).document(address_of(url).key, shown(url), limit)
        except OSError as error:
            return error

    return run(together, map(download, urls))


def beside(file: RemoteFile, extensions: tuple[str, ...]) -> list[bytes]:
    """What is stored under its name with one of these added, or in place of its own."""
    client, key = file.stored.client, file.stored.key
    stems = {key, os.path.splitext(key)[0]} if key else set()  # A signature is for one object.

    async def download(name: str) -> bytes:
        assert isinstance(client, Client)
        try:
            return await client.document(name, file.path, 2 * file.size)
        except OSError:
            return b""

    names = [stem + extension for stem in sorted(stems, reverse=True) for extension in extensions]
    return list(filter(None, run(together, map(download, names))))
