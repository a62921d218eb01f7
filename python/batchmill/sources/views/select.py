"""Keeping, renaming, stacking and casting columns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.base.messages import nearest_names
from batchmill.errors import SchemaError
from batchmill.schema import (
    DType,
    Fixed,
    Spec,
    as_dtype,
    column_type,
    is_bytes,
    is_open,
    same_columns,
    with_dtype,
)
from batchmill.sources.bare import BareSource, Casts, Located
from batchmill.sources.meanings import NOTHING, Meaning
from batchmill.sources.views.view import Build, View

Name: TypeAlias = str | int
Choices: TypeAlias = Name | Iterable[Name] | Mapping[Any, Name | Iterable[Name]]


class Asked(NamedTuple):
    """One output as `select` was asked for it."""

    inputs: tuple[str, ...]
    stacks: bool
    dtype: DType | None
    for_all: bool  # The dtype was given for all outputs, which means for all the numbers.


class Output(NamedTuple):
    spec: Spec
    inputs: tuple[str, ...]


def requests(columns: Any, dtype: Any) -> dict[str, Asked]:
    if not isinstance(columns, Mapping):
        columns = {name: name for name in (columns if _is_list(columns) else [columns])}
    columns = {_as_name(name): chosen for name, chosen in columns.items()}
    if isinstance(dtype, Mapping):
        dtype = {_as_name(name): each for name, each in dtype.items()}
    for_all = not isinstance(dtype, Mapping)
    if not for_all and (strays := [name for name in dtype if name not in columns]):
        raise ValueError(f"dtype names {strays[0]!r}, but the outputs are {list(columns)}")
    asked = {}
    for name, chosen in columns.items():
        stacks, wanted = _is_list(chosen), dtype if for_all else dtype.get(name)
        inputs = tuple(map(_as_name, chosen if stacks else [chosen]))
        asked[name] = Asked(inputs, stacks, None if wanted is None else as_dtype(wanted), for_all)
    return asked


def _is_list(columns: Any) -> bool:
    return isinstance(columns, Iterable) and not isinstance(columns, str | bytes)


def _as_name(name: Any) -> str:
    """Columns with an integer label, as in a frame or a tuple, are named by its digits."""
    if isinstance(name, bool) or not isinstance(name, str | int | np.integer):
        raise TypeError(f"columns are named by str, not by {name!r}")
    return name if isinstance(name, str) else str(name)


def casts_of(asked: dict[str, Asked]) -> Casts:
    casts: Casts = {}
    for request in asked.values():
        for name in request.inputs:
            casts.setdefault(name, set()).add(None if request.dtype is None else str(request.dtype))
    return casts


class Select(View):
    def __init__(self, base: BareSource, asked: dict[str, Asked]) -> None:
        if not base._schema and len(base) == 0:
            asked = {}  # An empty shard has nothing to infer columns from, or to lose.
        for name in filter(lambda name: is_open(base._schema[name]), base._schema):
            uses = [request for request in asked.values() if name in request.inputs]
            if len(uses) > 1 or any(use.stacks or use.dtype is not None for use in uses):
                raise SchemaError(
                    f"{name!r} has rows of any size, which can be renamed but not cast, stacked or "
                    "repeated. First take patches(), or add an image step that fixes the size"
                )
        outputs = {name: _output(base, name, request) for name, request in asked.items()}
        if all(is_bytes(output.spec.dtype) for output in outputs.values()):
            for name, request in asked.items():  # A dtype for all the numbers has found none.
                _target(name, {request.inputs[0]: outputs[name].spec}, request.dtype)
        self._outputs = outputs
        super().__init__(base)

    def _columns(self) -> dict[str, Spec]:
        return {name: output.spec for name, output in self._outputs.items()}

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        base = self._base
        inputs = {name: number for number, name in enumerate(self._inputs(base, list(schema)))}
        outputs = [
            (column_type(name, spec), [inputs[each] for each in self._outputs[name].inputs])
            for name, spec in schema.items()
        ]
        as_read = [(column_type(name, base._schema[name]), [inputs[name]]) for name in inputs]
        read = build(base, list(inputs))
        return read if outputs == as_read else _core.select(read, outputs)

    def _inputs(self, base: BareSource, names: list[str]) -> list[str]:
        return list(dict.fromkeys(each for name in names for each in self._outputs[name].inputs))

    def _passes_on(self, name: str) -> bool:
        return False

    def _choices(self) -> Any:
        return self._outputs

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        known, found = super()._meanings(names), {}
        for name in names if known else ():
            first, *others = (known.get(each, NOTHING) for each in self._outputs[name].inputs)
            if any(other != first for other in others):  # They are stacked.
                units = [each.units for each in (first, *others)]
                first = replace(first, names=None, units=", ".join(units) * any(units))
            found[name] = first
        return {name: meaning for name, meaning in found.items() if meaning != NOTHING}

    def _located(self, name: str) -> Located | None:
        base, (spec, (first, *others)) = self._base, self._outputs[name]
        found = None if others else base._located(first)
        if found is None or same_columns(spec, base._schema[first]):
            return found
        is_stack = column_type(name, spec).shape != column_type(name, base._schema[first]).shape
        return None if is_stack or found.is_cast else found._replace(is_cast=True)


def _output(base: BareSource, name: str, request: Asked) -> Output:
    specs = {each: column_spec(base, each) for each in request.inputs}
    if request.stacks:
        shape = (*_common_shape(name, specs), len(request.inputs))
        return Output(Fixed(_target(name, specs, request.dtype), shape), request.inputs)
    (spec,) = specs.values()
    target = _target(
        name, specs, None if request.for_all and is_bytes(spec.dtype) else request.dtype
    )
    return Output(
        spec if str(target) == str(spec.dtype) else with_dtype(spec, target), request.inputs
    )


def column_spec(source: BareSource, name: str) -> Spec:
    if name not in source._schema:
        place = "".join(f"{file.path}: " for file in source.files[:1])
        raise SchemaError(
            f"{place}there is no column {name!r}{nearest_names(name, source._schema)}"
        )
    return source._schema[name]


def _common_shape(output: str, specs: dict[str, Spec]) -> list[int]:
    if not specs:
        raise ValueError(f"{output!r} stacks no columns")
    stored = {name: column_type(name, spec) for name, spec in specs.items()}
    first = next(iter(specs))
    for name, spec in specs.items():
        if stored[name].depth > 0:
            raise SchemaError(
                f"{output!r} cannot stack {name!r}, which is {spec}: only numbers of a fixed "
                "shape can be stacked"
            )
        if stored[name].shape != stored[first].shape:
            raise SchemaError(
                f"{output!r} cannot stack {name!r}, which is {spec}, with {first!r}, which is "
                f"{specs[first]}: their shapes differ"
            )
    return stored[first].shape


def _target(output: str, specs: dict[str, Spec], wanted: DType | None) -> DType:
    dtypes = {str(spec.dtype): spec.dtype for spec in specs.values()}
    if wanted is not None:
        target = wanted
    elif len(dtypes) == 1:
        (target,) = dtypes.values()
    elif any(_kind(dtype) == "t" for dtype in dtypes.values()):
        raise SchemaError(f"{output!r} stacks {' with '.join(dtypes)}; give it a dtype")
    else:
        target = np.result_type(*(np.float32 if isinstance(d, str) else d for d in dtypes.values()))

    for name, spec in specs.items():
        # Times may become numbers, counted in their own unit, but not times of another unit.
        allowed = {"n": "nc", "c": "c", "t": "n", "b": ""}[_kind(spec.dtype)]
        if str(spec.dtype) != str(target) and _kind(target) not in allowed:
            raise SchemaError(f"{name!r} is {spec.dtype}, which cannot be cast to {target}")
    return target


def _kind(dtype: DType) -> str:
    """Bytes, time, complex, or another number."""
    if isinstance(dtype, str):
        return "b" if dtype == "bytes" else "n"
    return {"m": "t", "M": "t", "c": "c"}.get(dtype.kind, "n")
