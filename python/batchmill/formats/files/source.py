"""`Files`: a row for each file, labelled by its folder."""

import contextlib
import errno
import itertools
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.arguments import as_names
from batchmill.base.digest import digest
from batchmill.base.progress import with_progress
from batchmill.errors import SchemaError
from batchmill.formats.files.labels import check_one_split, doubt_about, given_classes
from batchmill.formats.files.walk import Tree, trees
from batchmill.schema import Fixed, Spec, column_type
from batchmill.sources.bare import Skipped
from batchmill.sources.findings import UNDECODED, Findings
from batchmill.sources.meanings import Meaning
from batchmill.sources.scan import scan
from batchmill.sources.source import Source
from batchmill.sources.stored import skips_damage, warn_skipped
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.files import OpenFile, sample_of
from batchmill.storage.joined import FileList
from batchmill.storage.names import is_document
from batchmill.storage.paths import Paths, listed
from batchmill.storage.signatures import formats_of, is_media
from batchmill.storage.store import FileStore
from batchmill.storage.urls import shown

_MOST_ASKED = 16
_SHARDS = {"TFRecord", "Tar", "HDF5", "Arrays"}  # These are never a label table or an illustration.
_SAMPLED_BYTES = 4096


class Files(Source):
    """One row for each file: its bytes as `data`, and its `path`.

    A folder is searched to any depth. If the files lie in subfolders, `label` numbers those as
    torchvision's `ImageFolder` does, or as `classes` lists them. `extensions` keeps only such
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
        classes: Iterable[Any] | None = None,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        skip, given = skips_damage(on_error), listed(paths)
        access = Access(storage_options, disk_cache, index).over(given)
        found, store = trees(given, access)
        names, self._doubt = [], ""
        for path, tree, named in _named(given, found, _endings(extensions)):
            if tree.root and classes is None:
                check_one_split(path, [own for _, own in named])
            if tree.root and (strays := _strays(named, store)) is not None:
                named = [(p, own) for p, own in named if "/" in own or p in strays]
                for stray in sorted(strays)[:1]:
                    self._doubt = (
                        f"{shown(stray)} lies in no class's folder, so it has no label. Leave out "
                        'such files with a glob such as "folder/*/", or the labels with select()'
                    )
            names += [(p, own.partition("/")[0] if "/" in own else "") for p, own in named]
        self._skipped: list[Skipped] = []
        looks = [self._look(store, p, skip) for p, _ in with_progress(names, len(names), "Opening")]
        names, facts = [*itertools.compress(names, looks)], [*filter(None, looks)]
        self._list = FileList.of(shown(given[0]), [shown(path) for path, _ in names], facts)
        self._contents = store.joined(self._list, [path for path, _ in names])

        folders = {folder for _, folder in names if folder}
        self._classes = sorted(folders.union(*(tree.folders for tree in found))) if folders else []
        if classes is not None:
            self._classes = given_classes(classes, folders)
            if not folders:
                raise ValueError(f"{shown(given[0])}: no subfolders have files, as classes do")
        elif folders and (roots := [tree.root for tree in found if tree.root]):
            self._doubt = self._doubt or doubt_about(self._classes, roots, access)
        numbers = {name: number for number, name in enumerate(self._classes)}
        self._labels = np.array([numbers.get(name, -1) for _, name in names], np.int64)
        schema: dict[str, Spec] = {"data": Fixed("bytes"), "path": Fixed("bytes")}
        super().__init__(schema | ({"label": Fixed("int64")} if self._classes else {}), len(names))
        warn_skipped(self._skipped)

    @property
    def skipped(self) -> list[Skipped]:
        return list(self._skipped)

    def _look(self, store: FileStore, path: str, skip: bool) -> tuple[int, int] | None:
        try:
            return store.facts(path)
        except OSError as error:
            if not skip or error.errno not in (errno.ENOENT, errno.ELOOP, errno.EINVAL):
                raise
            self._skipped.append(Skipped(path, str(error.strerror)))
            return None

    def _build(self, names: list[str]) -> _core.Source:
        self._check_labels(names)
        types = [column_type(name, self._schema[name]) for name in names]
        return _core.whole_files(self._list, self._contents, self._labels, types)

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        self._check_labels(names)
        return {"label": Meaning(dict(enumerate(self._classes)))} if "label" in names else {}

    def _check_labels(self, names: list[str]) -> None:
        if self._doubt and "label" in names:
            raise SchemaError(self._doubt)

    def _build_outline(self) -> _core.Source:
        return _core.outline([1] * self._rows)

    def _paths(self) -> list[str | None]:
        paths, ends = self._list.paths, self._list.ends.tolist()
        return [os.fsdecode(paths[start:end]) for start, end in itertools.pairwise(ends)]

    def _sizes(self) -> list[int]:
        return list(np.diff(self._list.bounds).tolist())

    def _layout_key(self) -> str:
        return digest("files", self._list.bounds)

    def _samples(self) -> list[Any]:
        """Files of one size are told apart by their names, and by the middle of a few."""

        def sample(row: int) -> int:
            start, end = self._list.bounds[row : row + 2].tolist()
            size = min(end - start, _SAMPLED_BYTES)
            return sample_of(self._contents, (start + end - size) // 2, size)

        rows = [*range(0, self._rows, self._rows // _MOST_ASKED + 1)]

        names = [os.path.basename(path or "") for path in self._paths()]
        return [digest(names), *self._sampled(sample, rows, [self._contents])]

    def _choices(self) -> Any:
        return digest(self._contents.version, self._labels)


def sniff_below(given: list[str], access: Access) -> str | None:
    """The `reader` of most of the first files there, at any depth. It is "Files" for images, sounds
    and videos, unless that is one file."""
    with contextlib.suppress(OSError, ValueError):
        found, store = trees(given, access)
        first = [*itertools.islice((p for tree in found for p in tree.paths), _MOST_ASKED**2)]
        votes = Counter[str | None]()
        for path in ([path for path in first if not is_document(path)] or first)[:_MOST_ASKED]:
            file = store.file(path)
            readers = filter(None, (kind.reader for kind in formats_of(file)))
            votes.update(["Files"] if _is_media(file) else itertools.islice(readers, 1))
        if len(found) == 1 and not found[0].root:
            del votes["Files"]
        if votes.keys() & _SHARDS:
            return None
        return max(votes, key=lambda reader: (votes[reader], reader == "Files"), default=None)
    return None


def check_folder(path: str, found: Findings, stop: _core.Stop) -> None:
    """Its files have no checksums, so they can only be read."""
    with warnings.catch_warnings(action="ignore"):
        source = Files(path, on_error="skip")
    found.faults |= dict.fromkeys(map(": ".join, source.skipped))
    for _ in scan(source._native, source._handover, 64):
        stop.throw_if_requested()
    found.unchecked[f"what the files of {found.path} hold, {UNDECODED}"] = None


def _endings(extensions: str | Iterable[str] | None) -> tuple[str, ...]:
    if extensions is None:
        return ("",)
    return tuple("." + extension.lower().lstrip("*.") for extension in as_names(extensions))


def _named(
    given: list[str], found: list[Tree], endings: tuple[str, ...]
) -> Iterator[tuple[str, Tree, list[tuple[str, str]]]]:
    """For each that was given: its files, each with its path below the folder of the classes."""
    lone = [path for tree in found if not tree.root for path in tree.paths]
    shared = os.path.commonprefix(list(map(shown, lone))).rfind("/") + 1  # noqa: RUF071
    for name, tree in zip(given, found, strict=True):
        root, named = shown(tree.root), []
        for path in tree.paths:
            own = shown(path).removeprefix(root) if root else shown(path)[shared:]
            if own.lower().endswith(endings):
                named.append((path, own))
        if not named and (tree.root or not tree.paths):
            such = "No file" + f" ending in {' or '.join(endings)}" * any(endings)
            raise FileNotFoundError(errno.ENOENT, f"{such} is there", shown(name))
        yield name, tree, named


def _strays(named: list[tuple[str, str]], store: FileStore) -> set[str] | None:
    """Of the files beside the classes' folders, those that may be rows, and not about the rows.
    None if there are no such folders."""
    kinds = {os.path.splitext(own)[1].lower() for _, own in named if "/" in own}
    if not kinds:
        return None
    beside = [path for path, own in named if "/" not in own and not is_document(own)]
    if len(beside) > _MOST_ASKED:
        return set(beside)
    unlike = store.present(p for p in beside if os.path.splitext(p)[1].lower() not in kinds)
    return set(beside) - {path for path in unlike if not _is_media(store.file(path))}


def _is_media(file: _core.File) -> bool:
    with OpenFile(file) as data:
        return is_media(data.at(0, 64))
