"""Sources made of several: end to end, or side by side."""

import builtins
from collections.abc import Iterable

import numpy as np

from batchmill import _core
from batchmill.errors import SchemaError
from batchmill.schema import Fixed, Spec, column_type, same_columns
from batchmill.sources.source import FileRows, Int64s, Source, digest


def concat(sources: Iterable[Source]) -> Source:
    """The rows of these sources, end to end. They must have the same columns.

    >>> both = bm.concat([bm.TFRecord("2024/*"), bm.TFRecord("2025/*")])
    """
    if isinstance(sources, Source):
        raise TypeError("concat takes a list of sources")
    return Concat(_checked(sources, "concat"))


def zip(*sources: Source) -> Source:
    """The columns of these sources, side by side. They must have as many rows, and other names.

    >>> pairs = bm.zip(bm.Arrays({"x": "X.npy"}), bm.Arrays({"y": "y.npy"}))
    """
    return Zip(_checked(sources, "zip"))


def _checked(sources: Iterable[Source], function: str) -> list[Source]:
    parts = list(sources)
    if not parts:
        raise ValueError(f"{function} needs at least one source")
    for part in parts:
        if not isinstance(part, Source):
            raise TypeError(f"{function} takes sources, not {type(part).__name__}")
    return parts


def _describe(source: Source, number: int) -> str:
    return " ".join([f"source {number}", *(f"({file.path})" for file in source.files[:1])])


class Concat(Source):
    def __init__(self, parts: list[Source]) -> None:
        # A source without rows may have had nothing to infer its schema from.
        self._filled = [part for part in parts if len(part)] or parts[:1]
        first = self._filled[0]
        for part in self._filled[1:]:
            for name in {**first._schema, **part._schema}:
                ours, theirs = first._schema.get(name), part._schema.get(name)
                if ours is None or theirs is None or not same_columns(ours, theirs):
                    raise SchemaError(
                        f"{name!r} is {theirs or 'missing'} in {_describe(part, parts.index(part))}"
                        f", but {ours or 'missing'} in {_describe(first, parts.index(first))}. "
                        "Make them agree with select() or features="
                    )
        self._starts: Int64s = np.cumsum([0, *map(len, parts)], dtype=np.int64)
        super().__init__(first._schema, int(self._starts[-1]), parts)

    def _build(self, names: list[str]) -> _core.Source:
        return _core.concat([part._build(names) for part in self._filled])

    def _bounds(self) -> Int64s:
        placed = builtins.zip(self._parents, self._starts, strict=False)
        return np.unique(np.concatenate([part._bounds() + start for part, start in placed]))

    def _count_by_file(self, rows: Int64s, weights: Int64s) -> list[FileRows]:
        numbers = np.searchsorted(self._starts, rows, "right") - 1
        files = []
        for number, part in enumerate(self._parents):
            own = numbers == number
            files += part._count_by_file(rows[own] - self._starts[number], weights[own])
        return files

    def _layout_key(self) -> str:
        return digest("concat", [part._layout_key() for part in self._parents])


class Zip(Source):
    def __init__(self, parts: list[Source]) -> None:
        schema: dict[str, Spec] = {}
        for number, part in enumerate(parts):
            if len(part) != len(parts[0]):
                raise ValueError(
                    f"{_describe(part, number)} has {len(part)} rows, but "
                    f"{_describe(parts[0], 0)} has {len(parts[0])}"
                )
            if twice := [name for name in part._schema if name in schema]:
                raise ValueError(
                    f"more than one source has a column {twice[0]!r}. Rename one with "
                    f'select({{"other_name": {twice[0]!r}}})'
                )
            schema |= part._schema
        super().__init__(schema, len(parts[0]), parts)

    def _build(self, names: list[str]) -> _core.Source:
        shares = {part: [name for name in names if name in part._schema] for part in self._parents}
        parts = [part._build(share) for part, share in shares.items() if share]
        joined = _core.zip(parts or [self._parents[0]._build([])])
        order = [name for share in shares.values() for name in share]
        if order == names:
            return joined
        outputs = [(column_type(name, self._schema[name]), [order.index(name)]) for name in names]
        return _core.select(joined, outputs)

    def _bounds(self) -> Int64s:
        return np.unique(np.concatenate([part._bounds() for part in self._parents]))

    def _count_by_file(self, rows: Int64s, weights: Int64s) -> list[FileRows]:
        return [file for part in self._parents for file in part._count_by_file(rows, weights)]

    def _layout_key(self) -> str:
        # Adding row numbers leaves the rows as they are, so a saved state still fits.
        keys = [part._layout_key() for part in self._parents if not isinstance(part, RowNumbers)]
        return keys[0] if len(keys) == 1 else digest("zip", keys)


class RowNumbers(Source):
    def __init__(self, name: str, rows: int) -> None:
        super().__init__({name: Fixed("int64")}, rows)

    def _build(self, names: list[str]) -> _core.Source:
        return _core.row_numbers(self._rows)

    def _bounds(self) -> Int64s:
        return np.array([0, self._rows], np.int64)

    def _count_by_file(self, rows: Int64s, weights: Int64s) -> list[FileRows]:
        return []

    def _layout_key(self) -> str:
        return digest(self._rows)
