"""The terms that the suite is written in: runs, their figures, and comparisons of those."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchmarks.capped import Figures

Results = Mapping[str, Figures]


class Quantity:
    """A number that is known once its runs have been measured. `a / b` and `a - b` make more."""

    def __init__(self, runs: list[Run], value: Callable[[Results], float]) -> None:
        self.runs, self.value = runs, value

    def __truediv__(self, other: Quantity) -> Quantity:
        return self._combine(operator.truediv, other)

    def __sub__(self, other: Quantity) -> Quantity:
        return self._combine(operator.sub, other)

    def then(self, other: Quantity) -> Quantity:
        """The rate of doing both pieces of work, one after the other."""
        return self._combine(lambda a, b: 1 / (1 / a + 1 / b), other)

    def _combine(self, how: Callable[[float, float], float], other: Quantity) -> Quantity:
        return Quantity(self.runs + other.runs, lambda r: how(self.value(r), other.value(r)))


class Run(Quantity):
    """A call that gets a process of its own, once however many comparisons share it.

    The function returns a dict of figures. A run stands for its `"rate"`, and `run["name"]` for
    another figure.
    """

    def __init__(self, function: Callable[..., Figures], *args: Any, **options: Any) -> None:
        self.call = functools.partial(function, *args, **options)
        shown = [*map(str, args), *(f"{name}={value}" for name, value in sorted(options.items()))]
        module = function.__module__.rpartition(".")[2]
        self.name = f"{module}.{function.__name__}({', '.join(shown)})"
        super().__init__([self], self["rate"].value)

    def __getitem__(self, figure: str) -> Quantity:
        return Quantity([self], lambda results: results[self.name][figure])


@dataclass(frozen=True)
class Comparison:
    """One line of the table: `ours / theirs`, or `ours` alone, held against its target.

    Where `ours` and `theirs` are runs that both report their `"rows"`, these must be the same.
    """

    name: str  # The section, a slash, and the rest.
    ours: Quantity
    theirs: Quantity | None = None
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "rows/s"
    notes: Mapping[str, Quantity] = field(default_factory=dict)  # By format, such as "{} ms".
    headline: str | None = None  # Its label, if it is in the chart.

    @property
    def runs(self) -> list[Run]:
        parts = [self.ours, self.theirs, *self.notes.values()]
        return [run for part in parts if part for run in part.runs]
