"""The view in which a row is some neighbouring rows."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.base.digest import digest
from batchmill.errors import SchemaError
from batchmill.schema import Fixed, Sequence, Spec, column_type, dense_spec, value_bytes
from batchmill.sources.bare import BareSource
from batchmill.sources.indices import Int64s
from batchmill.sources.splitting import Numbers, are_strangers, kin_by
from batchmill.sources.views.select import column_spec
from batchmill.sources.views.view import Build, View, arranged

Length: TypeAlias = int | Mapping[str, int | Iterable[int]]

_FARTHEST = 2**40


class _Offsets(NamedTuple):
    runs: tuple[tuple[int, int], ...]  # Each one's first offset, and their number.
    adds_axis: bool = True

    @property
    def length(self) -> int:
        return sum(count for _, count in self.runs)


class Windowing(NamedTuple):
    """As csrc/views/views.h describes it."""

    stride: int
    before: int
    after: int
    offsets: tuple[tuple[int, int], ...]
    pads: list[bytes]
    adds_axis: bool


class Windows(View):
    def __init__(
        self, base: BareSource, length: Length, stride: int, pad: Any, mask: str | None
    ) -> None:
        self._stride, self._pad, self._mask = as_count(stride, "stride"), pad, mask
        if isinstance(pad, str) and pad != "edge":
            raise ValueError(f'pad must be None, "edge" or a number, not {pad!r}')
        if not isinstance(mask, str | None):
            raise TypeError(f"mask must be the start of the masks' names, not {mask!r}")
        self._named: dict[str, _Offsets] = {}
        if isinstance(length, Mapping):
            self._named = {name: _offsets(name, given) for name, given in length.items()}
            if not self._named:
                raise ValueError("the mapping of columns to offsets is empty")
            runs = [run for offsets in self._named.values() for run in offsets.runs]
        else:
            runs = [(0, as_count(length, "length"))]
        self._for_all = _Offsets(tuple(runs))
        self._before = max(0, *(-first for first, _ in runs))
        self._after = max(0, *(first + count - 1 for first, count in runs))
        outline = base._outline
        seams = np.unique(outline.seams())
        has_gaps = len(seams) - 1 > np.count_nonzero(outline.rows_by_part())
        self._seams = [seams] if has_gaps else []  # The base's key says where its parts end.
        super().__init__(base)

    def _columns(self) -> dict[str, Spec]:
        base = self._base
        specs = {name: column_spec(base, name) for name in self._named} or base._schema
        self._pads(specs)
        windowed = {name: self._windowed(name, spec) for name, spec in specs.items()}
        masks = {self._mask_of(n): self._windowed(n, Fixed("bool")) for n in specs if self._mask}
        if twice := masks.keys() & windowed.keys():
            raise ValueError(f"there is already a column {min(twice)!r}; pass another mask=")
        return windowed | masks

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        base, outline = self._base, self._base._outline
        alike: dict[_Offsets, list[str]] = {}
        for name in self._inputs(base, list(schema)):
            alike.setdefault(self._offsets_of(name), []).append(name)
        sources, order = [], []
        for offsets, names in (alike or {self._for_all: []}).items():
            plan = self._plan(offsets, self._pads({name: base._schema[name] for name in names}))
            types = [column_type(name, schema[name]) for name in names]
            sources.append(_core.windows(build(base, names), types, outline, plan))
            order += names
        for name in self._named or base._schema:
            if self._mask and (mask := self._mask_of(name)) in schema:
                plan = self._plan(self._offsets_of(name), [])
                sources.append(_core.window_mask([column_type(mask, schema[mask])], outline, plan))
                order.append(mask)
        return arranged(_core.zip(sources), {name: schema[name] for name in order}, schema)

    def _layout_key(self) -> str:
        if self._pad is not None:
            return digest("padded windows", self._base._layout_key(), self._stride, *self._seams)
        return digest(
            "windows",
            self._base._layout_key(),
            self._before + self._after + 1,
            self._stride,
            *self._seams,
        )

    def _inputs(self, base: BareSource, names: list[str]) -> list[str]:
        return [name for name in names if name in (self._named or base._schema)]

    def _passes_on(self, name: str) -> bool:
        return not self._named

    def _choices(self) -> Any:
        """The key has the length of plain windows."""
        return (
            (self._named, self._for_all, self._pad)
            if self._named or self._pad is not None
            else None
        )

    def _kin(self, numbers: Numbers) -> Int64s:
        """Windows that may overlap are kin with all others between the same seams."""
        base, own = self._base, numbers.of(self._lineage, self._rows)
        below, runs = base._kin(numbers), self._for_all.runs
        reach = max(first + count for first, count in runs) - min(first for first, _ in runs)
        if reach <= self._stride and are_strangers(below):
            return own
        lengths = np.diff(base._outline.seams())
        families = kin_by(len(lengths), np.repeat(np.arange(len(lengths)), lengths), below)
        outline = _core.windows(base._outline, [], base._outline, self._plan(self._for_all, []))
        windows = np.diff(outline.seams())
        return numbers.of((self._lineage, "runs"), len(lengths))[np.repeat(families, windows)]

    def _why_empty(self) -> str:
        if not self._base:
            return super()._why_empty()
        return (
            f"there is no window: each needs {self._before + self._after + 1} rows that are "
            f"neighbours in one file, and the source's {len(self._base):,} rows have no such run. "
            "Use a shorter length, or pad="
        )

    def _offsets_of(self, name: str) -> _Offsets:
        return self._named.get(name, self._for_all)

    def _mask_of(self, name: str) -> str:
        return f"{self._mask}/{name}"

    def _plan(self, offsets: _Offsets, pads: list[bytes]) -> Windowing:
        before, after = (self._before, self._after) if self._pad is None else (0, 0)
        return Windowing(self._stride, before, after, offsets.runs, pads, offsets.adds_axis)

    def _pads(self, specs: dict[str, Spec]) -> list[bytes]:
        """Each column's value past a seam; nothing for one that never gets there."""
        if self._pad is None or isinstance(self._pad, str):
            return []
        pads = []
        for name, spec in specs.items():
            stored = column_type(name, spec)
            if self._offsets_of(name).runs == ((0, 1),):
                pads.append(b"")
            elif stored.depth > 0 or stored.is_open:
                raise SchemaError(f'{name!r} is {spec}, which no number pads. Use pad="edge"')
            else:
                pads.append(value_bytes(self._pad, spec.dtype, f"for {name!r}, pad"))
        return pads

    def _windowed(self, name: str, spec: Spec) -> Spec:
        offsets, stored = self._offsets_of(name), column_type(name, spec)
        if not offsets.adds_axis:
            return spec
        if stored.depth == 0:
            shape = spec.shape if isinstance(spec, Fixed) else stored.shape
            return dense_spec(spec.dtype, (offsets.length, *shape))
        column_type(name, Sequence(spec))  # Refuses lists that nest too deep.
        return Sequence(spec)


def _offsets(name: str, given: Any) -> _Offsets:
    runs: list[tuple[int, int]] = []
    try:
        if isinstance(given, range) and given.step == 1 and given:
            runs = [(given.start, given.stop - given.start)]
        else:
            for offset in map(operator.index, given if isinstance(given, Iterable) else [given]):
                first, count = runs.pop() if runs and sum(runs[-1]) == offset else (offset, 0)
                runs.append((first, count + 1))
    except TypeError:
        raise TypeError(f"the offsets of {name!r} must be integers, not {given!r}") from None
    if not runs or any(abs(first) + count > _FARTHEST for first, count in runs):
        raise ValueError(f"{name!r} needs offsets, and none beyond 2**40, but has {given!r}")
    return _Offsets(tuple(runs), isinstance(given, Iterable))
