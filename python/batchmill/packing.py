"""How native batches become dicts of arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.columns import Bytes, Ragged
from batchmill.errors import UnsupportedError
from batchmill.schema import DType, Spec, is_bytes, storage_dtype

# Given a column's dtype, gives the function to apply to each of its arrays.
Converter = Callable[[DType], Callable[[np.ndarray], Any]]


def packer_for(schema: Mapping[str, Spec], converter: Converter | None = None) -> _core.Packer:
    columns = []
    for name, spec in schema.items():
        if converter is None and str(spec.dtype) == "bfloat16":
            raise UnsupportedError(
                f"column {name!r} is bfloat16, which NumPy lacks. Read it with "
                'batchmill.torch.Loader, or cast it: source.select([...], dtype="float32")'
            )
        convert = None if converter is None or is_bytes(spec.dtype) else converter(spec.dtype)
        columns.append((name, storage_dtype(spec.dtype), convert))
    convert_offsets = None if converter is None else converter(np.dtype(np.int64))
    return _core.Packer(columns, convert_offsets, Ragged, Bytes)
