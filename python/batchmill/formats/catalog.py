"""Each format, and what `open` and the command can do with it."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeAlias

from batchmill import _core
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.formats.anndata.source import AnnData
from batchmill.formats.arrays import Arrays, file_columns
from batchmill.formats.files.source import Files, check_folder
from batchmill.formats.hdf5.checks import check_hdf5, file_tree
from batchmill.formats.hdf5.file import opened
from batchmill.formats.hdf5.source import HDF5
from batchmill.formats.hdf5.tree import HDF5Tree
from batchmill.formats.json import source as json_source
from batchmill.formats.numpy.checks import check_arrays
from batchmill.formats.pandas.source import PandasHDF, describe_frame, frame_keys
from batchmill.formats.tables.arrow import ArrowFile
from batchmill.formats.tables.folders import all_files
from batchmill.formats.tables.parquet import ParquetFile
from batchmill.formats.tables.sources import ARROW_EXTENSIONS, PARQUET_EXTENSIONS, Arrow, Parquet
from batchmill.formats.tar.source import Tar
from batchmill.formats.tfds.source import TFDS
from batchmill.formats.tfrecord.source import TFRecord
from batchmill.formats.zarr.checks import check_store, store_tree
from batchmill.formats.zarr.roots import store_paths
from batchmill.formats.zarr.source import Zarr
from batchmill.sources.arrays.entries import Part
from batchmill.sources.arrays.hierarchy import Hierarchy
from batchmill.sources.arrays.variables import every_column
from batchmill.sources.findings import Findings
from batchmill.sources.records.framed import Framed
from batchmill.sources.source import Source
from batchmill.storage import manifest
from batchmill.storage.access import Access, file_at
from batchmill.storage.files import OpenFile
from batchmill.storage.manifest import Published

Options: TypeAlias = dict[str, Any]
# Each table of a file with its key, or why it cannot be described.
Contents: TypeAlias = Iterator[tuple[str | None, Part | str]]


class Format(NamedTuple):
    source: Callable[..., Source]
    check: Callable[[str, Findings, _core.Stop], None]  # Finds all the damage in one of its units.
    columns: str = "columns"  # The source's argument that names some.
    # Chooses among the formats that are built on this one, or gives None if a path cannot tell.
    within: Callable[[str, Options], "Format | None"] | None = None
    # If its units are no files: those that some paths stand for.
    units: Callable[[list[str], Access], list[str]] | None = None
    extensions: str = ""  # If its folders are searched to any depth: a pattern for its files'.
    tree: Callable[[str], AbstractContextManager[Hierarchy]] | None = None
    contents: Callable[[_core.File, str | None], Contents] | None = None
    # A published index has records, or what `entry` gives, or else the pages that `contents` reads.
    framed: Framed | None = None
    entry: Callable[[_core.File, _core.Stop], Published] | None = None

    @property
    def name(self) -> str:
        return self.source.__name__

    def files(self, paths: list[str], access: Access) -> list[str]:
        """Of every split, from what `find_format` gave."""
        return all_files(paths, access, self.extensions) if self.extensions else paths


def _within_hdf5(path: str, options: Options) -> Format | None:
    if options.keys() & {"datasets", "groups", "axis", "unpack"}:
        return _HDF5
    if "key" in options:
        return _FRAMES
    with contextlib.suppress(CorruptDataError), opened(file := file_at(path)) as root:
        if frame_keys(file, root):
            return _FRAMES
        if _holds_cells(HDF5Tree(file, root)):
            return _CELLS
        if len(root) > 0 and "columns" not in options:
            return _HDF5
    return _FRAMES if "columns" in options else None


def _within_zarr(path: str, options: Options) -> Format | None:
    if not options.keys() & {"arrays", "groups", "axis", "unpack"}:
        with contextlib.suppress(CorruptDataError), store_tree(path) as tree:
            return _STORED_CELLS if _holds_cells(tree) else None
    return None


def _within_tar(path: str, options: Options) -> Format | None:
    """Among files of another source, an archive is one that is to be skipped."""
    return None if options.get("on_error") == "skip" else FORMATS["Tar"]


def _holds_cells(tree: Hierarchy) -> bool:
    return all(tree.child(tree.root, name) is not None for name in ("obs", "var")) and (
        tree.child(tree.root, "X") is not None or "encoding-type" in tree.attributes(tree.root)
    )


def _arrays_in(file: _core.File, key: str | None) -> Contents:
    with OpenFile(file) as data:
        yield None, Part(file, 0, file_columns(data))


def _datasets_in(file: _core.File, key: str | None) -> Contents:
    with opened(file) as root:
        yield None, every_column(HDF5Tree(file, root))


def _frames_in(file: _core.File, key: str | None) -> Contents:
    with opened(file) as root:
        keys = [key] if key else frame_keys(file, root)
    yield from () if keys else _datasets_in(file, key)
    for frame in keys:
        try:
            yield frame, describe_frame(file, frame)
        except (SchemaError, UnsupportedError) as error:
            if key:
                raise
            yield frame, str(error)


_EXAMPLES = Framed("TFRecord", "", lambda: _core.tfrecord_framing(None, True), {"raw": True})
_SAMPLES = Framed("Tar", manifest.TAR, _core.tar_framing, {"columns": ["__key__"]})

_LINES = Framed("JSONLines", json_source.TAG, _core.json_lines_framing, {})
_HDF5 = Format(HDF5, check_hdf5, "datasets", _within_hdf5, tree=file_tree, contents=_datasets_in)
_FRAMES = Format(PandasHDF, check_hdf5, contents=_frames_in)
_CELLS = Format(AnnData, check_hdf5, contents=_datasets_in)
_STORED_CELLS = Format(AnnData, check_store, units=store_paths)

# By the `reader` of their signatures.
FORMATS = {
    "TFRecord": Format(TFRecord, _EXAMPLES.check, "features", framed=_EXAMPLES),
    "TFDS": Format(TFDS, _EXAMPLES.check, "features"),
    "Tar": Format(Tar, _SAMPLES.check, within=_within_tar, framed=_SAMPLES),
    "Files": Format(Files, check_folder, "", units=lambda paths, _: paths),
    "Arrays": Format(Arrays, check_arrays, contents=_arrays_in),
    "HDF5": _HDF5,
    "Zarr": Format(Zarr, check_store, "arrays", _within_zarr, store_paths, tree=store_tree),
    "Parquet": Format(
        Parquet, ParquetFile.check, extensions=PARQUET_EXTENSIONS, entry=ParquetFile.publish
    ),
    "JSONLines": Format(
        json_source.JSONLines,
        _LINES.check,
        within=lambda *_: None,  # Among files of another source, it is about them.
        extensions=json_source.JSON_EXTENSIONS,
        framed=_LINES,
    ),
    "Arrow": Format(Arrow, ArrowFile.check, extensions=ARROW_EXTENSIONS, entry=ArrowFile.publish),
}
