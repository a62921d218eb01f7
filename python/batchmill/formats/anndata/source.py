"""`AnnData`: a row for each cell."""

import dataclasses
import os
from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from batchmill import _core
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.formats.anndata.elements import CURE, Cells, cells_of
from batchmill.formats.hdf5.file import opened
from batchmill.formats.hdf5.source import HDF5Files
from batchmill.formats.hdf5.tree import HDF5Tree
from batchmill.formats.zarr.source import describe_stores
from batchmill.formats.zarr.stores import are_stores, store_paths
from batchmill.sources.arrays.agreement import column_names
from batchmill.sources.arrays.source import describe_files
from batchmill.sources.arrays.tables import Column, Part, fixed, lookup
from batchmill.sources.stored import skips_damage
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, expand_paths, listed


class AnnData(HDF5Files):
    """The cells of .h5ad files, or of their Zarr form: `X`, `layers/…`, `obsm/…` and `obs/…`.

    A CSR matrix is dense, or with `dense=False` the `Ragged` columns `X/indices` and `X/data`. A
    categorical is its code in `categories[column]`, and -1 where it is missing. All files must have
    the same `genes`.

    >>> cells = bm.AnnData("atlas/*.h5ad", ["X", "obs/cell_type"])
    >>> cells.categories["obs/cell_type"]
    ['B cell', 'T cell']
    """

    __module__ = "batchmill"
    _first_kind = False

    def __init__(
        self,
        paths: Paths,
        columns: str | Iterable[str] | None = None,
        *,
        dense: bool = True,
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
        self._genes, self._categories = _common_genes(parts), _number_alike(parts)
        super().__init__(*found, CURE, (names, dense))

    @property
    def genes(self) -> list[str]:
        """The name of each column of `X`."""
        return list(self._genes)

    @property
    def categories(self) -> dict[str, list[Any]]:
        """What the codes of each categorical column stand for, in all files."""
        return {name: list(values) for name, values in self._categories.items()}


def _common_genes(parts: list[Cells]) -> list[str]:
    genes = parts[0].genes if parts else []
    for part in parts:
        if part.genes != genes:
            at = len(os.path.commonprefix([genes, part.genes]))  # noqa: RUF071  These are lists.
            raise SchemaError(
                f"{part.name}: its {len(part.genes):,} genes differ from the {len(genes):,} of "
                f"{parts[0].name}, first at number {at}: {part.genes[at : at + 1]} and "
                f"{genes[at : at + 1]}. Write them again with the same genes, or open them apart"
            )
        part.genes = []
    return genes


def _number_alike(parts: list[Cells]) -> dict[str, list[Any]]:
    """Gives all files' categories in the order of their coming, and has each code read as those."""
    numbers: dict[str, dict[Any, int]] = {}
    for part in parts:
        for name in filter(part.columns.__contains__, part.categories):
            known, column = numbers.setdefault(name, {}), part.columns[name]
            codes = np.array(
                [-1, *(known.setdefault(v, len(known)) for v in part.categories[name])]
            )
            if not isinstance(column, Column):
                raise UnsupportedError(f"{part.name}: the codes of {name!r} are not a plain array")
            decoder = lookup(codes, np.arange(len(codes) + 1), True)
            part.columns[name] = dataclasses.replace(
                column, spec=fixed("int64", ()), decoder=decoder
            )
    for part in parts:
        if plain := (numbers.keys() & part.columns.keys()) - part.categories.keys():
            raise SchemaError(
                f"{part.name}: {min(plain)!r} is categorical only in other files. {CURE}"
            )
    return {name: list(known) for name, known in numbers.items()}
