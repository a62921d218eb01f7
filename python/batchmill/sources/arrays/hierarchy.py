"""Files of groups, arrays and attributes, whatever their format."""

import abc
import fnmatch
import glob
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from batchmill import _core
from batchmill.base.messages import nearest_names
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.sources.arrays.entries import Part, Shape, Unreadable, join, text
from batchmill.storage.shards import check_splits

_DEEPEST = 64


class Hierarchy(abc.ABC):
    """One open file. Its nodes are whatever its format has for groups and arrays."""

    noun: ClassVar[str]  # What the format calls an array.

    def __init__(self, file: _core.File, root: Any) -> None:
        self.file, self.root = file, root

    @abc.abstractmethod
    def names(self, group: Any) -> list[str]: ...

    @abc.abstractmethod
    def child(self, group: Any, name: str) -> Any:
        """A node, an `Unreadable`, or None if nothing is there."""

    @abc.abstractmethod
    def walk(self, group: Any, data_only: bool = False) -> Iterator[tuple[str, Any]]:
        """The path of everything below it, with what `child` gives."""

    @abc.abstractmethod
    def is_group(self, node: Any) -> bool: ...

    @abc.abstractmethod
    def is_array(self, node: Any) -> bool: ...

    @abc.abstractmethod
    def attributes(self, node: Any) -> Mapping[str, Any]: ...

    @abc.abstractmethod
    def outline(self, array: Any) -> tuple[str, Shape]:
        """Its dtype and its shape."""

    @abc.abstractmethod
    def axis_names(self, array: Any) -> list[str]:
        """An axis without one has an empty name."""

    @abc.abstractmethod
    def fields(self, array: Any, path: str, unpack: bool = False) -> Part:
        """Its columns, each named by what follows its `path` in the file: "" or "/field"."""

    def may_name_axes(self, array: Any) -> bool:
        """Quicker than `axis_names`, and false only if those would say nothing of its rows."""
        return True

    def inherited(self, path: str) -> dict[str, Any]:
        """The bounds of a coordinate's cells are counted as that is."""
        owner, _, ending = path.rpartition("_")
        node = self.follow(self.root, owner)[0] if ending in ("bnds", "bounds") else None
        said = self.attributes(node) if self.is_array(node) else {}
        is_its = text(said.get("bounds")) == path.rpartition("/")[2]
        return {name: said[name] for name in ("units", "calendar") if is_its and name in said}

    def follow(self, group: Any, path: str) -> tuple[Any, str, str]:
        """Goes as far as groups lead. Gives the node there, its path, and the rest of `path`."""
        names = [name for name in path.split("/") if name]
        node, depth = group, 0
        while depth < len(names) and self.is_group(node):
            node, depth = self.child(node, names[depth]), depth + 1
        return node, "/".join(names[:depth]), "".join(f"/{name}" for name in names[depth:])

    def groups(self, patterns: list[str]) -> Iterator[tuple[str, Any]]:
        """Those that each pattern matches, in natural order and once each."""
        seen: set[str] = set()
        for pattern in patterns:
            matched = dict(self._matches("", self.root, [*filter(None, pattern.split("/"))]))
            check_splits(f"{self.file.path}: groups={pattern!r}", list(filter(None, matched)))
            yield from ((path, group) for path, group in matched.items() if path not in seen)
            seen.update(matched)
            if not matched:
                known = (path for path, node in self.walk(self.root) if self.is_group(node))
                near = nearest_names(pattern, [p for p, _ in zip(known, range(200), strict=False)])
                raise SchemaError(f"{self.file.path}: no group matches {pattern!r}{near}")

    def _matches(self, path: str, group: Any, parts: list[str]) -> Iterator[tuple[str, Any]]:
        if not parts:
            yield path, group
            return
        part, *rest = parts
        if path.count("/") > _DEEPEST:
            raise UnsupportedError(f"{self.file.path}: its groups nest over {_DEEPEST} deep")
        is_pattern = glob.has_magic(part) and self.child(group, part) is None
        names = (
            sorted(fnmatch.filter(self.names(group), part), key=natural) if is_pattern else [part]
        )
        if part == "**" and rest:
            yield from self._matches(path, group, rest)
        for name in names:
            child, inner = self.child(group, name), join(path, name)
            if isinstance(child, Unreadable) or (child is None and is_pattern):
                reason = child.reason if child else "its link leads nowhere"
                raise UnsupportedError(f"{self.file.path}: {inner!r} cannot be read: {reason}")
            if self.is_group(child):
                if part != "**" or not rest:
                    yield from self._matches(inner, child, rest)
                if part == "**":
                    yield from self._matches(inner, child, parts)


def natural(name: str) -> tuple[list[Any], str]:
    """A key that sorts demo_2 before demo_10."""
    pieces = re.split(r"([0-9]{1,30})", name)
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], name
