"""What the views that decode each row have in common. The core's side is csrc/views/row_map.h."""

import abc
from collections.abc import Collection, Iterator

import numpy as np

from batchmill import _core
from batchmill.schema import Fixed, Spec
from batchmill.sources.bare import BareSource
from batchmill.sources.handover import array_handover
from batchmill.sources.meanings import Meaning
from batchmill.sources.views.view import Build, View, arranged


class RowMap(View):
    """It makes some columns from others, and passes on the rest."""

    _taken: dict[str, Spec]  # As the core wants them.
    _made: Collection[str]

    @abc.abstractmethod
    def _specs(self, wanted: Collection[str]) -> dict[str, Spec]:
        """Of what `_map` makes when it is asked for these."""

    @abc.abstractmethod
    def _map(self, rows: _core.Source, made: dict[str, Spec]) -> _core.Source:
        """`rows` has the columns that are taken, and then those with which `made` ends."""

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        base, inputs = self._base, self._inputs(self._base, list(schema))
        if schema.keys().isdisjoint(self._made):
            return build(base, inputs)
        passed = {name: base._schema[name] for name in inputs[len(self._taken) :]}
        # Where the base marks a row as missing, it is empty, and so is not valid here either.
        flags = [name for name in self._made if name in base._schema and name not in inputs]
        stored = {name: base._schema[name] for name in inputs + flags}
        rows = arranged(build(base, list(stored)), stored, self._taken | passed)
        made = self._specs(schema) | passed
        return arranged(self._map(rows, made), made, schema)

    def _inputs(self, base: BareSource, names: list[str]) -> list[str]:
        passed = [name for name in names if name not in self._made]
        return passed if len(passed) == len(names) else [*self._taken, *passed]

    def _passes_on(self, name: str) -> bool:
        return name not in self._taken and name not in self._made

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        return self._base._meanings([name for name in names if name not in self._made])


def first_rows(base: BareSource, name: str, count: int) -> Iterator[bytes]:
    """Of a column of bytes, one at a time. A missing one is empty."""
    flag = f"{name}/valid"
    schema: dict[str, Spec] = {name: Fixed("bytes")}
    schema |= {flag: base._schema[flag]} if flag in base._schema else {}
    rows, handover = base._build(list(schema)), array_handover(schema)
    for row in range(min(len(base), count)):
        yield _core.read(rows, np.array([row]), handover)[name][0]
