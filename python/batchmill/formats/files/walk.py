"""The files below a folder, in the order in which torchvision's ImageFolder has them."""

import contextlib
import glob
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from batchmill.storage.access import Access, Found
from batchmill.storage.names import is_side_file
from batchmill.storage.paths import local_matches
from batchmill.storage.urls import address_of, is_url

if TYPE_CHECKING:
    from batchmill.storage.remote.objects import Seen


class Tree(NamedTuple):
    """What one path stands for."""

    root: str  # The folder whose subfolders are the classes, with its slash. Empty for a lone file.
    paths: Iterable[str]
    folders: list[str]  # Its subfolders, also those without a file.


def trees(given: list[str], access: Access) -> tuple[list[Tree], dict[str, "Seen"]]:
    """Local folders are walked only as far as their paths are read. Also gives remote objects."""
    given = [path.url if isinstance(path, Found) else path for path in given]
    urls = [path for path in given if is_url(path) and not os.path.exists(path)]
    if not urls:
        return [_local(path) for path in given], {}
    if len(urls) < len(given):
        raise ValueError("Files takes local paths or URLs, not both. Join two with bm.concat")
    from batchmill.storage.remote.listing import Listing

    listing = Listing(access)
    found = []
    for url, matches in zip(urls, listing.matches(urls), strict=True):
        root = url.rstrip("/") + "/" if matches.is_folder else _fixed_part(url, matches.paths)
        folders = [path for path in matches.paths if not matches.is_file(path)]
        folders = [path for path in folders if not is_side_file(os.path.basename(path))]
        below = (url for url in listing.below(folders) if "/." not in "/" + url.removeprefix(root))
        paths = [*filter(matches.is_file, matches.paths), *below]
        names = list(map(os.path.basename, folders)) if matches.is_folder else []
        found.append(Tree(root, _in_order(root, paths), names))
    return found, listing.seen


def subfolders(folder: str, access: Access) -> list[str]:
    """Their names, or none if the folder cannot be listed. It ends in a slash."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        if not is_url(folder):
            return _entries(folder)[1]
        if address_of(folder).can_list:
            from batchmill.storage.remote.listing import Listing

            return [name for name in Listing(access).folders(folder) if not is_side_file(name)]
    return []


def _local(path: str) -> Tree:
    path = path if os.path.exists(path) else os.path.expanduser(path)
    if not os.path.isdir(path):
        matches = local_matches(path).paths
        paths = [below for match in matches for below in _walk(match.rstrip("/"))]
        root = _fixed_part(path, matches)
        return Tree(root, _in_order(root, set(paths)), [])
    root = os.path.join(path, "")
    files, folders = _entries(root)
    walks = [files, *(_walk(root + name) for name in folders)]
    return Tree(root, (path for walk in walks for path in walk), folders)


def _fixed_part(pattern: str, matches: list[str]) -> str:
    """The folder above its first wildcard or range."""
    if matches == [pattern]:
        return ""
    pattern = pattern.rstrip("/")
    while glob.has_magic(pattern := os.path.dirname(pattern)) or "{" in pattern:
        if os.path.isdir(pattern):
            break
    return os.path.join(pattern, "") or "./"


def _in_order(root: str, paths: Iterable[str]) -> list[str]:
    def key(path: str) -> tuple[str, str, str]:
        folder, _, name = path.removeprefix(root).rpartition("/")
        return folder.partition("/")[0], folder, name

    kept = (p for p in paths if not root or not is_side_file(os.path.basename(p)))
    return sorted(kept, key=key)


def _entries(folder: str) -> tuple[list[str], list[str]]:
    """The paths of its files and the names of its folders. A broken link is among the files."""
    with os.scandir(folder) as listed:
        entries = sorted((e for e in listed if not is_side_file(e.name)), key=lambda e: e.name)
    return [e.path for e in entries if not e.is_dir()], [e.name for e in entries if e.is_dir()]


def _walk(top: str) -> Iterator[str]:
    """It follows links, but not to a folder that it is in."""
    if not os.path.isdir(top):
        yield top
        return
    files: dict[str, list[str]] = {}
    waiting = [(top, {os.path.realpath(os.path.dirname(top))})]
    while waiting:
        folder, above = waiting.pop()
        if (real := os.path.realpath(folder)) not in above:
            files[folder], names = _entries(folder)
            waiting += [(os.path.join(folder, name), above | {real}) for name in names]
    for folder in sorted(files):
        yield from files[folder]
