"""The handover: how a native batch becomes a dict of arrays, or of tensors."""

from collections.abc import Callable, Mapping
from typing import Any

from batchmill import _core
from batchmill.columns import Bytes, Ragged
from batchmill.errors import UnsupportedError
from batchmill.schema import Spec, is_bfloat16, storage_dtype

MakeHandover = Callable[[Mapping[str, Spec]], _core.Handover]


def array_handover(schema: Mapping[str, Spec]) -> _core.Handover:
    """The handover that makes NumPy arrays."""
    for name, spec in schema.items():
        if is_bfloat16(spec.dtype):
            raise UnsupportedError(
                f"column {name!r} is bfloat16, which NumPy lacks. Read it with "
                'batchmill.torch.Loader, or cast it: source.select([...], dtype="float32")'
            )
    return make_handover(schema)


def make_handover(
    schema: Mapping[str, Spec], from_dlpack: Callable[[Any], Any] | None = None, first: int = 0
) -> _core.Handover:
    """Its dicts have the schema's order, except that column number `first` leads."""
    columns = [
        (i, name, storage_dtype(spec.dtype)) for i, (name, spec) in enumerate(schema.items())
    ]
    if first:
        columns.insert(0, columns.pop(first))
    return _core.Handover(columns, from_dlpack, Ragged, Bytes)
