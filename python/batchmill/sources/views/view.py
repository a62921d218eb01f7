"""What a view has to say. The arithmetic of its rows is in csrc/views."""

import abc
import copy
from collections.abc import Callable
from typing import Self, TypeAlias

from batchmill import _core
from batchmill.schema import Spec, column_type
from batchmill.sources.bare import BareSource, Casts
from batchmill.sources.indices import Int64s
from batchmill.sources.meanings import Meaning
from batchmill.sources.splitting import Numbers

# Gives a native source of these columns of a base.
Build: TypeAlias = Callable[[BareSource, list[str]], _core.Source]


class View(BareSource):
    """A source over other sources. What it does not override, it takes from them.

    It keeps its arguments before it calls this `__init__`.
    """

    def __init__(self, *bases: BareSource) -> None:
        super().__init__({}, 0, bases)
        self._schema = self._columns()
        self._rows = self._outline.size

    @property
    def _base(self) -> BareSource:
        return self._parents[0]

    def _columns(self) -> dict[str, Spec]:
        """Its schema. Raises if the bases do not suit it."""
        return self._base._schema

    @abc.abstractmethod
    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        """A native source of these columns. With none, it must still be built on every base."""

    def _inputs(self, base: BareSource, names: list[str]) -> list[str]:
        """The columns of that base from which these are made."""
        return [name for name in names if name in base._schema]

    def _passes_on(self, name: str) -> bool:
        """Whether a base's column of that name would be one of its own."""
        return True

    def _build(self, names: list[str]) -> _core.Source:
        schema = {name: self._schema[name] for name in names}
        return self._assemble(schema, lambda base, inputs: base._build(inputs))

    def _build_outline(self) -> _core.Source:
        return self._assemble({}, lambda base, _: base._outline)

    def _paths(self) -> list[str | None]:
        return [path for base in self._parents for path in base._paths()]

    def _layout_key(self) -> str:
        return self._base._layout_key()

    def _including(self, casts: Casts) -> Self:
        passed = {name: casts[name] for name in casts if self._passes_on(name)}
        bases = tuple(base._including(passed) for base in self._parents)
        if bases == self._parents:
            return self
        wider = copy.copy(self)  # Without what is cached.
        View.__init__(wider, *bases)
        wider._lineage = self._lineage
        return wider

    def _left_out(self) -> dict[str, str]:
        reasons = (entry for base in self._parents for entry in base._left_out().items())
        return {name: reason for name, reason in reasons if self._passes_on(name)}

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        found: dict[str, Meaning] = {}
        for base in self._parents:
            found |= base._meanings(self._inputs(base, names))
        return found

    def _kin(self, numbers: Numbers) -> Int64s:
        return self._base._kin(numbers) if self._parents else super()._kin(numbers)

    def _why_empty(self) -> str:
        causes = () if any(self._parents) else (base._why_empty() for base in self._parents)
        return max(causes, default="")

    def _draws(self) -> bool:
        return any(base._draws() for base in self._parents)

    def _slow_paths(self, names: list[str]) -> list[str]:
        inputs = ((base, self._inputs(base, names)) for base in self._parents)
        return [reason for base, own in inputs for reason in base._slow_paths(own)]


def arranged(source: _core.Source, has: dict[str, Spec], wanted: dict[str, Spec]) -> _core.Source:
    """Those of a native source's columns, in that order and cast to those types."""
    if list(has.items()) == list(wanted.items()):
        return source
    numbers = {name: number for number, name in enumerate(has)}
    return _core.select(source, [(column_type(n, s), [numbers[n]]) for n, s in wanted.items()])
