"""Views that arrange rows."""

from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.schema import Fixed, Spec
from batchmill.sources.bare import BareSource, Located
from batchmill.sources.indices import Int64s
from batchmill.sources.splitting import Numbers
from batchmill.sources.views.view import Build, View


class Subset(View):
    def __init__(self, base: BareSource, rows: np.ndarray, step: int = 1) -> None:
        """`step` lies between rows that are neighbours."""
        self._chosen, self._step = rows, step
        super().__init__(base)

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        return _core.subset(build(self._base, list(schema)), self._chosen, self._step)

    def _layout_key(self) -> str:
        return digest("subset", self._base._layout_key(), self._chosen)

    def _numbers(self) -> Int64s:
        return self._chosen

    def _kin(self, numbers: Numbers) -> Int64s:
        return self._base._kin(numbers)[self._numbers()]

    def _located(self, name: str) -> Located | None:
        if (found := self._base._located(name)) is None:
            return None
        runs = found.runs_of(rows := self._numbers())
        return found._replace(
            bounds=np.arange(len(rows) + 1),
            numbers=found.numbers[runs],
            firsts=found.firsts[runs] + rows - found.bounds[runs],
        )


class Filter(Subset):
    """Its rows are given as a bit for each of the base's, in whole words."""

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        return _core.filtered(build(self._base, list(schema)), self._chosen)

    def _layout_key(self) -> str:
        return digest("filter", self._base._layout_key(), self._chosen)

    def _numbers(self) -> Int64s:
        return np.flatnonzero(np.unpackbits(self._chosen, bitorder="little"))


class RowNumbers(View):
    def __init__(self, name: str, rows: int, constant: int | None = None) -> None:
        """It has no base. `constant` stands in place of the numbers."""
        self._name, self._count, self._constant = name, rows, constant
        super().__init__()

    def _columns(self) -> dict[str, Spec]:
        return {self._name: Fixed("int64")}

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        numbers = _core.row_numbers(self._count, self._constant)
        return numbers if schema else _core.select(numbers, [])

    def _layout_key(self) -> str:
        return digest(self._count)

    def _choices(self) -> Any:
        return self._constant
