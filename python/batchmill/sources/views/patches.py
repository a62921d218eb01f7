"""The view in which a row is a box out of another row."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.base.digest import digest
from batchmill.errors import SchemaError
from batchmill.schema import (
    Fixed,
    Spec,
    column_type,
    column_types,
    fill_bytes,
    is_bytes,
    with_dtype,
)
from batchmill.sources.bare import BareSource, Located
from batchmill.sources.handover import array_handover
from batchmill.sources.indices import Int64s
from batchmill.sources.splitting import Numbers, are_strangers
from batchmill.sources.views.select import column_spec
from batchmill.sources.views.view import Build, View, arranged

Lengths: TypeAlias = int | Iterable[int | None]

_CORNER = "patch/corner"


class Patching(NamedTuple):
    """As csrc/arrays/patches.h describes it."""

    shape: list[int]
    stride: list[int]
    random: bool
    bounds: np.ndarray
    sizes: np.ndarray
    covers: bool


class Patches(View):
    def __init__(
        self,
        base: BareSource,
        shape: Lengths,
        stride: Lengths | None,
        random: bool,
        cut: list[str],
        pad: Any,
    ) -> None:
        wanted = _lengths(shape, "shape")
        steps = [None] * len(wanted) if stride is None else _lengths(stride, "stride")
        steps *= 1 if isinstance(stride, Iterable | None) else len(wanted)
        if len(steps) != len(wanted):
            raise ValueError(f"stride must be one number or {len(wanted)}, not {stride!r}")
        self._cut = cut or [n for n, s in base._schema.items() if len(_axes(s)) >= len(wanted)]
        if not self._cut:
            raise SchemaError(f"no column has {len(wanted)} axes to cut: there are {base._schema}")
        if _CORNER in base._schema:
            raise ValueError(f"there is already a column {_CORNER!r}. Rename it with select()")

        bounds, sizes = _common_sizes(base, self._cut, len(wanted))
        sides = [side or _whole(sizes[:, axis]) for axis, side in enumerate(wanted)]
        strides = [step or side for step, side in zip(steps, sides, strict=True)]
        self._plan = Patching(sides, strides, bool(random), bounds, sizes, pad is not None)
        self._pad = pad
        if np.ndim(pad):
            raise ValueError(f"pad must be one value, not {pad!r}")
        self._pads({name: base._schema[name] for name in self._cut})
        small = np.flatnonzero((sizes < sides).any(axis=1) & (np.diff(bounds) > 0))
        if len(small) and pad is None:
            raise SchemaError(
                f"{np.diff(bounds)[small].sum():,} of {len(base):,} rows are too small for a patch "
                f"of {sides}, such as {_place(base, bounds[small[0]])}, which has "
                f"{sizes[small[0]].tolist()}. Pass pad=, or leave them out with subset()"
            )
        super().__init__(base)

    def _columns(self) -> dict[str, Spec]:
        shape = self._plan.shape
        specs = self._base._schema | {_CORNER: Fixed("int64", len(shape))}
        for name in self._cut:
            rest = _axes(specs[name])[len(shape) :]
            if None in rest:
                raise SchemaError(
                    f"{name!r} is {specs[name]}: shape must cover each axis that varies"
                )
            specs[name] = Fixed(specs[name].dtype, (*shape, *rest))
        return specs

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        base = self._base
        cut = [name for name in schema if name in self._cut]
        located = {name: found for name in cut if (found := _located(base, name))}
        read = [name for name in cut if name not in located]
        repeated = [name for name in schema if name not in cut and name != _CORNER]
        made = {n: with_dtype(schema[n], each.columns[0].spec.dtype) for n, each in located.items()}
        made |= {name: schema[name] for name in (*read, *repeated, _CORNER) if name in schema}
        types = column_types(made)
        below = build(base, read + repeated)
        pads = self._pads({name: made[name] for name in (*located, *read)})
        patches = _core.patches(below, types, self._plan, [*located.values()], len(read), pads)
        return arranged(patches, made, schema)

    def _layout_key(self) -> str:
        *plan, covers = self._plan
        return digest("padded patches" if covers else "patches", self._base._layout_key(), *plan)

    def _kin(self, numbers: Numbers) -> Int64s:
        """Patches that may overlap are kin with all others of their row."""
        plan, below = self._plan, self._base._kin(numbers)
        if (
            not plan.random
            and np.less_equal(plan.shape, plan.stride).all()
            and are_strangers(below)
        ):
            return numbers.of(self._lineage, self._rows)
        schema: dict[str, Spec] = {"row": Fixed("int64")}
        types = [column_type("row", schema["row"])]
        origins = _core.patches(_core.row_numbers(len(below)), types, plan, [], 0, [])
        return np.asarray(
            below[_core.read(origins, np.arange(self._rows), array_handover(schema))["row"]]
        )

    def _draws(self) -> bool:
        return self._plan.random or super()._draws()

    def _choices(self) -> Any:
        return self._cut if self._pad is None else (self._cut, self._pad)

    def _pads(self, specs: dict[str, Spec]) -> list[bytes]:
        padded = specs.items() if self._plan.covers else ()
        return [fill_bytes(self._pad, spec.dtype, f"for {name!r}, pad") for name, spec in padded]


def _lengths(given: Lengths, name: str) -> list[int | None]:
    values = list(given) if isinstance(given, Iterable) else [given]
    if not values:
        raise ValueError(f"{name} needs a length for at least one axis")
    return [None if value is None else as_count(value, name) for value in values]


def _whole(lengths: np.ndarray) -> int:
    if len(np.unique(lengths)) > 1:
        raise SchemaError("None in shape takes a whole axis, but the rows differ in that one")
    return max(1, int(lengths.max(initial=0)))


def _axes(spec: Spec) -> list[Any]:
    """The lengths of a row of numbers. One that varies is None."""
    stored = column_type("", spec)
    if is_bytes(spec.dtype) or stored.depth > 1:
        return []
    return [*spec.shape] if isinstance(spec, Fixed) else [None] * stored.depth + stored.shape


def _located(base: BareSource, name: str) -> Located | None:
    """Only where the arrays agree in their dtype, and have each axis as an axis of theirs."""
    found = base._located(name)
    kinds = {(str(c.spec.dtype), len(c.array.shape)) for c in found.columns} if found else ()
    return found if [rank for _, rank in kinds] == [1 + len(_axes(base._schema[name]))] else None


def _sizes(base: BareSource, name: str, rank: int, rows: np.ndarray) -> np.ndarray:
    """The lengths of the leading axes in each of these rows."""
    spec = column_spec(base, name)
    if len(axes := _axes(spec)) < rank:
        raise SchemaError(f"{name!r} is {spec}, which has no {rank} axes of numbers to cut")
    if None not in axes:
        return np.tile(np.array(axes[:rank], np.int64), (len(rows), 1))
    if (found := _located(base, name)) is None:
        raise SchemaError(
            f"{name!r} is {spec}. Rows that differ in size can be cut only where each is an array "
            "of its own, as with axis=None"
        )
    shapes = np.array([column.array.shape[1 : 1 + rank] for column in found.columns], np.int64)
    return np.asarray(shapes[found.numbers[found.runs_of(rows)]])


def _common_sizes(base: BareSource, names: list[str], rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Runs of rows of one size: their bounds, and their sizes."""
    varying = (base._located(name) for name in names if None in _axes(column_spec(base, name)))
    bounds = np.unique(np.concatenate([[0, len(base)], *(v.bounds for v in varying if v)]))
    first, *others = (_sizes(base, name, rank, bounds[:-1]) for name in names)
    for name, sizes in zip(names[1:], others, strict=True):
        for run in np.flatnonzero((sizes != first).any(axis=1))[:1]:
            raise SchemaError(
                f"{_place(base, bounds[run])}: {name!r} has the size {sizes[run].tolist()}, but "
                f"{names[0]!r} has {first[run].tolist()}. Name those to cut with columns=[...]"
            )
    return bounds, first


def _place(base: BareSource, row: int) -> str:
    return base._build([]).locate(row)
