"""What a view has to say. The arithmetic of its rows is in csrc/views."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.schema import Spec, column_type
from batchmill.sources.indices import Int64s
from batchmill.sources.meanings import Meaning
from batchmill.sources.splitting import Numbers


class Located(NamedTuple):
    """Where a column's rows lie in arrays, so that a box can be read without the rest of its row.

    They come in runs, each of some consecutive rows of one array.
    """

    columns: list[Any]  # Of `sources.arrays.tables`.
    bounds: np.ndarray  # Each run's first row, and then the total.
    numbers: np.ndarray  # Which of the columns holds each run.
    firsts: np.ndarray  # Its first row there.
    is_cast: bool = False

    def runs_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bounds, rows, "right") - 1


class Base(Protocol):
    """A source, as far as a view looks at it."""

    _schema: dict[str, Spec]

    @property
    def files(self) -> Sequence[Any]: ...
    @property
    def skipped(self) -> Sequence[Any]: ...
    @property
    def _outline(self) -> _core.Source: ...
    def __len__(self) -> int: ...
    def _located(self, name: str) -> Located | None: ...
    def _build(self, names: list[str]) -> _core.Source: ...

    def _meanings(self, names: list[str]) -> dict[str, Meaning]: ...

    def _kin(self, numbers: Numbers) -> Int64s: ...


# Gives a native source of these columns of a base.
Build: TypeAlias = Callable[[Any, list[str]], _core.Source]


class View(abc.ABC):
    """A way to make one source of others. It holds its arguments and no source, and pickles."""

    def schema(self, bases: Sequence[Base]) -> dict[str, Spec]:
        """Its columns. Raises if the bases do not suit it."""
        return bases[0]._schema

    @abc.abstractmethod
    def build(self, bases: Sequence[Base], schema: dict[str, Spec], build: Build) -> _core.Source:
        """A native source of these columns. With none, it must still be built on every base."""

    @abc.abstractmethod
    def key(self, keys: list[str]) -> str:
        """Its `Source._layout_key`, from those of the bases."""

    def inputs(self, base: Base, names: list[str]) -> list[str]:
        """The columns of that base from which these are made."""
        return [name for name in names if name in base._schema]

    def passes_on(self, name: str) -> bool:
        """Whether a base's column of that name would be one of its own."""
        return True

    def located(self, bases: Sequence[Base], name: str) -> Located | None:
        """None if it changes that column's rows, or its bases do not have them in arrays."""
        return None

    def meanings(self, bases: Sequence[Base], names: list[str]) -> dict[str, Meaning]:
        """Of those of these columns that have one."""
        found: dict[str, Meaning] = {}
        for base in bases:
            found |= base._meanings(self.inputs(base, names))
        return found

    def kin(self, bases: Sequence[Base], rows: int, numbers: Numbers) -> Int64s:
        """Of its rows, as `sources.splitting` describes it."""
        return bases[0]._kin(numbers) if bases else numbers.of(self, rows)

    def why_empty(self, bases: Sequence[Base]) -> str:
        """What is wrong, if it has no rows though its bases have."""
        return ""

    def draws(self) -> bool:
        """Whether its values are random."""
        return False

    def slow_paths(self, names: list[str]) -> list[str]:
        """Why it runs Python for each batch of these columns, if it does."""
        return []

    def choices(self) -> Any:
        """What decides its values, beyond its key and its schema."""
        return None


def arranged(source: _core.Source, has: dict[str, Spec], wanted: dict[str, Spec]) -> _core.Source:
    """Those of a native source's columns, in that order and cast to those types."""
    if list(has.items()) == list(wanted.items()):
        return source
    numbers = {name: number for number, name in enumerate(has)}
    return _core.select(source, [(column_type(n, s), [numbers[n]]) for n, s in wanted.items()])
