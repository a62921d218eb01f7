"""`Zarr`: the arrays of stores as columns."""

from collections.abc import Callable, Iterable
from types import EllipsisType

from batchmill.errors import CorruptDataError
from batchmill.formats.zarr.roots import ZarrRoot, store_paths
from batchmill.formats.zarr.tree import ZarrTree
from batchmill.sources.arrays.axes import Axis
from batchmill.sources.arrays.entries import Part
from batchmill.sources.arrays.source import ArraySource
from batchmill.sources.arrays.variables import Choice, Variables, cure_for, parts_of
from batchmill.sources.bare import Skipped
from batchmill.sources.stored import skips_damage
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, listed
from batchmill.storage.urls import shown


class Zarr(ArraySource):
    """The arrays of Zarr stores as columns: version 2 or 3, sharded or not, folders or zip files.

    `arrays`, `groups`, `axis` and `unpack` are as for `HDF5`. A store that is one array gives the
    column `data`. A chunk that is missing holds the fill value.

    >>> weather = bm.Zarr("s3://lab/era5.zarr", ["t2m", "u10"], axis="time")
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        arrays: Variables | None = None,
        *,
        groups: str | Iterable[str] | None = None,
        axis: Axis | EllipsisType = ...,
        unpack: bool = True,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        skip, choice = skips_damage(on_error), Choice.of("array", arrays, groups, axis, unpack)
        access = Access(storage_options, disk_cache, index).over(given := listed(paths))
        stores = store_paths(given, access)
        found = describe_stores(stores, access, lambda tree: parts_of(tree, choice), skip)
        super().__init__(*found, cure_for("array"), choice)


def describe_stores(
    paths: list[str], access: Access, describe: Callable[[ZarrTree], list[Part]], skip: bool
) -> tuple[list[Part], list[Skipped]]:
    parts, skipped = [], []
    for path in paths:
        try:
            parts += describe(ZarrTree(ZarrRoot(path, access)))
        except CorruptDataError as error:
            if not skip:
                raise
            skipped.append(Skipped(shown(path), str(error)))
    return parts, skipped
