"""From what a user names in a hierarchy to its parts."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from types import EllipsisType
from typing import Any, NamedTuple, Self, TypeAlias

from batchmill.base.messages import listing, nearest_names
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.sources.arrays.agreement import named, readable
from batchmill.sources.arrays.axes import Axis, arranged, as_axis, cut_by, turned
from batchmill.sources.arrays.entries import (
    Entry,
    Part,
    Readable,
    SingleValue,
    Unreadable,
    join,
    value_column,
)
from batchmill.sources.arrays.hierarchy import Hierarchy
from batchmill.sources.arrays.leaves import NO_ROWS
from batchmill.sources.arrays.native import read_column


@dataclass(frozen=True)
class Variable:
    """One dataset or array with options of its own, in place of its path.

    `axis` and `unpack` are as for the source, and default to the source's. `offsets` is the path
    of numbers that cut a flat array into rows. `offsets_are` n + 1 `"bounds"`, n `"ends"` or n
    `"starts"`; the first two are told apart without it, if they reach the last value.

    >>> bm.HDF5("events.h5", {"hits": bm.Variable("values", offsets="ends"), "y": "label"})
    """

    __module__ = "batchmill"

    path: str
    _: KW_ONLY
    axis: Axis | EllipsisType = ...
    unpack: bool | EllipsisType = ...
    offsets: str | None = None
    offsets_are: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str) or not isinstance(self.offsets, str | None):
            raise TypeError(
                f"a variable's path and offsets are paths in the file, unlike in {self}"
            )
        if self.offsets_are not in (None, "bounds", "ends", "starts"):
            raise ValueError(f'offsets_are "bounds", "ends" or "starts", not {self.offsets_are!r}')
        if self.axis is not ...:
            object.__setattr__(self, "axis", as_axis(self.axis))


Variables: TypeAlias = str | Variable | Iterable[str | Variable] | Mapping[str, str | Variable]


class Choice(NamedTuple):
    """The checked arguments of a source over hierarchies."""

    variables: dict[str, Variable] | None = None
    groups: list[str] | None = None
    axis: Axis = 0
    unpack: bool = False
    by_position: bool = False  # The user has numbered the axis, so names of axes do not count.

    @classmethod
    def of(cls, noun: str, given: Any, groups: Any, axis: Any, unpack: bool) -> Self:
        patterns = [groups] if isinstance(groups, str) else groups and list(groups)
        if patterns is not None and not (patterns and all(isinstance(p, str) for p in patterns)):
            raise TypeError(f"groups must be a pattern, or a list of at least one, not {groups!r}")
        choice = cls(
            None if given is None else _by_column(noun, given),
            patterns,
            0 if axis is ... else as_axis(axis),
            bool(unpack),
            axis is not ... and _is_numbered(as_axis(axis)),
        )
        for variable in (choice.variables or {}).values():
            if isinstance(variable.axis, tuple) and not isinstance(choice.axis, tuple):
                raise ValueError(
                    f"{variable.path!r} has a pair of axes, so the source needs one too"
                )
            if variable.offsets and isinstance(choice.axis, tuple):
                raise ValueError(
                    "offsets cut one flat array, so they do not go with a pair of axes"
                )
        return choice


def _is_numbered(axis: Axis) -> bool:
    return any(isinstance(each, int) for each in (axis if isinstance(axis, tuple) else [axis]))


def _by_column(noun: str, given: Any) -> dict[str, Variable]:
    items = [given] if isinstance(given, str | Variable) else given
    wanted = {}
    for name, item in items.items() if isinstance(items, Mapping) else ((None, i) for i in items):
        variable = Variable(item) if isinstance(item, str) else item
        if not isinstance(variable, Variable) or not isinstance(name, str | None):
            raise TypeError(f"{noun}s must be a list of paths or {{column: path}}, not {given!r}")
        wanted[variable.path if name is None else name] = variable
    if not wanted:
        raise ValueError(f"{noun}s is empty; pass None to take them all")
    return wanted


def cure_for(noun: str) -> str:
    return (
        f"Name the {noun}s to read with {noun}s=[...]. If like groups hold the samples, pass "
        'groups="parent/*"; if rows run along another axis, or each group is one, pass axis=. '
        "`batchmill inspect` shows the call"
    )


def parts_of(tree: Hierarchy, choice: Choice) -> list[Part]:
    parts = []
    for path, group in [("", tree.root)] if choice.groups is None else tree.groups(choice.groups):
        reading = _Reading(tree, choice, path, group)
        reading.take_all() if choice.variables is None else reading.take(choice.variables)
        reading.check_names()
        wanted = reading.part.columns if choice.variables else ()
        parts += arranged(reading.part, choice.axis, cure_for(tree.noun), wanted, reading.axes)
    return parts


def every_column(tree: Hierarchy) -> Part:
    """All that the file holds, whatever the lengths; the part's own count of rows is not set."""
    reading = _Reading(tree, Choice(by_position=True), "", tree.root)
    reading.take_all()
    return reading.part


class _Reading:
    """Gathers the columns of one group, as they are stored, and the axes of their rows."""

    def __init__(self, tree: Hierarchy, choice: Choice, path: str, group: Any) -> None:
        self._tree, self._choice, self._path, self._group = tree, choice, path, group
        self.part = Part(tree.file, 0, within="" if choice.groups is None else f", group {path!r}")
        self.axes: dict[str, Any] = {}
        self._axis_names: dict[str, None] = {}
        self._described: dict[tuple[str, bool], Part] = {}  # Fields share their chunks.

    def take_all(self) -> None:
        tree, group = self._tree, self._group
        for path, node in [("", group)] if tree.is_array(group) else tree.walk(group, True):
            if node is None:
                node = Unreadable("its link leads nowhere. Put back the file that it names")
            if isinstance(node, Unreadable):
                self.part.columns[path] = node
            elif tree.is_array(node):
                fields = self._fields(node, join(self._path, path), self._choice.unpack)
                names = {key: (path + key).lstrip("/") or "data" for key in fields.columns}
                self._add(fields, names, node, self._choice.axis)

    def take(self, variables: dict[str, Variable]) -> None:
        flat: dict[str, Variable] = {}
        for name, variable in variables.items():
            unpack = self._choice.unpack if variable.unpack is ... else bool(variable.unpack)
            node, fields, field = self._find(variable.path, unpack)
            names = {
                key: name + key.removeprefix(field)
                for key in fields.columns
                if f"{key}/".startswith(f"{field}/")
            }
            if twice := self.part.columns.keys() & names.values():
                raise SchemaError(f"{self.part.name}: the column {min(twice)!r} is named twice")
            axis = self._choice.axis if variable.axis is ... else variable.axis
            self._add(fields, names, node, None if node is None else axis)
            if field in names:
                self.part.columns[name] = named(
                    self.part.name, variable.path, self.part.columns[name]
                )
            flat |= dict.fromkeys(names.values() if variable.offsets is not None else (), variable)
        others = (c for n, c in self.part.columns.items() if n not in flat and self.axes[n] == 0)
        rows = next((column.rows for column in others if isinstance(column, Readable)), None)
        for name, variable in flat.items():
            self._cut(name, variable, rows)

    def check_names(self) -> None:
        axis = self._choice.axis
        for name in axis if isinstance(axis, tuple) else [axis]:
            if isinstance(name, str) and name not in self._axis_names:
                known = nearest_names(name, filter(None, self._axis_names))
                raise SchemaError(f"{self.part.name}: there is no axis {name!r}{known}")

    def _add(self, fields: Part, names: dict[str, str], node: Any, axis: Axis) -> None:
        part = self.part
        part.columns |= {name: fields.columns[key] for key, name in names.items()}
        given: tuple[Any, ...] = axis if isinstance(axis, tuple) else (axis,)
        if node is not None and not self._choice.by_position and self._tree.may_name_axes(node):
            self._note_axes(names.values(), self._tree.axis_names(node), given)
        if any(isinstance(each, str) for each in given):
            known = self._tree.axis_names(node)
            self._axis_names |= dict.fromkeys(known)
            if known and not any(known) and self._choice.variables:
                raise SchemaError(
                    f"{part.name}: {min(names.values())!r} has no names for its axes. Give it a "
                    "number or None with bm.Variable(path, axis=...)"
                )
            given = tuple(
                (known.index(a) if a in known else None) if isinstance(a, str) else a for a in given
            )
        self.axes |= dict.fromkeys(names.values(), given if len(given) == 2 else given[0])

    def _note_axes(self, names: Iterable[str], axes: list[str], of_rows: tuple[Any, ...]) -> None:
        """Makes their order, and that of their coordinates, part of these columns' meaning."""
        inner = [axis for at, axis in enumerate(axes) if axis and {axis, at}.isdisjoint(of_rows)]
        ordered = tuple(axis for axis in axes if axis and axis not in of_rows)
        labels = {axis: read for axis in inner if (read := self._coordinate(axis))}
        for name in names if inner else ():
            if isinstance(column := self.part.columns[name], Readable):
                meaning = replace(column.meaning, axes=ordered, coordinates=labels)
                self.part.columns[name] = replace(column, meaning=meaning)

    def _coordinate(self, axis: str) -> Callable[[], Any] | None:
        """What reads the labels of that axis, if it has any."""
        tree = self._tree
        for prefix, group in {self._path: self._group, "": tree.root}.items():
            if tree.is_group(group) and tree.is_array(node := tree.child(group, axis)):
                column = self._fields(node, join(prefix, axis), True).columns.get("")
                if isinstance(column, Readable) and getattr(column.spec, "shape", None) == ():
                    return functools.partial(read_column, column)
                return None
        return None

    def _fields(self, node: Any, path: str, unpack: bool) -> Part:
        if (path, unpack) not in self._described:
            self._described[path, unpack] = self._tree.fields(node, path, unpack)
        return self._described[path, unpack]

    def _cut(self, name: str, variable: Variable, rows: int | None) -> None:
        place = f"{self.part.name}, {self._tree.noun} {variable.path!r}"
        steps = readable(self.part.name, name, self.part.columns[name])
        along = 0 if variable.axis is ... else self.axes[name]
        _, fields, field = self._find(str(variable.offsets), False)
        steps = turned(steps, along) if along else steps
        runs = cut_by(place, steps, fields.columns[field], rows, variable.offsets_are)
        assert runs.offsets is not None
        if (left := runs.steps.rows - runs.offsets[-1]) > 0 and not variable.offsets_are:
            raise SchemaError(
                f"{place}: its last {left:,} values lie past its offsets. If those are where the "
                'rows start, pass offsets_are="starts". To leave the values out, pass "ends" for n '
                'offsets or "bounds" for n + 1'
            )
        self.part.columns[name] = runs
        self.axes[name] = None if self._choice.axis is None else 0

    def _find(self, path: str, unpack: bool) -> tuple[Any, Part, str]:
        """The array that `path` is or leads into, its fields, and the rest of `path`. An attribute
        has no array."""
        tree, place = self._tree, self.part.name
        prefix, group = ("", tree.root) if path.startswith("/") else (self._path, self._group)
        node, found, field = tree.follow(group, path)
        if tree.is_array(node):
            fields = self._fields(node, join(prefix, found), unpack)
            if any(f"{name}/".startswith(f"{field}/") for name in fields.columns):
                return node, fields, field
        if not tree.is_group(node) and (attribute := self._attribute(group, path)):
            return None, replace(self.part, columns={"": attribute}), ""

        if tree.is_array(node):
            near = nearest_names(path, [found + name for name in fields.columns])
            raise SchemaError(f"{place}: there is no {tree.noun} or field {path!r}{near}")
        if isinstance(node, Unreadable):
            raise UnsupportedError(f"{place}: {path!r} cannot be read: {node.reason}")
        if tree.is_group(node):
            inside = listing(repr(join(found, name)) for name, _ in tree.walk(node))
            raise SchemaError(f"{place}: {path!r} is a group, not a {tree.noun}. It holds {inside}")
        known = [name for name, item in tree.walk(group) if not tree.is_group(item)]
        if found + field in known:
            raise SchemaError(f"{place}: {path!r} is a named type, or a link to something missing")
        raise SchemaError(f"{place}: there is no {tree.noun} {path!r}{nearest_names(path, known)}")

    def _attribute(self, group: Any, path: str) -> Entry | None:
        """None if no part of the path before an @ leads anywhere."""
        tree, place = self._tree, self.part.name
        for at in reversed([at for at, letter in enumerate(path) if letter == "@"]):
            (owner, _, rest), name = tree.follow(group, path[:at]), path[at + 1 :]
            if rest or not (tree.is_group(owner) or tree.is_array(owner)):
                continue
            attributes = tree.attributes(owner)
            if name not in attributes:
                raise SchemaError(
                    f"{place}: there is no attribute {path!r}{nearest_names(name, attributes)}"
                )
            value = attributes[name]
            row = value_column(f"{place}, attribute {path!r}", value)
            if row is None:
                return Unreadable("it holds neither numbers nor text")
            is_array = len(row.array.shape) > 1
            return turned(row, 1, 0) if is_array else SingleValue(NO_ROWS, value=row)
        return None
