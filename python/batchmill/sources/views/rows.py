"""Views that arrange rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.schema import Fixed, Spec
from batchmill.sources.indices import Int64s
from batchmill.sources.splitting import Numbers
from batchmill.sources.views.view import Base, Build, Located, View


@dataclass(eq=False)
class Subset(View):
    rows: Int64s
    step: int = 1  # Between those that are neighbours.

    def build(self, bases: Sequence[Base], schema: dict[str, Spec], build: Build) -> _core.Source:
        return _core.subset(build(bases[0], list(schema)), self.rows, self.step)

    def key(self, keys: list[str]) -> str:
        return digest("subset", *keys, self.rows)

    def kin(self, bases: Sequence[Base], rows: int, numbers: Numbers) -> Int64s:
        return bases[0]._kin(numbers)[self.rows]

    def located(self, bases: Sequence[Base], name: str) -> Located | None:
        if (found := bases[0]._located(name)) is None:
            return None
        runs = found.runs_of(self.rows)
        return found._replace(
            bounds=np.arange(len(self.rows) + 1),
            numbers=found.numbers[runs],
            firsts=found.firsts[runs] + self.rows - found.bounds[runs],
        )


@dataclass(eq=False)
class Filter(View):
    bits: np.ndarray  # One for each of the base's rows, in whole words.

    def build(self, bases: Sequence[Base], schema: dict[str, Spec], build: Build) -> _core.Source:
        return _core.filtered(build(bases[0], list(schema)), self.bits)

    def key(self, keys: list[str]) -> str:
        return digest("filter", *keys, self.bits)

    def kin(self, bases: Sequence[Base], rows: int, numbers: Numbers) -> Int64s:
        return self._as_subset().kin(bases, rows, numbers)

    def located(self, bases: Sequence[Base], name: str) -> Located | None:
        return self._as_subset().located(bases, name)

    def _as_subset(self) -> Subset:
        return Subset(np.flatnonzero(np.unpackbits(self.bits, bitorder="little")))


@dataclass(eq=False)
class RowNumbers(View):
    """Has no base."""

    name: str
    rows: int
    constant: int | None = None  # In place of the numbers.

    def schema(self, bases: Sequence[Base]) -> dict[str, Spec]:
        return {self.name: Fixed("int64")}

    def build(self, bases: Sequence[Base], schema: dict[str, Spec], build: Build) -> _core.Source:
        numbers = _core.row_numbers(self.rows, self.constant)
        return numbers if schema else _core.select(numbers, [])

    def key(self, keys: list[str]) -> str:
        return digest(self.rows)

    def choices(self) -> Any:
        return self.constant
