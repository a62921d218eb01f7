"""From what the user names to the list of files."""

import errno
import glob
import os
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

from batchmill.storage.access import Access, Found, file_at
from batchmill.storage.files import OpenFile
from batchmill.storage.names import Matches
from batchmill.storage.published import published_entries
from batchmill.storage.shards import check_copies, check_shards, check_splits
from batchmill.storage.store import FileStore
from batchmill.storage.stores import LOCAL, by_store, spelled, store_of
from batchmill.storage.urls import shown

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]

_LARGEST_WHOLE = 1 << 28


def expand_paths(
    paths: Paths,
    access: Access | None = None,
    *,
    text_is_data: bool = False,
    apart: bool = False,
    copies: bool = False,
    whole: bool = True,
) -> list[str]:
    """Every file named by a path, URL, glob, folder, range or shard spec, or by a list of those.

    Globs and folders leave out side files and uncommitted output, and documents too unless
    `text_is_data`. They refuse several splits, unless the files are to be read `apart`. If they are
    to be `whole`, they refuse missing shards, and data that is there twice unless `copies` do no
    harm. `file_at` opens the result.
    """
    named = listed(paths)
    access = (access or Access()).over(named)
    named = [p.url if isinstance(p, Found) and p.access is not access else p for p in named]
    stores = by_store((path for path in named if not isinstance(path, Found)), access)
    matched = {
        path: matches
        for store, own in stores.items()
        for path, matches in zip(own, store.matches(own), strict=True)
    }

    files = []
    patterns: dict[str, str | None] = {}
    by_given: dict[str, list[str]] = {}
    for path in named:
        matches = Matches([path]) if isinstance(path, Found) else matched[path]
        files += (found := matches.data_files(path, text_is_data))
        if not found:
            raise FileNotFoundError(errno.ENOENT, _why_none(path, matches), path)
        patterns |= {each: matches.pattern or patterns.get(each) for each in found}
        by_given[path] = found
        if matches.pattern and not apart:
            check_splits(path, found)
    if any(patterns.values()) and whole:
        check_shards(patterns)
    if any(patterns.values()) and whole and not copies:
        check_copies(by_given, {path for path, pattern in patterns.items() if pattern})
    objects: dict[str, Found] = {}
    for store in stores.keys() - {LOCAL}:
        objects |= _objects(store, [url for p in stores[store] for url in by_given[p]], access)
    if access.index is not None:
        return [p if isinstance(p, Found) else objects.get(p) or Found.of(p, access) for p in files]
    return [objects.get(path, path) for path in files]


def listed(paths: Paths) -> list[str]:
    if isinstance(paths, str | bytes | os.PathLike):
        return [os.fsdecode(paths)]
    if not isinstance(paths, Iterable):
        raise TypeError(f"paths must be a path or a list of paths, not {type(paths).__name__}")
    named = [os.fsdecode(path) for path in paths]
    if not named:
        raise FileNotFoundError(errno.ENOENT, "The list of paths is empty")
    if isinstance(paths, set | frozenset):
        named.sort()  # A set's order differs between processes.
    return named


def is_folder(path: str, access: Access) -> bool:
    return store_of(path, access).is_folder(spelled(path))


def read_whole(path: str) -> bytes:
    """A small file at one of the paths that `expand_paths` gives."""
    with OpenFile(file_at(path)) as data:
        return data.at(0, _LARGEST_WHOLE)


def _objects(store: FileStore, urls: list[str], access: Access) -> dict[str, Found]:
    """Remote files are looked up once, with their entries in a published index."""
    urls = list(dict.fromkeys(urls))
    entries = published_entries([(url, store.facts(url)[0]) for url in urls], access)
    found, namesakes = {}, Counter[str]()
    for url, entry in zip(urls, entries, strict=True):
        namesakes[name := shown(url)] += 1  # They may differ only in their queries.
        name += f"#{namesakes[name]}" if namesakes[name] > 1 else ""
        found[url] = Found.of(url, access, store.file(url, name, entry))
    return found


def _why_none(path: str, matches: Matches) -> str:
    if matches.is_folder:
        return "No data file in this directory (for those below it, use a glob with **)"
    return "No file matches" if glob.has_magic(path) else os.strerror(errno.ENOENT)
