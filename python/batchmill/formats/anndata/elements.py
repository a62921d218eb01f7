"""The columns of AnnData's elements: matrices, frames, categoricals and masked arrays."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchmill.columns import Bytes
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.sources.arrays.agreement import chosen, counted, readable
from batchmill.sources.arrays.axes import cut_by
from batchmill.sources.arrays.entries import (
    Column,
    Entry,
    Flag,
    Part,
    Readable,
    SlowColumn,
    Unreadable,
    fixed,
    lookup,
    text,
)
from batchmill.sources.arrays.flags import offering_flags
from batchmill.sources.arrays.hierarchy import Hierarchy
from batchmill.sources.arrays.native import decoded, read_column
from batchmill.sources.meanings import Meaning

CURE = "Name the columns to read with columns=[...]"

_DEFAULTS = ("X", "layers", "obsm", "obs")
_CSC = (
    "it is a CSC matrix, in which a cell's values lie all over the file. Write it again as CSR: "
    "adata.X = adata.X.tocsr()"
)


@dataclass(slots=True)
class Cells(Part):
    genes: Sequence[str] = ()  # Those of `X`.


def cells_of(tree: Hierarchy, names: list[str] | None, dense: bool) -> Cells:
    if not all(tree.child(tree.root, name) is not None for name in ("obs", "var")):
        raise SchemaError(f"{tree.file.path}: it lacks obs or var, so it is no AnnData")
    reading = _Reading(tree, dense)
    has_raw = any(name.startswith("raw/") for name in names or ())
    for path in (*_DEFAULTS, *["raw/X"] * has_raw):
        if names is None or any(f"{name}/".startswith(f"{path}/") for name in names):
            reading.add(path, tree.follow(tree.root, path)[0])
    cells = reading.cells
    if names is None and isinstance(cells.columns.get("X"), Unreadable):
        readable(cells.name, "X", cells.columns["X"])
    offered = offering_flags(cells.columns)
    cells.columns = chosen(offered, names and _expanded(names, offered), cells.name)
    cells.genes = reading.genes("var")
    raw_genes = reading.genes("raw/var") if has_raw else ()
    for name, column in cells.columns.items():
        if isinstance(column, Readable) and name.partition("/")[0] in ("X", "layers", "raw"):
            genes = raw_genes if name.startswith("raw/") else cells.genes
            cells.columns[name] = dataclasses.replace(column, meaning=Meaning(genes=genes))
    return counted(cells, CURE)


@functools.lru_cache(2)
def _shared(genes: tuple[str, ...]) -> tuple[str, ...]:
    """The same object for equal ones, since many files repeat a long list."""
    return genes


def _expanded(names: list[str], entries: dict[str, Entry]) -> list[str]:
    """A name such as "obs" stands for all below it."""

    def below(name: str) -> list[str]:
        return [key for key in entries if key.startswith(f"{name}/")]

    return [key for name in names for key in ([name] if name in entries else below(name) or [name])]


class _Reading:
    def __init__(self, tree: Hierarchy, dense: bool) -> None:
        self._tree, self._dense = tree, dense
        self.cells = Cells(tree.file, 0)

    def add(self, path: str, node: Any) -> None:
        tree, columns = self._tree, self.cells.columns
        if isinstance(node, Unreadable):
            columns[path] = node
        elif tree.is_array(node):
            columns |= {path + key: each for key, each in tree.fields(node, path).columns.items()}
            # Before anndata 0.7, a frame was one array, and its categories lay among the notes.
            for name in [name for name in columns if name.startswith(f"{path}/")] * (
                path in ("obs", "var")
            ):
                noted = f"uns/{name.partition('/')[2]}_categories"
                if tree.is_array(tree.follow(tree.root, noted)[0]) and "int" in str(
                    getattr(columns[name], "spec", "")
                ):
                    self._add_categories(name, noted)
        elif tree.is_group(node):
            self._add_group(path, node)

    def genes(self, path: str) -> Sequence[str]:
        frame = self._tree.follow(self._tree.root, path)[0]
        index = text(self._tree.attributes(frame).get("_index", "index"))
        own = _Reading(self._tree, True)
        if self._tree.is_array(frame):
            own.add(path, frame)
        else:
            own.add(f"{path}/{index}", self._tree.child(frame, index))
        column = own._required(own.cells.columns.get(f"{path}/{index}"), f"{path}/{index}")
        codes, names = own._values(column, f"{path}/{index}"), column.meaning.names
        return _shared(tuple(codes if names is None else [names.get(code, "") for code in codes]))

    def _add_group(self, path: str, group: Any) -> None:
        tree, columns = self._tree, self.cells.columns
        said = tree.attributes(group)
        kind = text(said.get("encoding-type", said.get("h5sparse_format", "dict")))
        if kind in ("csr_matrix", "csr"):
            self._add_matrix(path, said.get("shape", said.get("h5sparse_shape")))
        elif kind in ("csc_matrix", "csc"):
            columns[path] = Unreadable(_CSC)
        elif kind == "categorical":
            columns[path] = self._array(f"{path}/codes")
            self._add_categories(path, f"{path}/categories")
        elif kind.startswith("nullable-"):
            flag = Flag(self._array(f"{path}/mask"), "mask")
            columns[path] = dataclasses.replace(self._array(f"{path}/values"), flag=flag)
        elif kind in ("dict", "dataframe"):
            names = tree.names(group)
            for name in (name for name in names if name != "__categories"):
                self.add(f"{path}/{name}", tree.child(group, name))
            # Before anndata 0.8, categories lay apart from their codes.
            apart = tree.names(tree.child(group, "__categories")) if "__categories" in names else []
            for name in apart:
                self._add_categories(f"{path}/{name}", f"{path}/__categories/{name}")
        else:
            columns[path] = Unreadable(f"it is stored as {kind}. Store it as an array")

    def _add_matrix(self, path: str, shape: Any) -> None:
        place = f"{self.cells.name}, matrix {path!r}"
        data, indices, ends = (self._array(f"{path}/{n}") for n in ("data", "indices", "indptr"))
        values = cut_by(place, data, ends, ends.rows - 1)
        index_type = indices.spec.dtype
        has_integers = indices.spec == fixed(index_type, ()) and "int" in str(index_type)
        shape = np.asarray(shape)
        if shape.shape != (2,) or shape.dtype.kind not in "iu" or not 0 <= shape[1] < 2**32:
            raise CorruptDataError(f"{place}: {shape} is no shape of a matrix")
        if values.rows != shape[0] or indices.rows != data.rows or not has_integers:
            raise CorruptDataError(
                f"{place}: its shape {shape} does not fit its {values.rows} rows, {indices.rows} "
                f"indices of {indices.spec.dtype} and {data.rows} values"
            )
        dtype, columns = data.spec.dtype, self.cells.columns
        if not self._dense:
            columns[f"{path}/indices"] = cut_by(place, indices, ends, values.rows)
            columns[f"{path}/data"] = values
        elif (
            data.spec != fixed(dtype, ())
            or str(dtype) in ("float16", "bytes")
            or "complex" in str(dtype)
        ):
            columns[path] = Unreadable(f"it is a sparse matrix of {dtype}. Pass dense=False")
        else:
            columns[path] = dataclasses.replace(
                values, spec=fixed(dtype, (int(shape[1]),)), places=indices
            )

    def _add_categories(self, column: str, path: str) -> None:
        own = _Reading(self._tree, True)
        own.add(path, self._tree.follow(self._tree.root, path)[0])
        names = own._values(own.cells.columns.get(path), path)
        codes = self.cells.columns.get(column)
        if not isinstance(codes, Column | SlowColumn):
            raise UnsupportedError(
                f"{self.cells.name}: the codes of {column!r} are not a plain array"
            )
        checked = lookup(np.arange(-1, len(names)), np.arange(len(names) + 2))
        codes = decoded(codes, fixed("int64", ()), checked)
        self.cells.columns[column] = dataclasses.replace(
            codes, meaning=Meaning(dict(enumerate(names)))
        )

    def _array(self, path: str) -> Readable:
        node, _, rest = self._tree.follow(self._tree.root, path)
        found = (
            self._tree.fields(node, path).columns if self._tree.is_array(node) and not rest else {}
        )
        return self._required(found.get(""), path)

    def _required(self, entry: Entry | None, path: str) -> Readable:
        if entry is None:
            raise CorruptDataError(f"{self.cells.name}: it lacks the array {path!r}")
        return readable(self.cells.name, path, entry)

    def _values(self, entry: Entry | None, path: str) -> list[Any]:
        values = read_column(self._required(entry, path))
        return (
            values.decode(errors="surrogateescape")
            if isinstance(values, Bytes)
            else list(values.tolist())
        )
