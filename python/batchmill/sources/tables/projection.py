"""Which columns a source has of its table's leaves."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.base.messages import nearest_names
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.schema import Fixed, Spec, VarLen, as_dtype, has_nan, with_dtype
from batchmill.sources.bare import Casts
from batchmill.sources.source import Source
from batchmill.sources.tables.leaves import Leaf, flag_name, nested
from batchmill.sources.tables.outputs import Output, flag_output, value_output
from batchmill.sources.views.view import arranged

# Gives a native source of these outputs, each with the name of its leaf.
Make: TypeAlias = Callable[[list[tuple[str, Output]]], _core.Source]


@dataclass(frozen=True)
class Projection:
    leaves: dict[str, Leaf]
    schema: dict[str, Spec]
    cast: frozenset[str] = frozenset()  # Those whose dtype the user has chosen.
    is_default: bool = False

    @classmethod
    def of(cls, leaves: dict[str, Leaf], named: dict[str, Spec | None] | None, place: str) -> Self:
        """A struct's name stands for all that is below it."""
        if named is None:
            return cls(
                leaves, _whole({n: s for n, s in leaves.items() if not s.reason}), is_default=True
            )
        schema: dict[str, Spec] = {}
        flags, counts = _flags(leaves), _counts(named)
        for name, spec in named.items():
            below = {n: leaf for n, leaf in leaves.items() if n == name or n.startswith(name + "/")}
            for leaf in below.values():
                if leaf.reason:
                    raise UnsupportedError(leaf.reason)
            if name in leaves:
                schema[name] = spec or leaves[name].spec
                try:
                    value_output(name, leaves[name], schema[name], named)
                except SchemaError as error:
                    raise SchemaError(f"{place}: {error}") from None
            elif name in flags:
                schema[name] = nested(np.dtype(bool), flags[name][1])
            elif below and spec is None:
                schema |= _whole(below)
            elif leaves and name not in counts:
                raise SchemaError(
                    f"{place}: there is no column {name!r}{nearest_names(name, leaves)}"
                )
        for name in counts.keys() & schema.keys():
            raise ValueError(f"lengths={name!r} is the name of another column")
        cast = frozenset(name for name, spec in named.items() if spec)
        return cls(
            leaves, schema | {n: Fixed("int64") for n, of in counts.items() if of in schema}, cast
        )

    def left_out(self) -> dict[str, str]:
        return {
            n: leaf.reason for n, leaf in self.leaves.items() if leaf.reason and self.is_default
        }

    def including(self, casts: Casts) -> Self:
        """With those of its columns' flags, and with decimals read straight as these dtypes."""
        schema, cast, flags = dict(self.schema), set(self.cast), _flags(self.leaves)
        for name, dtypes in casts.items():
            if reason := self.left_out().get(name):
                raise UnsupportedError(reason)
            if name in flags and flags[name][0] in schema:
                schema.setdefault(name, nested(np.dtype(bool), flags[name][1]))
            elif name in schema and name in self.leaves and self.leaves[name].is_decimal:
                for dtype in dtypes if len(dtypes) == 1 and None not in dtypes else ():
                    schema[name] = with_dtype(schema[name], as_dtype(dtype))
                    cast.add(name)
        changed = replace(self, schema=schema, cast=frozenset(cast))
        return self if (changed.schema, changed.cast) == (self.schema, self.cast) else changed

    def outputs(self, names: list[str]) -> list[tuple[str, Output]]:
        """For each of these that is no count of lengths: its leaf's name, and how to make it."""
        flags, counts = _flags(self.leaves), _counts(self.schema)
        return [
            (name, value_output(name, self.leaves[name], self.schema[name], names))
            if name in self.leaves
            else (flags[name][0], flag_output(*flags[name]))
            for name in names
            if name not in counts
        ]

    def build(self, names: list[str], make: Make) -> _core.Source:
        counts = {name: of for name, of in _counts(self.schema).items() if name in names}
        parts, made = [make(self.outputs(names))], [name for name in names if name not in counts]
        for name, of in counts.items():
            spec = self.schema[of]
            assert isinstance(spec, VarLen)
            lists = value_output(of, self.leaves[of], replace(spec, pad=None), self.schema)
            parts.append(_core.lengths(make([(of, lists)])))
            made.append(name)
        has, wanted = ({name: self.schema[name] for name in each} for each in (made, names))
        return arranged(_core.zip(parts), has, wanted)


class Projected(Source):
    """A source whose columns are a projection of leaves."""

    _projection: Projection

    def _including(self, casts: Casts) -> Self:
        if (projection := self._projection.including(casts)) is self._projection:
            return self
        wider = copy.copy(self)
        wider._projection, wider._schema = projection, projection.schema
        return wider

    def _left_out(self) -> dict[str, str]:
        return self._projection.left_out()


def _whole(leaves: dict[str, Leaf]) -> dict[str, Spec]:
    """Each, with a flag for every level that is missing somewhere and has no NaN to say so."""
    schema: dict[str, Spec] = {}
    for name, leaf in leaves.items():
        schema[name] = spec = leaf.spec
        ragged = len(leaf.lists) - len(leaf.dims)
        for level in range(ragged if has_nan(spec.dtype) else len(leaf.lists) + 1):
            if leaf.missing >> level & 1 and flag_name(name, level) not in leaves:
                schema[flag_name(name, level)] = nested(np.dtype(bool), level)
    return schema


def _flags(leaves: dict[str, Leaf]) -> dict[str, tuple[str, int]]:
    levels = ((name, n) for name, leaf in leaves.items() for n in range(len(leaf.lists) + 1))
    return {flag_name(*level): level for level in levels if flag_name(*level) not in leaves}


def _counts(specs: Mapping[str, Spec | None]) -> dict[str, str]:
    return {s.lengths: name for name, s in specs.items() if isinstance(s, VarLen) and s.lengths}
