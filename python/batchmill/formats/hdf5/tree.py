"""An open HDF5 file as a hierarchy."""

from collections.abc import Iterator, Mapping
from typing import Any

from batchmill import _core
from batchmill.formats.hdf5 import conventions
from batchmill.formats.hdf5.bits import Attributes
from batchmill.formats.hdf5.columns import dataset_columns, field_dtypes
from batchmill.formats.hdf5.file import follow, names_in, walk
from batchmill.formats.hdf5.slow import list_element
from batchmill.sources.arrays.entries import Entry, Part, Shape, text
from batchmill.sources.arrays.hierarchy import Hierarchy
from batchmill.sources.arrays.unpacking import unpacked


class HDF5Tree(Hierarchy):
    noun = "dataset"

    def __init__(self, file: _core.File, root: Any) -> None:
        import h5py

        super().__init__(file, root)
        self._h5py = h5py

    def names(self, group: Any) -> list[str]:
        return list(map(text, names_in(group)))

    def child(self, group: Any, name: str) -> Any:
        return follow(group, name.encode(errors="surrogateescape"))

    def walk(self, group: Any, data_only: bool = False) -> Iterator[tuple[str, Any]]:
        return walk(self.file, group, conventions.is_bookkeeping if data_only else None)

    def is_group(self, node: Any) -> bool:
        return isinstance(node, self._h5py.Group)

    def is_array(self, node: Any) -> bool:
        return isinstance(node, self._h5py.Dataset)

    def attributes(self, node: Any) -> Mapping[str, Any]:
        return Attributes(node)

    def outline(self, array: Any) -> tuple[str, Shape]:
        dtypes = field_dtypes(array)
        return str(dtypes[()]) if () in dtypes else "compound", array.shape or ()

    def axis_names(self, array: Any) -> list[str]:
        return conventions.axis_names(array) if array.shape else []

    def may_name_axes(self, array: Any) -> bool:
        marks = (b"DIMENSION_LIST", b"DIMENSION_LABELS")
        return array.ndim > 1 and any(self._h5py.h5a.exists(array.id, mark) for mark in marks)

    def fields(self, array: Any, path: str, unpack: bool = False) -> Part:
        said = conventions.attributes(array)
        nothing = conventions.no_column(f"{self.file.path}, dataset {path!r}", array, said)
        columns: dict[tuple[str, ...], Entry] = (
            {(): nothing} if nothing else dataset_columns(self.file, array, path)
        )
        if unpack and (not nothing or getattr(nothing, "value", None)):
            said, dtypes = (
                self.inherited(path) | said | conventions.fill_of(array),
                field_dtypes(array),
            )
            columns = {
                f: unpacked(c, list_element(dtypes[f]), said) if f in dtypes else c
                for f, c in columns.items()
            }
        return Part(
            self.file, 0, {"".join(f"/{name}" for name in f): c for f, c in columns.items()}
        )
