"""`open`: the source that fits a file's content."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias

from batchmill import _core
from batchmill.errors import CorruptDataError
from batchmill.formats.anndata.source import AnnData
from batchmill.formats.arrays import Arrays
from batchmill.formats.files.source import Files, holds_media
from batchmill.formats.hdf5.file import opened
from batchmill.formats.hdf5.source import HDF5
from batchmill.formats.hdf5.tree import HDF5Tree
from batchmill.formats.pandas.source import PandasHDF, frame_keys
from batchmill.formats.tar.source import Tar
from batchmill.formats.tfds.source import TFDS
from batchmill.formats.tfrecord.source import TFRecord
from batchmill.formats.zarr.source import Zarr
from batchmill.formats.zarr.stores import are_stores, store_at, store_paths
from batchmill.formats.zarr.tree import ZarrTree
from batchmill.sources.arrays.hierarchy import Hierarchy
from batchmill.sources.source import Source
from batchmill.storage.access import Access, Found, file_at
from batchmill.storage.paths import Paths, expand_paths, listed
from batchmill.storage.signatures import formats_of, other_format, refuse_other_format

Opener: TypeAlias = Callable[..., Source]

_MOST_ASKED = 16


def _within_hdf5(file: _core.File, options: dict[str, Any]) -> Opener | None:
    if options.keys() & {"datasets", "groups", "axis", "unpack"}:
        return HDF5
    if "key" in options:
        return PandasHDF
    with contextlib.suppress(CorruptDataError), opened(file) as root:
        if frame_keys(file, root):
            return PandasHDF
        if _holds_cells(HDF5Tree(file, root)):
            return AnnData
        if len(root) > 0 and "columns" not in options:
            return HDF5
    return PandasHDF if "columns" in options else None


def _holds_cells(tree: Hierarchy) -> bool:
    return all(tree.child(tree.root, name) is not None for name in ("obs", "var")) and (
        tree.child(tree.root, "X") is not None or "encoding-type" in tree.attributes(tree.root)
    )


def _within_zarr(paths: list[str], access: Access, options: dict[str, Any]) -> Opener:
    if options.keys() & {"arrays", "groups", "axis", "unpack"}:
        return Zarr
    with contextlib.suppress(CorruptDataError):
        if _holds_cells(ZarrTree(store_at(store_paths(paths[:1], access)[0], access))):
            return AnnData
    return Zarr


# By a signature's `reader`: the source, and what chooses among the formats built on that one. A
# chooser gives None for a file that cannot tell.
_READERS: dict[str | None, tuple[Opener, Callable[..., Opener | None] | None]] = {
    "TFRecord": (TFRecord, None),
    "Arrays": (Arrays, None),
    # Among files of another source, an archive is one that is to be skipped.
    "Tar": (Tar, lambda _, options: None if options.get("on_error") == "skip" else Tar),
    "HDF5": (HDF5, _within_hdf5),
}


def open(paths: Paths, **options: Any) -> Source:
    """The source that fits what the files hold, whatever their names.

    `options` go to that source. An HDF5 file with a pandas frame is read as one, unless `datasets`
    is given. A folder of images, sounds or videos gives `Files`, and `split` asks for `TFDS`.

    >>> bm.open("run-*.h5", key="df")
    """
    access = Access(
        *(options.pop(name, None) for name in ("storage_options", "disk_cache", "index"))
    )
    kind, found = find_source(paths, access, options)
    if kind is TFRecord and options.get("on_error") != "skip":
        # Before the options, which may be another source's, are refused.
        refuse_other_format(file_at(found[0]), "TFRecord")
    return kind(found[0] if kind is TFDS else found, **options)


def find_source(
    paths: Paths, access: Access, options: dict[str, Any], apart: bool = False
) -> tuple[Opener, list[str]]:
    """The source, and the paths to give it. Those carry `access`."""
    given = listed(paths)
    access = access.over(given)
    unexpanded: list[str] = [Found.of(getattr(path, "url", path), access) for path in given]
    if "split" in options:
        if len(given) > 1:
            raise ValueError("a split is of one folder, which TensorFlow Datasets prepared")
        return TFDS, unexpanded
    try:
        files = expand_paths(given, access, apart=apart, copies=apart)
    except FileNotFoundError:
        if are_stores(given, access):
            return _within_zarr(given, access, options), unexpanded
        if holds_media(given, access):
            return Files, unexpanded
        raise
    kind = source_class(files, options)
    is_unknown = kind is TFRecord and not any(each.reader for each in formats_of(file_at(files[0])))
    if (is_unknown or files[0].endswith(".zip")) and are_stores(given, access):
        return _within_zarr(given, access, options), unexpanded
    is_foreign = is_unknown and other_format(file_at(files[0]), "TFRecord")
    return (Files, unexpanded) if is_foreign and holds_media(given, access) else (kind, files)


def source_class(files: list[str], options: dict[str, Any]) -> Opener:
    """The first file that can tell decides. The source then reports those that do not fit it."""
    otherwise: Opener = TFRecord  # Its files may be empty, and may be read on after damage.
    for path in files[:_MOST_ASKED]:
        file = file_at(path)
        if reader := next((found.reader for found in formats_of(file) if found.reader), None):
            otherwise, choose = _READERS[reader]
            if kind := choose(file, options) if choose else otherwise:
                return kind
    return otherwise
