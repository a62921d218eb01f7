"""The view in which a row is several lists, end to end."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.base.digest import digest
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.schema import (
    Fixed,
    Spec,
    column_type,
    column_types,
    fill_bytes,
    is_bytes,
)
from batchmill.sources.bare import BareSource
from batchmill.sources.indices import Int64s
from batchmill.sources.scan import scan_lengths
from batchmill.sources.splitting import Numbers, kin_by
from batchmill.sources.views.view import Build, View, arranged
from batchmill.storage.index_cache import load_derived, store_derived

_NUMBERS = ("segments", "positions")
_LONGEST = 2**31 - 1
_FEWEST_CACHED = 4096


class Packs(View):
    def __init__(
        self,
        base: BareSource,
        length: int,
        split: bool,
        fill: Any,
        too_long: str | None,
    ) -> None:
        """It packs all the base's columns."""
        if base._draws():
            raise ValueError("packs are planned once, so their lists cannot be random. Pack first")
        self._length, self._split = as_count(length, "length"), bool(split)
        if self._length > _LONGEST:
            raise ValueError(f"length must be below 2**31, not {length}")
        if too_long not in (None, "cut", "truncate", "drop"):
            raise ValueError(f'too_long must be "cut", "truncate" or "drop", not {too_long!r}')
        self._of_long = {"truncate": self._length, "drop": 0}.get(too_long or "")
        fills = fill if isinstance(fill, Mapping) else dict.fromkeys(base._schema, fill)
        if strays := fills.keys() - base._schema.keys():
            raise ValueError(f"fill names {min(strays)!r}, which is not a column to pack")
        self._fills = {n: _fill(n, spec, fills.get(n, 0)) for n, spec in base._schema.items()}
        if twice := base._schema.keys() & _NUMBERS:
            raise ValueError(f"there is already a column {min(twice)!r}. Rename it with select()")

        lists = base._build(list(base._schema))
        self._blocks = np.array(lists.layout().bounds, np.int64)
        in_files = None not in base._paths() and not base._slow_paths(list(base._schema))
        is_kept = in_files and len(base) >= _FEWEST_CACHED
        known_as = digest(base._identity(), base._fingerprint) if is_kept else None
        if known_as and (cached := load_derived("lengths", known_as)):
            self._lengths = np.frombuffer(cached, np.uint32)
        else:
            self._lengths = _common_lengths(lists, list(base._schema))
            if known_as:
                store_derived("lengths", known_as, self._lengths.tobytes())
        if len(base._schema) > 1 and not (too_long or split):
            for row in np.flatnonzero(self._lengths > self._length)[:1]:
                raise SchemaError(
                    f"{lists.locate(row)}: it has {self._lengths[row]} items, and a pack "
                    f"{self._length}. A cut would part an answer from its prompt, so choose "
                    'too_long="truncate", "drop" or "cut"'
                )
        super().__init__(base)

    @cached_property
    def _plan(self) -> _core.Packing:
        return _core.Packing(self._lengths, self._blocks, self._length, self._split, self._of_long)

    def _columns(self) -> dict[str, Spec]:
        specs = self._base._schema
        shapes = {name: (self._length, *column_type(name, s).shape) for name, s in specs.items()}
        packed: dict[str, Spec] = {name: Fixed(specs[name].dtype, shapes[name]) for name in specs}
        return packed | dict.fromkeys(_NUMBERS, Fixed("int32", self._length))

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        every, read = self._schema, self._inputs(self._base, list(schema))
        made = {name: every[name] for name in [*read, *(_NUMBERS * (len(read) < len(schema)))]}
        types = column_types(made)
        packs = _core.packs(
            build(self._base, read), types, self._plan, [self._fills[n] for n in read]
        )
        return arranged(packs, made, schema)

    def _layout_key(self) -> str:
        blocks = None if self._split else self._blocks
        rule = [] if self._of_long is None else [self._of_long]
        return digest("packs", self._base._layout_key(), self._length, self._lengths, blocks, *rule)

    def _kin(self, numbers: Numbers) -> Int64s:
        packs, lists = self._plan.pieces()
        return numbers.of(self._lineage, self._rows)[
            kin_by(self._rows, packs, self._base._kin(numbers)[lists])
        ]

    def _passes_on(self, name: str) -> bool:
        return False

    def _choices(self) -> Any:
        return self._fills


def _fill(name: str, spec: Spec, value: Any) -> bytes:
    stored = column_type(name, spec)
    if stored.depth != 1 or is_bytes(spec.dtype) or stored.is_open:
        raise SchemaError(
            f"{name!r} is {spec}, but only lists of numbers are packed. Read it as a bm.VarLen "
            "that does not have both pad and max_len"
        )
    if np.ndim(value):
        raise ValueError(f"for {name!r}, fill must be one value, not {value!r}")
    return fill_bytes(value, spec.dtype, f"for {name!r}, fill")


def _common_lengths(lists: _core.Source, names: list[str]) -> np.ndarray:
    lengths, row = np.empty(lists.size, np.uint32), 0
    for batch in scan_lengths(lists, names):
        first = batch[names[0]]
        for name in names[1:]:
            for at in np.flatnonzero(batch[name] != first)[:1]:
                raise SchemaError(
                    f"{lists.locate(row + at)}: {name!r} has {batch[name][at]} items and "
                    f"{names[0]!r} has {first[at]}, but columns of one pack must be equally long"
                )
        if first.max() > _LONGEST:
            raise UnsupportedError(
                f"{lists.locate(row + int(first.argmax()))}: it has over 2**31 items"
            )
        lengths[row : row + len(first)] = first
        row += len(first)
    return lengths
