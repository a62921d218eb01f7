"""What a walk over nested data meets besides containers and arrays, and what bounds the walk."""

import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchmill.errors import UnsupportedError
from batchmill.sources.arrays.entries import Column, Entry, Unreadable

MAX_DEPTH = 32
SCALARS = (numbers.Number, np.generic, str, bytes)
NO_ROWS = "it is a single value, with no rows"
ODD_KEY = "its key is no text or number. Save it under a name"


@dataclass(slots=True)
class BFloat16:
    """A bfloat16 tensor in memory, as its bits."""

    bits: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.bits.shape

    dtype = "bfloat16"


@dataclass(slots=True)
class Masked:
    """A column of which some values are missing. They are zeros or empty where not `valid`."""

    values: Any
    valid: np.ndarray


@dataclass(slots=True)
class InPlace:
    """An array that stays in its file: its columns by field, and how to load it instead."""

    fields: Mapping[tuple[str, ...], Column]
    load: Callable[[], np.ndarray]


class Mismatch(Unreadable):
    """A field in which the rows of a list disagree."""


class Budget:
    """The steps that a walk may take. A pickle can describe far more than its size."""

    def __init__(self, steps: int) -> None:
        self._granted = self._left = steps

    def spend(self, steps: int, depth: int = 0) -> None:
        self._left -= steps
        if self._left < 0 or depth > MAX_DEPTH:
            raise UnsupportedError(
                f"it nests over {MAX_DEPTH} deep, or repeats its parts far beyond its size. Save a "
                "flat dict of tensors"
            )

    def contain(self, name: str, describe: Callable[[], dict[str, Entry]]) -> dict[str, Entry]:
        """What `describe` finds. If it meets a limit, that costs only the entry `name`."""
        try:
            return describe()
        except UnsupportedError as error:
            if self._left < 0:  # Halving keeps the sum of all grants within twice the first.
                self._granted = self._left = self._granted // 2
            return {name or "data": Unreadable(str(error))}


def children(value: Any, resolve: Callable[[Any], Any]) -> list[tuple[str, Any]] | None:
    """The named parts of a dict or a tuple; None for anything else."""
    if isinstance(value, tuple):
        return list(zip(getattr(value, "_fields", map(str, range(len(value)))), value, strict=True))
    if not isinstance(value, dict | Mapping):
        return None
    found = []
    for number, (key, child) in enumerate(value.items()):
        if type(key) is not str:
            key = resolve(key)
            parts = key if isinstance(key, tuple) else (key,)
            if not all(part is None or isinstance(part, SCALARS) for part in parts):
                key, child = f"<key {number}>", Unreadable(ODD_KEY)
        found.append((str(key), child))
    return found


def loaded(value: Any) -> Any:
    return value.load() if isinstance(value, InPlace) else value


def merge(found: dict[str, Entry], more: Mapping[str, Entry]) -> None:
    for name, entry in more.items():
        found[name] = Unreadable("two columns have this name") if name in found else entry
