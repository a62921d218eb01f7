"""`AnnData`: a row for each cell."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from batchmill import _core
from batchmill.errors import SchemaError
from batchmill.formats.anndata.elements import CURE, Cells, cells_of
from batchmill.formats.hdf5.file import opened
from batchmill.formats.hdf5.source import HDF5Files
from batchmill.formats.hdf5.tree import HDF5Tree
from batchmill.formats.zarr.roots import are_stores, store_paths
from batchmill.formats.zarr.source import describe_stores
from batchmill.sources.arrays.agreement import column_names
from batchmill.sources.arrays.entries import Part, meaning_of
from batchmill.sources.arrays.source import describe_files
from batchmill.sources.stored import skips_damage
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, expand_paths, listed


class AnnData(HDF5Files):
    """The cells of .h5ad files, or of their Zarr form: `X`, `layers/…`, `obsm/…` and `obs/…`.

    A CSR matrix is dense, or with `dense=False` the `Ragged` columns `X/indices` and `X/data`. A
    categorical is its code in `categories[column]`, and -1 where it is missing; the argument of
    that name fixes the numbering. All files must have the same `genes`.

    >>> cells = bm.AnnData("atlas/*.h5ad", ["X", "obs/cell_type"])
    >>> cells.categories["obs/cell_type"]
    ['B cell', 'T cell']
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        columns: str | Iterable[str] | None = None,
        *,
        dense: bool = True,
        categories: Mapping[str, Iterable[Any]] | None = None,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        skip, names = skips_damage(on_error), column_names(columns)
        access = Access(storage_options, disk_cache, index).over(given := listed(paths))

        def describe(file: _core.File) -> list[Part]:
            with opened(file) as root:
                return [cells_of(HDF5Tree(file, root), names, dense)]

        if are_stores(given, access):
            stores = store_paths(given, access)
            found = describe_stores(stores, access, lambda t: [cells_of(t, names, dense)], skip)
        else:
            found = describe_files(expand_paths(given, access), describe, "HDF5", skip)
        parts = cast(list[Cells], found[0])
        self._genes = parts[0].genes if parts else ()
        _refuse_plain_codes(parts)
        super().__init__(
            *found, CURE, (names, dense), is_default=names is None, categories=categories
        )
        self._meanings(list(self._schema))

    @property
    def genes(self) -> list[str]:
        """The name of each column of `X`, or of `raw/X` if only that is read."""
        return super().genes or list(self._genes)


def _refuse_plain_codes(parts: list[Cells]) -> None:
    coded = {
        n for part in parts for n, c in part.columns.items() if meaning_of(c).names is not None
    }
    for part in parts:
        for name in sorted(coded & part.columns.keys()):
            if meaning_of(part.columns[name]).names is None:
                raise SchemaError(
                    f"{part.name}: {name!r} is categorical only in other files. {CURE}"
                )
