"""`HDF5`: datasets as columns."""

from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import Any

from batchmill import _core
from batchmill.formats.hdf5.file import opened
from batchmill.formats.hdf5.handles import let_go
from batchmill.formats.hdf5.tree import HDF5Tree
from batchmill.sources.arrays.axes import Axis
from batchmill.sources.arrays.entries import Part
from batchmill.sources.arrays.group_cache import remembered
from batchmill.sources.arrays.source import ArraySource, describe_files
from batchmill.sources.arrays.variables import Choice, Variables, cure_for, parts_of
from batchmill.sources.stored import skips_damage
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, expand_paths


class HDF5Files(ArraySource):
    """A source whose slow columns may have datasets open."""

    def _release(self) -> None:
        super()._release()
        let_go({file.location for file in {file for file, _ in self._parts} if file})


class HDF5(HDF5Files):
    """The datasets of HDF5 files as columns.

    Args:
        paths: The files.
        datasets: A list of paths in the file, or `{column: path}`. None takes every dataset, if
            they agree on their length. A field of a compound is `path/field`. An attribute
            (`"@name"`, `"path@name"`) or a scalar is repeated on each row. A `Variable` may stand
            in for a path.
        groups: A pattern such as `"data/demo_*"`, or a list. Each group is read like a file of its
            own, in natural order, and paths are relative to it.
        axis: The number or name of the axis that rows run along; by default the first. A pair
            gives a row for each trajectory and step. With None, each file or group is one row.
        unpack: Whether to decode numbers as their attributes say: scales, fill values and times.
        categories: `{column: names}` fixes the numbering of enums.

    Example:
        >>> images = bm.HDF5("train-*.h5", {"x": "data/images", "y": "data/labels"})
        >>> steps = bm.HDF5("demos.hdf5", ["obs/state", "actions"], groups="data/demo_*")
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        datasets: Variables | None = None,
        *,
        groups: str | Iterable[str] | None = None,
        axis: Axis | EllipsisType = ...,
        unpack: bool = True,
        categories: Mapping[str, Iterable[Any]] | None = None,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        skip, choice = skips_damage(on_error), Choice.of("dataset", datasets, groups, axis, unpack)
        files = expand_paths(paths, Access(storage_options, disk_cache, index))
        found = describe_files(files, lambda file: _describe(file, choice), "HDF5", skip)
        super().__init__(*found, cure_for("dataset"), choice, categories=categories)


def _describe(file: _core.File, choice: Choice) -> list[Part]:
    def describe() -> list[Part]:
        with opened(file) as root:
            return parts_of(HDF5Tree(file, root), choice)

    return describe() if choice.groups is None else remembered(file, choice, describe)
