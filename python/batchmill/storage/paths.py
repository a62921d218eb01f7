"""From what the user names to the list of files."""

import errno
import glob
import os
from collections.abc import Iterable
from typing import TypeAlias

from batchmill.storage.access import Access, Found
from batchmill.storage.names import Matches, names_in
from batchmill.storage.shards import (
    check_copies,
    check_shards,
    check_splits,
)
from batchmill.storage.urls import address_of, is_url

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]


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
    urls = [p for p in named if not isinstance(p, Found) and is_url(p) and not os.path.exists(p)]
    remote: dict[str, Matches] = {}
    if urls:
        from batchmill.storage.remote.listing import Listing

        listing = Listing(access)
        remote = dict(zip(urls, listing.matches(urls), strict=True))

    files = []
    patterns: dict[str, str | None] = {}
    by_given: dict[str, list[str]] = {}
    for path in named:
        matches = (
            Matches([path]) if isinstance(path, Found) else remote.get(path) or local_matches(path)
        )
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
    matched = {url for matches in remote.values() for url in matches.paths}
    objects = listing.found([path for path in files if path in matched]) if urls else {}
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
    if os.path.exists(path) or not is_url(path):
        return os.path.isdir(os.path.expanduser(path))
    if not address_of(path).can_list or glob.has_magic(path) or names_in(path):
        return False
    from batchmill.storage.remote.listing import Listing

    return path.endswith("/") or Listing(access).matches([path])[0].is_folder


def local_matches(path: str) -> Matches:
    """A name that exists wins over any other reading of it."""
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
        many.append(local_matches(name))
        if not many[-1].paths:
            raise FileNotFoundError(
                errno.ENOENT, f"Shard {number} of {len(names)} is missing", name
            )
    return Matches.joined(many)


def _why_none(path: str, matches: Matches) -> str:
    if matches.is_folder:
        return "No data file in this directory (for those below it, use a glob with **)"
    return "No file matches" if glob.has_magic(path) else os.strerror(errno.ENOENT)


def _glob(pattern: str) -> list[str]:
    """Takes the folders that exist as they are spelled, brackets and all."""
    folder = os.path.dirname(pattern)
    while folder != os.path.dirname(folder) and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return list(set(glob.glob(glob.escape(folder) + pattern[len(folder) :], recursive=True)))
