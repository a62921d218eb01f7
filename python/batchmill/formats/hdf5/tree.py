"""An open HDF5 file as a hierarchy."""

from collections.abc import Iterator, Mapping
from typing import Any

from batchmill import _core
from batchmill.formats.hdf5 import conventions
from batchmill.formats.hdf5.columns import dataset_columns, field_dtypes
from batchmill.formats.hdf5.file import follow, names_in, walk
from batchmill.formats.hdf5.slow import list_element
from batchmill.sources.arrays.hierarchy import Hierarchy
from batchmill.sources.arrays.meanings import add_column
from batchmill.sources.arrays.tables import Part, Shape, SingleValue, on_request, text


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
        attributes: Mapping[str, Any] = node.attrs
        return attributes

    def outline(self, array: Any) -> tuple[str, Shape]:
        dtypes = field_dtypes(array)
        return str(dtypes[()]) if () in dtypes else "compound", array.shape or ()

    def axis_names(self, array: Any) -> list[str]:
        return conventions.axis_names(array) if array.shape else []

    def fields(self, array: Any, path: str, unpack: bool = False) -> Part:
        part, said = Part(self.file, 0), conventions.attributes(array)
        if nothing := conventions.no_column(f"{self.file.path}, dataset {path!r}", array, said):
            part.columns[""] = nothing
            if isinstance(nothing, SingleValue) and nothing.value and said:
                add_column(part, "", nothing, array.dtype, said, unpack)
            return part
        dtypes = field_dtypes(array)
        for field, column in dataset_columns(self.file, array, path).items():
            dtype, step = dtypes[field], list_element(dtypes[field])
            # Lists of vectors or of strings are outside the default columns, which must not change.
            is_extra = dtype.hasobject and (step.shape or step.kind == "S")
            key = "".join(f"/{name}" for name in field)
            entry = on_request(column) if is_extra else column
            add_column(part, key, entry, step, said, unpack and not dtype.hasobject)
        return part
