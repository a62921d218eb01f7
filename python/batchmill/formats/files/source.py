"""`Files`: a row for each file, labelled by its folder."""

import contextlib
import errno
import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.base.messages import warn
from batchmill.base.progress import with_progress
from batchmill.formats.files.walk import Tree, trees
from batchmill.schema import Fixed, Spec, column_type
from batchmill.sources.source import Skipped, Source
from batchmill.sources.stored import skips_damage, warn_skipped
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.files import OpenFile
from batchmill.storage.joined import FileList, JoinedFile
from batchmill.storage.names import is_document
from batchmill.storage.paths import Paths, listed
from batchmill.storage.signatures import formats_of, is_media
from batchmill.storage.urls import shown

_MOST_ASKED = 16


class Files(Source):
    """One row for each file: its bytes as `data`, and its `path`.

    A folder is searched to any depth. If the files lie in subfolders, `label` numbers those as
    torchvision's `ImageFolder` does, and `classes` has their names. `extensions` keeps only such
    files, in any case of letters. `on_error="skip"` leaves out broken links.

    >>> train = bm.Files("imagenet/train", extensions=["jpeg"])
    >>> train.classes[:2]
    ['n01440764', 'n01443537']
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        extensions: str | Iterable[str] | None = None,
        *,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        skip, given = skips_damage(on_error), listed(paths)
        access = Access(storage_options, disk_cache, index).over(given)
        found, objects = trees(given, access)
        names = [*_named(given, found, _endings(extensions))]
        self._skipped: list[Skipped] = []
        if objects:
            from batchmill.storage.remote.joined import joined_file

            remote = joined_file(shown(given[0]), [objects[url] for url, _ in names], access)
            facts = [(objects[url].stat.size, 0) for url, _ in names]
            names = [(shown(url), folder) for url, folder in names]
        else:
            looks = [self._look(p, skip) for p, _ in with_progress(names, len(names), "Opening")]
            names, facts = [*itertools.compress(names, looks)], [*filter(None, looks)]
        self._list = FileList.of(shown(given[0]), [path for path, _ in names], facts)
        self._contents: _core.File = remote if objects else JoinedFile(self._list)

        folders = {name for tree in found for name in tree.folders} | {name for _, name in names}
        self._classes = sorted(folders - {""}) if any(name for _, name in names) else []
        self._labels = _labels(names, self._classes)
        schema: dict[str, Spec] = {"data": Fixed("bytes"), "path": Fixed("bytes")}
        super().__init__(schema | ({"label": Fixed("int64")} if self._classes else {}), len(names))
        warn_skipped(self._skipped)

    @property
    def classes(self) -> list[str]:
        """The name of each label."""
        return list(self._classes)

    @property
    def skipped(self) -> list[Skipped]:
        return list(self._skipped)

    def _look(self, path: str, skip: bool) -> tuple[int, int] | None:
        """The file's size and time."""
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.EINVAL, "This is no regular file", path)
        except OSError as error:
            if not skip or error.errno not in (errno.ENOENT, errno.ELOOP, errno.EINVAL):
                raise
            self._skipped.append(Skipped(path, str(error.strerror)))
            return None
        return status.st_size, status.st_mtime_ns

    def _build(self, names: list[str]) -> _core.Source:
        types = [column_type(name, self._schema[name]) for name in names]
        return _core.whole_files(self._list, self._contents, self._labels, types)

    def _build_outline(self) -> _core.Source:
        return _core.outline([1] * self._rows)

    def _paths(self) -> list[str | None]:
        paths, ends = self._list.paths, self._list.ends.tolist()
        return [os.fsdecode(paths[start:end]) for start, end in itertools.pairwise(ends)]

    def _sizes(self) -> list[int]:
        return list(np.diff(self._list.bounds).tolist())

    def _layout_key(self) -> str:
        return digest("files", self._list.bounds)

    def _choices(self) -> Any:
        return digest(self._contents.version, self._labels)


def holds_media(given: list[str], access: Access) -> bool:
    """Whether the first files there are images, sounds or videos, and none is of another source."""
    with contextlib.suppress(OSError, ValueError):
        found, objects = trees(given, access)
        if len(found) == 1 and not found[0].root:
            return False
        has_media = False
        for path in itertools.islice((p for tree in found for p in tree.paths), _MOST_ASKED):
            file = objects[path].file(access) if objects else _core.File(os.fsencode(path))
            if any(kind.reader for kind in formats_of(file)):
                return False
            with OpenFile(file) as data:
                has_media |= is_media(data.at(0, 64))
        return has_media
    return False


def _endings(extensions: str | Iterable[str] | None) -> tuple[str, ...]:
    if extensions is None:
        return ("",)
    given = [extensions] if isinstance(extensions, str) else extensions
    return tuple("." + extension.lower().lstrip("*.") for extension in given)


def _named(
    given: list[str], found: list[Tree], endings: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    """Each file's path, and the name of its class if it has one."""
    lone = [path for tree in found if not tree.root for path in tree.paths]
    shared = os.path.commonprefix(list(map(shown, lone))).rfind("/") + 1  # noqa: RUF071
    for name, tree in zip(given, found, strict=True):
        named = []
        for path in tree.paths:
            own = shown(path).removeprefix(shown(tree.root)) if tree.root else shown(path)[shared:]
            if own.lower().endswith(endings):
                named.append((path, own.partition("/")[0] if "/" in own else ""))
        if tree.root and any(folder for _, folder in named):
            named = [(p, folder) for p, folder in named if folder or not is_document(p)]
        if not named and (tree.root or not tree.paths):
            such = "No file" + f" ending in {' or '.join(endings)}" * any(endings)
            raise FileNotFoundError(errno.ENOENT, f"{such} is there", shown(name))
        yield from named


def _labels(names: list[tuple[str, str]], classes: list[str]) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(classes)}
    labels = np.array([numbers.get(name, -1) for _, name in names], np.int64)
    if classes and labels.min() < 0:
        warn(
            f"{names[labels.argmin()][0]} lies in no class's folder, so it has the label -1. Leave "
            'such files out with extensions=, or with a glob such as "folder/*/"'
        )
    return labels
