"""Keeping, renaming, stacking and casting columns."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from batchmill import _core
from batchmill.errors import SchemaError
from batchmill.schema import (
    DType,
    Fixed,
    Spec,
    as_dtype,
    column_type,
    is_bfloat16,
    is_bytes,
    with_dtype,
)
from batchmill.sources.names import nearest_names
from batchmill.sources.source import FileRows, Int64s, Source


class Output(NamedTuple):
    spec: Spec
    inputs: tuple[str, ...]


class Select(Source):
    def __init__(self, base: Source, outputs: dict[str, Output]) -> None:
        super().__init__({name: output.spec for name, output in outputs.items()}, len(base), [base])
        self._base = base
        self._outputs = outputs

    def _inputs(self, names: list[str]) -> dict[str, int]:
        """The base's columns that these outputs need, numbered."""
        needed = dict.fromkeys(each for name in names for each in self._outputs[name].inputs)
        return {each: number for number, each in enumerate(needed)}

    def _build(self, names: list[str]) -> _core.Source:
        inputs = self._inputs(names)
        base = self._base._build(list(inputs))
        outputs = [
            (column_type(name, self._schema[name]), [inputs[i] for i in self._outputs[name].inputs])
            for name in names
        ]
        as_read = [(column_type(i, self._base._schema[i]), [inputs[i]]) for i in inputs]
        return base if outputs == as_read else _core.select(base, outputs)

    def _bounds(self) -> Int64s:
        return self._base._bounds()

    def _count_by_file(self, rows: Int64s, weights: Int64s) -> list[FileRows]:
        return self._base._count_by_file(rows, weights)

    def _layout_key(self) -> str:
        return self._base._layout_key()

    def _choices(self) -> Any:
        return self._outputs

    def _slow_paths(self, names: list[str]) -> list[str]:
        return self._base._slow_paths(list(self._inputs(names)))


def select(
    base: Source, columns: str | Iterable[str] | Mapping[str, str | Iterable[str]], dtype: Any
) -> Select:
    if not base._schema and len(base) == 0:
        return Select(base, {})  # An empty shard has nothing to infer columns from, or to lose.
    if not isinstance(columns, Mapping):
        columns = {name: name for name in ([columns] if isinstance(columns, str) else columns)}
    if isinstance(dtype, Mapping) and (strays := [name for name in dtype if name not in columns]):
        raise ValueError(f"dtype names {strays[0]!r}, but the outputs are {list(columns)}")

    outputs = {}
    for name, chosen in columns.items():
        if not isinstance(name, str) or not isinstance(chosen, Iterable):
            raise TypeError(f"columns are named by str, not as in {name!r}: {chosen!r}")
        inputs = (chosen,) if isinstance(chosen, str) else tuple(chosen)
        specs = {each: column_spec(base, each) for each in inputs}
        wanted = dtype.get(name) if isinstance(dtype, Mapping) else dtype
        if isinstance(chosen, str):
            spec = specs[chosen]
            if is_bytes(spec.dtype) and not isinstance(dtype, Mapping):
                wanted = None  # One dtype for all means for all the numbers.
            target = _target(name, specs, wanted)
            outputs[name] = Output(
                spec if str(target) == str(spec.dtype) else with_dtype(spec, target), inputs
            )
        else:
            shape = (*_common_shape(name, specs), len(inputs))
            outputs[name] = Output(Fixed(_target(name, specs, wanted), shape), inputs)
    return Select(base, outputs)


def for_numpy(source: Source) -> Source:
    """With its bfloat16 columns, which NumPy lacks, as float32."""
    casts = {name: "float32" for name, s in source.schema.items() if is_bfloat16(s.dtype)}
    return source.select(list(source.schema), casts) if casts else source


def column_spec(source: Source, name: str) -> Spec:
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


def _target(output: str, specs: dict[str, Spec], wanted: Any) -> DType:
    dtypes = {str(spec.dtype): spec.dtype for spec in specs.values()}
    if wanted is not None:
        target = as_dtype(wanted)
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
