"""A hierarchy in a few lines, with like groups folded, and the call that would read it."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from batchmill.cli.printing import Report
from batchmill.sources.arrays.entries import Shape, join
from batchmill.sources.arrays.hierarchy import Hierarchy, natural

_COMPARED = 8  # Of many groups, to tell that they are alike.
_MOST_ARRAYS = 200
_DEEPEST = 16


class _Array(NamedTuple):
    path: str  # Below its groups' pattern.
    dtype: str
    shapes: list[Shape]  # In each group that was looked at.
    axes: list[str]


class _Table(NamedTuple):
    pattern: str  # Empty for the file itself.
    groups: int
    arrays: list[_Array]


def outline_of(tree: Hierarchy, source: str, paths: list[str]) -> Report:
    """`source` is the name of the class that reads it, and `paths` are as the user gave them."""
    tables = [_Table("", 1, [])]
    _look(tree, [tree.root], "", tables[0], tables)
    lines = []
    for pattern, count, arrays in tables:
        if pattern:
            lines.append(f"{pattern} ({count:,} groups)")
        indent = "  " if pattern else ""
        lines += [f"{indent}{each.path}: {_described(each)}" for each in arrays]
    best = max(tables, key=lambda table: table.groups * len(table.arrays))
    arguments = [repr(paths[0] if len(paths) == 1 else paths), *_arguments(best)]
    call = f"bm.{source}({', '.join(arguments)})" if best.arrays else None
    return {"tree": lines[:_MOST_ARRAYS], "call": call, "groups": best.groups * bool(best.pattern)}


def _look(
    tree: Hierarchy, alike: list[Any], path: str, table: _Table, tables: list[_Table]
) -> None:
    """Adds what the first of some like groups holds. Only the file's own groups are folded."""
    names = sorted(tree.names(alike[0]), key=natural) if tree.is_group(alike[0]) else []
    for pattern, members in _families(tree, alike[0], names) if not table.pattern else ():
        taken = set(members)
        names = [name for name in names if name not in taken]
        tables.append(folded := _Table(join(path, pattern), len(members), []))
        _look(tree, [tree.child(alike[0], name) for name in _some(members)], "", folded, tables)
    for name in names[:_MOST_ARRAYS] if path.count("/") < _DEEPEST else ():
        nodes = [tree.child(group, name) for group in alike]
        groups = [node for node in nodes if tree.is_group(node)]
        if arrays := [node for node in nodes if tree.is_array(node)]:
            dtypes, shapes = zip(*map(tree.outline, arrays), strict=True)
            table.arrays.append(
                _Array(join(path, name), dtypes[0], [*shapes], tree.axis_names(arrays[0]))
            )
        elif groups and len(table.arrays) < _MOST_ARRAYS:
            _look(tree, groups, join(path, name), table, tables)


def _some(names: list[str]) -> list[str]:
    return names[:: -(-len(names) // _COMPARED)]


def _families(tree: Hierarchy, group: Any, names: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Patterns for groups with the same members: all, or those named alike but for digits."""

    def are_alike(members: list[str]) -> bool:
        nodes = [tree.child(group, name) for name in _some(members)]
        return (
            all(map(tree.is_group, nodes)) and len({frozenset(tree.names(n)) for n in nodes}) == 1
        )

    def start(name: str) -> str:
        return re.split("[0-9]", name)[0]

    if len(names) > 2 and are_alike(names):
        yield start(os.path.commonprefix(names)) + "*", names  # noqa: RUF071  These are no paths.
        return
    for stem, run in itertools.groupby(names, start):
        if len(members := list(run)) > 1 and are_alike(members):
            is_clear = sum(name.startswith(stem) for name in names) == len(members)
            yield stem + ("*" if is_clear else "[0-9]*"), members


def _described(array: _Array) -> str:
    sides = [set(lengths) for lengths in zip(*array.shapes, strict=False)]
    shape = [str(min(side)) if len(side) == 1 else f"{min(side)}..{max(side)}" for side in sides]
    named = [f"{name}={n}" if name else n for name, n in zip(array.axes, shape, strict=False)]
    return f"{array.dtype} ({', '.join(named)})"


def _arguments(table: _Table) -> Iterator[str]:
    """A guess: it takes the rows to run along the first axis of the largest arrays."""
    arrays = [array for array in table.arrays if array.shapes[0]]
    votes = Counter[tuple[Any, ...]]()
    for array in arrays:
        votes[tuple(shape[:1] for shape in array.shapes)] += len(array.shapes[0])
    lengths = max(votes, key=votes.__getitem__, default=())
    agreeing = [a for a in arrays if tuple(shape[:1] for shape in a.shapes) == lengths]
    varies_within = any(len({shape[1:] for shape in array.shapes}) > 1 for array in arrays)
    is_sample = bool(table.pattern) and (varies_within or len(agreeing) < len(table.arrays))
    if not is_sample and len(agreeing) < len(table.arrays):
        yield repr([array.path for array in agreeing])
    if table.pattern:
        yield f"groups={table.pattern!r}"
    if is_sample or not arrays:
        yield "axis=None"
