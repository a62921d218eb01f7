"""An open Zarr store as a hierarchy."""

import base64
import contextlib
import errno
import json
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.zarr.chunks import array_columns
from batchmill.formats.zarr.metadata import NotReadError, lengths, parsed
from batchmill.formats.zarr.roots import DOCUMENTS, ZarrRoot
from batchmill.sources.arrays.entries import Column, Part, Shape, SingleValue, Unreadable, join
from batchmill.sources.arrays.hierarchy import Hierarchy
from batchmill.sources.arrays.leaves import NO_ROWS
from batchmill.sources.arrays.unpacking import ATTRIBUTES, unpacked

_DEEPEST = 64
_FROM_BAD_JSON = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    SyntaxError,
)


@dataclass
class _Node:
    folder: str  # Empty, or with its slash.
    meta: dict[str, Any]
    attributes: dict[str, Any]
    is_array: bool


class ZarrTree(Hierarchy):
    noun = "array"

    def __init__(self, store: ZarrRoot) -> None:
        self._store = store
        self._nodes: dict[str, _Node | None] = {}
        self._load([""])
        root = self._nodes[""] or _Node("", {}, {}, False)
        super().__init__(store.file, root)
        if not root.meta and not any(self._nodes[f"{name}/"] for name in self.names(root)):
            raise FileNotFoundError(errno.ENOENT, "No Zarr store is there", store.path)

    def names(self, group: _Node) -> list[str]:
        names = self._store.folders(group.folder)
        if names is None:
            inside = (
                key[len(group.folder) :]
                for key in self._consolidated()
                if key.startswith(group.folder)
            )
            names = list({key.partition("/")[0] for key in inside if "/" in key})
        names = sorted(name for name in names if not name.startswith("."))
        self._load([f"{group.folder}{name}/" for name in names])
        return names

    def child(self, group: _Node, name: str) -> _Node | None:
        """A folder without metadata is a group, as some writers leave it."""
        folder = f"{group.folder}{name}/"
        if name in (".", ".."):
            return None
        self._load([folder])
        return self._nodes[folder] or (
            _Node(folder, {}, {}, False) if self._store.folders(folder) else None
        )

    def walk(self, group: _Node, data_only: bool = False) -> Iterator[tuple[str, Any]]:
        if group.folder.count("/") > _DEEPEST:
            raise UnsupportedError(f"{self.file.path}: its groups nest over {_DEEPEST} deep")
        for name in [] if group.is_array else self.names(group):
            lost = Unreadable("it has no metadata. If it is an array, its .zarray may be lost")
            yield name, (child := self.child(group, name)) or lost
            yield from (
                (join(name, path), node) for path, node in (self.walk(child) if child else ())
            )

    def is_group(self, node: Any) -> bool:
        return isinstance(node, _Node) and not node.is_array

    def is_array(self, node: Any) -> bool:
        return isinstance(node, _Node) and node.is_array

    def attributes(self, node: _Node) -> Mapping[str, Any]:
        return node.attributes

    def outline(self, array: _Node) -> tuple[str, Shape]:
        with self._explained(array.folder):
            dtype = array.meta.get("dtype") or array.meta["data_type"]
            return str(dtype), lengths(array.meta["shape"])

    def axis_names(self, array: _Node) -> list[str]:
        names = array.meta.get("dimension_names") or array.attributes.get("_ARRAY_DIMENSIONS")
        with self._explained(array.folder):
            return [str(name or "") for name in names or [""] * len(array.meta["shape"])]

    def fields(self, array: _Node, path: str, unpack: bool = False) -> Part:
        part, place = Part(self.file, 0), f"{self.file.path}, array {path!r}"
        try:
            with self._explained(array.folder):
                meta = parsed(array.meta)
                for key, column in array_columns(place, self._store, array.folder, meta).items():
                    if not meta.shape and isinstance(column, Column):
                        column = SingleValue(
                            f"{NO_ROWS}. If it is named, it is repeated", False, column
                        )
                    said = self.inherited(path) | _said(array) if unpack else {}
                    part.columns[key] = unpacked(column, meta.dtype, said)
        except NotReadError as error:
            part.columns[""] = Unreadable(
                f"it has {error}, which is not read. Write it again with zstd"
            )
        except UnsupportedError as error:
            part.columns[""] = Unreadable.by(error)
        return part

    def _load(self, folders: list[str]) -> None:
        folders = [folder for folder in folders if folder not in self._nodes]
        for folder, stored in zip(folders, self._store.documents(folders, DOCUMENTS), strict=True):
            with self._explained(folder):
                found = {name: dict(json.loads(data)) for name, data in stored.items()}
                meta = next((found[name] for name in DOCUMENTS[:3] if name in found), None)
                self._nodes[folder] = meta if meta is None else _node(folder, meta, found)

    def _consolidated(self) -> list[str]:
        """The keys that it lists. It may be stale, so it serves only where nothing else lists."""
        with self._explained(""):
            if listed := self.root.meta.get("consolidated_metadata"):
                return [f"{path}/" for path in listed["metadata"]]
            if stored := self._store.documents([""], [".zmetadata"])[0]:
                return list(map(str, json.loads(stored[".zmetadata"])["metadata"]))
        raise UnsupportedError(
            f"{self.file.path}: a web server cannot list, and the store has no consolidated "
            "metadata. Name the arrays to read"
        )

    @contextlib.contextmanager
    def _explained(self, folder: str) -> Iterator[None]:
        try:
            yield
        except _FROM_BAD_JSON as error:
            place = f"{self._store.path}/{folder}".rstrip("/")
            raise CorruptDataError(f"{place}: its Zarr metadata is damaged: {error!r}") from None


def _node(folder: str, meta: dict[str, Any], documents: dict[str, Any]) -> _Node:
    if meta["zarr_format"] not in (2, 3):
        raise ValueError(f"its version is {meta['zarr_format']!r}, and not 2 or 3")
    if "zarr.json" not in documents:
        return _Node(folder, meta, documents.get(".zattrs", {}), ".zarray" in documents)
    is_array = {"array": True, "group": False}[meta["node_type"]]
    return _Node(folder, meta, dict(meta.get("attributes") or {}), is_array)


def _said(array: _Node) -> dict[str, Any]:
    """With the value that xarray takes for a missing one."""
    said = {name: array.attributes[name] for name in ATTRIBUTES & array.attributes.keys()}
    if "_ARRAY_DIMENSIONS" in array.attributes and isinstance(
        array.meta["fill_value"], int | float
    ):
        said.setdefault("_FillValue", array.meta["fill_value"])
    if isinstance(said.get("_FillValue"), str):
        with contextlib.suppress(ValueError, struct.error):
            (said["_FillValue"],) = struct.unpack(
                "<d", base64.standard_b64decode(said["_FillValue"])
            )
    return said
