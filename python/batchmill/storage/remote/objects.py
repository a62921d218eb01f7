"""Objects that are known to exist."""

import os
from typing import Any, NamedTuple

from batchmill.base.digest import digest
from batchmill.storage.access import Access
from batchmill.storage.manifest import Published
from batchmill.storage.remote.client import Client, Stat
from batchmill.storage.remote.event_loop import run, together
from batchmill.storage.remote.file import RemoteFile, RemoteObject
from batchmill.storage.secrets import secret_url
from batchmill.storage.urls import address_of, shown


class Seen(NamedTuple):
    """An object that exists."""

    url: str
    client: Client
    stat: Stat
    head: bytes = b""

    def __reduce__(self) -> tuple[Any, ...]:
        return Seen, (secret_url(self.url), *self[1:])

    def file(
        self, access: Access, published: Published | None = None, path: str = ""
    ) -> RemoteFile:
        # Without a version, nothing that was cached can be trusted.
        identity = digest(self.url, self.stat.size, self.stat.tag or os.urandom(16))
        key = address_of(self.url).key
        stored = RemoteObject(self.client, key, path or shown(self.url), self.stat, identity)
        file = RemoteFile(stored, access, published)
        file.remember(self.head)
        return file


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
