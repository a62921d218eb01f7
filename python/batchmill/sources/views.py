"""Sources that give another's rows in another arrangement."""

import numpy as np

from batchmill import _core
from batchmill.arguments import as_count
from batchmill.schema import Fixed, Sequence, Spec, column_type
from batchmill.sources.source import FileRows, Int64s, Source, digest


class Subset(Source):
    def __init__(self, base: Source, rows: Int64s) -> None:
        super().__init__(base._schema, len(rows), [base])
        self._base = base
        self._numbers = rows

    def _build(self, names: list[str]) -> _core.Source:
        return _core.subset(self._base._build(names), self._numbers)

    def _bounds(self) -> Int64s:
        runs = np.searchsorted(self._base._bounds(), self._numbers, "right")
        return np.concatenate([[0], np.flatnonzero(np.diff(runs)) + 1, [self._rows]])

    def _count_by_file(self, rows: Int64s, weights: Int64s) -> list[FileRows]:
        return self._base._count_by_file(self._numbers[rows], weights)

    def _layout_key(self) -> str:
        return digest("subset", self._base._layout_key(), self._numbers)


class Windows(Source):
    def __init__(self, base: Source, length: int, stride: int) -> None:
        self._base = base
        self._length = as_count(length, "length")
        self._stride = as_count(stride, "stride")
        self._base_bounds = base._bounds()
        counts = np.maximum(0, (np.diff(self._base_bounds) - self._length) // self._stride + 1)
        self._own_bounds: Int64s = np.concatenate([[0], np.cumsum(counts)])
        schema = {name: self._windowed(name, spec) for name, spec in base._schema.items()}
        super().__init__(schema, int(self._own_bounds[-1]), [base])

    def _windowed(self, name: str, spec: Spec) -> Spec:
        stored = column_type(name, spec)
        if stored.depth == 0:
            return Fixed(spec.dtype, (self._length, *stored.shape))
        column_type(name, Sequence(spec))  # Refuses lists that nest too deep.
        return Sequence(spec)

    def _build(self, names: list[str]) -> _core.Source:
        types = [column_type(name, self._schema[name]) for name in names]
        bounds = self._base_bounds.tolist()
        return _core.windows(self._base._build(names), types, bounds, self._length, self._stride)

    def _bounds(self) -> Int64s:
        return self._own_bounds

    def _count_by_file(self, rows: Int64s, weights: Int64s) -> list[FileRows]:
        runs = np.searchsorted(self._own_bounds, rows, "right") - 1
        return self._base._count_by_file(self._base_bounds[runs], weights)

    def _layout_key(self) -> str:
        return digest("windows", self._base._layout_key(), self._length, self._stride)
