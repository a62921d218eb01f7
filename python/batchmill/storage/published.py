"""Finding the published index of some files, and their entries in it."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator

from batchmill import _core
from batchmill.base.messages import warn
from batchmill.storage import manifest
from batchmill.storage.access import Access
from batchmill.storage.files import as_remote
from batchmill.storage.manifest import Published
from batchmill.storage.stores import by_store
from batchmill.storage.urls import address_of, folder_and_name, is_url, shown

FOLDER = ".batchmill/"


def entries_of(files: list[_core.File], access: Access) -> dict[_core.File, Published | None]:
    """Those of remote files were found as they were listed."""
    local = [file for file in files if not file.remote]
    listed = published_entries([(file.location, file.size) for file in local], access)
    remote = {file: found.published for file in files if (found := as_remote(file))}
    return dict(zip(local, listed, strict=True)) | remote


def published_entries(files: list[tuple[str, int]], access: Access) -> list[Published | None]:
    """For each path or URL, its entry if that has its size."""
    if not access.uses_index:
        return [None] * len(files)
    given = None if access.index is None else as_folder(access.index)
    if given and is_url(given) and not _are_of_one_service(given, [path for path, _ in files]):
        access = dataclasses.replace(access, options=None)
    places = [folder_and_name(path) for path, _ in files]
    homes = [given or folder + FOLDER for folder, _ in places]
    manifests = read_manifests(set(homes), access, required=given is not None)
    entries = [
        next(filter(None, map(manifests[home].get, _endings(*place))), None)
        if manifests[home]
        else None
        for home, place in zip(homes, places, strict=True)
    ]
    entries = [
        e if e and e.size == size else None for e, (_, size) in zip(entries, files, strict=True)
    ]

    names = [
        entry and entry.records and entry.records.tables and home + entry.records.tables
        for home, entry in zip(homes, entries, strict=True)
    ]
    tables = _tables(filter(None, names), access)
    for at, (name, entry) in enumerate(zip(names, entries, strict=True)):
        if name and entry and entry.records:
            is_there = name in tables and tables[name].size == entry.records.tables_size
            entries[at] = entry._replace(tables=tables[name]) if is_there else None
            if not is_there:
                warn(f"{shown(name)} is missing or cut, so its index is not used. Publish it again")
    return entries


def _are_of_one_service(index: str, paths: list[str]) -> bool:
    """Whether keys that were given for these files are also for that URL."""

    def service(url: str) -> str:
        scheme, _, host, *_ = shown(url).split("/")
        return scheme if address_of(url).can_list else scheme + host

    services = set(map(service, filter(is_url, paths)))
    return not services or service(index) in services


def as_folder(place: str | os.PathLike[str]) -> str:
    path = os.fspath(place)
    return (path if is_url(path) else os.path.abspath(os.path.expanduser(path))).rstrip("/") + "/"


def read_manifests(
    homes: set[str], access: Access, required: bool
) -> dict[str, dict[str, Published]]:
    """The entries in each of these folders. Where there is no sound manifest, there are none."""
    manifests: dict[str, dict[str, Published]] = {home: {} for home in homes}
    for store, own in by_store(homes, access).items():
        found = store.read([home + manifest.NAME for home in own], manifest.LARGEST)
        for home, data in zip(own, found, strict=True):
            if isinstance(data, bytes):
                try:
                    manifests[home] = _decoded(data)
                except ValueError as error:
                    warn(f"{shown(home)}{manifest.NAME} is not used: {error}")
            elif required:
                data.add_note("index= names a folder that `batchmill index --publish` wrote.")
                raise data
    return manifests


_decoded = functools.lru_cache(1)(manifest.decode)  # Each of many pools asks for the same one.


def _endings(folder: str, name: str) -> Iterator[str]:
    """The names that a file may have been published under, the longest first."""
    parts = [*(folder if is_url(folder) else os.path.abspath(folder) + "/").split("/")[:-1], name]
    return ("/".join(parts[at:]) for at in range(len(parts)))


def _tables(paths: Iterable[str], access: Access) -> dict[str, _core.File]:
    """Those that exist."""
    found: dict[str, _core.File] = {}
    for store, own in by_store(set(paths), access).items():
        with contextlib.suppress(PermissionError):  # It may mean that one is missing.
            found |= {path: store.file(path) for path in store.present(own)}
    return found
