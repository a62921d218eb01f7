"""The files below a folder, in the order in which torchvision's ImageFolder has them."""

import contextlib
import itertools
import os
from collections.abc import Iterable
from typing import NamedTuple

from batchmill.storage.access import Access
from batchmill.storage.names import Matches, fixed_part, is_side_file
from batchmill.storage.store import FileStore
from batchmill.storage.stores import by_store, spelled, store_of


class Tree(NamedTuple):
    """What one path stands for."""

    root: str  # The folder whose subfolders are the classes, with its slash. Empty for a lone file.
    paths: Iterable[str]
    folders: list[str]  # Its subfolders, also those without a file.


def trees(given: list[str], access: Access) -> tuple[list[Tree], FileStore]:
    """Local folders are walked only as far as their paths are read."""
    (store, paths), *others = by_store(map(spelled, given), access).items()
    if others:
        raise ValueError("Files takes local paths or URLs, not both. Join two with bm.concat")
    return [_tree(store, *pair) for pair in zip(paths, store.matches(paths), strict=True)], store


def subfolders(folder: str, access: Access) -> list[str]:
    """Their names, or none if the folder cannot be listed. It ends in a slash."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        if (store := store_of(folder, access)).can_list(folder):
            return list(filter(_is_wanted, store.entries(folder)[1]))
    return []


def _tree(store: FileStore, path: str, matches: Matches) -> Tree:
    if matches.is_folder:
        root = os.path.join(path, "")
        files, folders = ([*filter(_is_wanted, names)] for names in store.entries(root))
        below = store.below([f"{root}{name}/" for name in folders], _is_wanted)
        return Tree(root, itertools.chain((root + name for name in files), below), folders)
    if matches.paths == [path]:
        return Tree("", [path], [])
    root = os.path.join(fixed_part(path.rstrip("/")), "") or "./"
    wanted = [
        p for p in (each.rstrip("/") for each in matches.paths) if _is_wanted(os.path.basename(p))
    ]
    paths = set(filter(matches.is_file, wanted))
    paths.update(store.below([f"{each}/" for each in wanted if each not in paths], _is_wanted))

    def place(path: str) -> tuple[str, str, str]:
        folder, _, name = path.removeprefix(root).rpartition("/")
        return folder.partition("/")[0], folder, name

    return Tree(root, sorted(paths, key=place), [])


def _is_wanted(name: str) -> bool:
    return not is_side_file(name)
