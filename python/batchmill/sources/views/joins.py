"""Views of several sources: end to end, or side by side."""

from collections.abc import Callable, Sequence

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.errors import SchemaError
from batchmill.schema import Spec, same_columns
from batchmill.sources.bare import BareSource, Located
from batchmill.sources.indices import Int64s
from batchmill.sources.meanings import NOTHING, Agreed, Meaning, agreed
from batchmill.sources.splitting import Numbers
from batchmill.sources.views.view import Build, View, arranged


class Concat(View):
    def _columns(self) -> dict[str, Spec]:
        read, bases = _with_columns(self._parents), self._parents
        check_alike(read, lambda number: _describe(read[number], bases), "select() or features=")
        return read[0]._schema

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        read = _with_columns(self._parents) if schema else self._parents
        joined = _core.concat([build(base, list(schema)) for base in read])
        for name, common in self._agreed(list(schema)).items():
            joined = common.applied(joined, list(schema).index(name), map(len, read))
        return joined

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        return {name: common.meaning for name, common in self._agreed(names).items()}

    def _kin(self, numbers: Numbers) -> Int64s:
        return np.concatenate([base._kin(numbers) for base in self._parents])

    def _agreed(self, names: list[str]) -> dict[str, Agreed]:
        read = _with_columns(bases := self._parents)
        known = [base._meanings(names) for base in read]
        return {
            name: agreed(
                name,
                read[0]._schema[name],
                [each.get(name, NOTHING) for each in known],
                lambda number: _describe(read[number], bases),
                "Write them again alike, or leave that column out with select()",
            )
            for name in names
            if any(name in each for each in known)
        }

    def _layout_key(self) -> str:
        return digest("concat", [base._layout_key() for base in self._parents])

    def _located(self, name: str) -> Located | None:
        read = _with_columns(self._parents)
        found = [each for base in read if (each := base._located(name))]
        if len(found) < len(read) or any(a.recodings for a in self._agreed([name]).values()):
            return None
        starts = np.cumsum([0, *(len(each.columns) for each in found)])
        return Located(
            [column for each in found for column in each.columns],
            np.concatenate([[0], *(np.diff(each.bounds) for each in found)]).cumsum(),
            np.concatenate([each.numbers + at for each, at in zip(found, starts, strict=False)]),
            np.concatenate([each.firsts for each in found]),
            any(each.is_cast for each in found),
        )


class Zip(View):
    def __init__(self, *bases: BareSource, keeps_rows: bool = False) -> None:
        """With `keeps_rows`, a state that was saved over the first base still fits."""
        self._keeps_rows = keeps_rows or len(bases) == 1
        super().__init__(*bases)

    def _columns(self) -> dict[str, Spec]:
        schema: dict[str, Spec] = {}
        for base in (bases := self._parents):
            if len(base) != len(bases[0]):
                raise ValueError(
                    f"{_describe(base, bases)} has {len(base)} rows, but "
                    f"{_describe(bases[0], bases)} has {len(bases[0])}"
                )
            if twice := [name for name in base._schema if name in schema]:
                raise ValueError(
                    f"more than one source has a column {twice[0]!r}. Rename one with "
                    f'select({{"other_name": {twice[0]!r}}})'
                )
            schema |= base._schema
        return schema

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        shares = [(base, self._inputs(base, list(schema))) for base in self._parents]
        joined = _core.zip([build(base, share) for base, share in shares if share or not schema])
        return arranged(joined, {n: schema[n] for _, share in shares for n in share}, schema)

    def _layout_key(self) -> str:
        keys = [base._layout_key() for base in self._parents]
        return keys[0] if self._keeps_rows else digest("zip", keys)

    def _located(self, name: str) -> Located | None:
        return next(base for base in self._parents if name in base._schema)._located(name)


class Renumbered(View):
    """One source, with the codes of some columns as they are in others."""

    def __init__(self, base: BareSource, columns: dict[str, Agreed]) -> None:
        self._common = columns
        super().__init__(base)

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        source = build(self._base, list(schema))
        for number, name in enumerate(schema):
            if name in self._common:
                source = self._common[name].applied(source, number, [len(self._base)])
        return source

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        own = {name: self._common[name].meaning for name in names if name in self._common}
        return super()._meanings(names) | own

    def _located(self, name: str) -> Located | None:
        return None if name in self._common else self._base._located(name)


def check_alike(sources: Sequence[BareSource], place: Callable[[int], str], cure: str) -> None:
    """Refuses sources whose columns differ. `place` names one by its number."""
    first = sources[0]._schema
    for number, source in enumerate(sources[1:], 1):
        for name in first | source._schema:
            ours, theirs = first.get(name), source._schema.get(name)
            if ours is None or theirs is None or not same_columns(ours, theirs):
                raise SchemaError(
                    f"{name!r} is {theirs or 'missing'} in {place(number)}, but "
                    f"{ours or 'missing'} in {place(0)}. Make them agree with {cure}"
                )


def _with_columns(bases: Sequence[BareSource]) -> Sequence[BareSource]:
    """A source without rows may have had nothing to infer its schema from."""
    return [base for base in bases if len(base)] or bases[:1]


def _describe(base: BareSource, bases: Sequence[BareSource]) -> str:
    return " ".join([f"source {bases.index(base)}", *(f"({file.path})" for file in base.files[:1])])
