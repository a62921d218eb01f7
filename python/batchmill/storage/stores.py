"""Which store has a path."""

import os
from collections.abc import Iterable

from batchmill.storage.access import Access, Found
from batchmill.storage.local import Local
from batchmill.storage.store import FileStore
from batchmill.storage.urls import is_url

LOCAL = Local()


def spelled(path: str) -> str:
    """In full: with a URL's signature, and with the home folder in place of `~`."""
    path = path.url if isinstance(path, Found) else path
    return os.path.expanduser(path) if path[:1] == "~" and not os.path.exists(path) else path


def store_of(path: str, access: Access) -> FileStore:
    return next(iter(by_store([path], access)))


def by_store(paths: Iterable[str], access: Access) -> dict[FileStore, list[str]]:
    """The paths that each has. A local name that exists is no URL."""
    local: list[str] = []
    urls: list[str] = []
    for path in paths:
        (urls if is_url(path) and not os.path.exists(path) else local).append(path)
    found: dict[FileStore, list[str]] = {LOCAL: local} if local else {}
    if urls:
        # Importing it takes time, which programs that read local files need not spend.
        from batchmill.storage.remote.store import Remote

        found[Remote(access)] = urls
    return found
