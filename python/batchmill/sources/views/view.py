"""What a view has to say. The arithmetic of its rows is in csrc/views."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.schema import Spec, column_type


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


# Gives a native source of these columns of a base.
Build: TypeAlias = Callable[[Any, list[str]], _core.Source]


class View(abc.ABC):
    """A way to make one source of others. It holds its arguments and no source, and pickles."""

    is_first_kind = True  # As `Source._is_first_kind`.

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

    def cure(self) -> str:
        """What to tell the user if a shuffle decodes each block many times."""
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
