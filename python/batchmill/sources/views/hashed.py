"""The view in which text or ids are numbers of buckets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.errors import SchemaError
from batchmill.schema import Spec, column_type, column_types, is_bytes, is_open
from batchmill.sources.bare import BareSource
from batchmill.sources.meanings import Meaning
from batchmill.sources.tables.leaves import nested
from batchmill.sources.views.select import column_spec
from batchmill.sources.views.view import Build, View


class Hashed(View):
    def __init__(self, base: BareSource, buckets: Mapping[str, int]) -> None:
        self._buckets = {
            name: as_count(count, f"the buckets of {name!r}") for name, count in buckets.items()
        }
        self._specs = {name: _spec(name, column_spec(base, name)) for name in buckets}
        if max(self._buckets.values(), default=0) > 2**63:
            raise ValueError("there can be at most 2**63 buckets")
        super().__init__(base)

    def _columns(self) -> dict[str, Spec]:
        return self._base._schema | self._specs

    def _assemble(self, schema: dict[str, Spec], build: Build) -> _core.Source:
        types = column_types(schema)
        buckets = [self._buckets.get(name, 0) for name in schema]
        read = build(self._base, list(schema))
        return _core.hashed(read, types, buckets) if any(buckets) else read

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        return self._base._meanings([name for name in names if name not in self._buckets])

    def _choices(self) -> Any:
        return self._buckets


def _spec(name: str, spec: Spec) -> Spec:
    stored, dtype = column_type(name, spec), spec.dtype
    is_padded = getattr(getattr(spec, "step", spec), "pad", None) is not None
    if (
        is_padded
        or is_open(spec)
        or not (is_bytes(dtype) or (isinstance(dtype, np.dtype) and dtype.kind in "biu"))
    ):
        raise SchemaError(
            f"{name!r} is {spec}, but only text and integers without padding are hashed"
        )
    return nested(np.dtype(np.int64), stored.depth - is_bytes(dtype), stored.shape)
