"""safetensors files: the size of a JSON header, that header, and the tensors end to end."""

import json
import math
from typing import Any

from batchmill.errors import CorruptDataError
from batchmill.schema import as_dtype, storage_dtype
from batchmill.sources.arrays.entries import Entry, SingleValue, Unreadable, c_strides
from batchmill.sources.arrays.leaves import NO_ROWS
from batchmill.sources.arrays.tensors import StoredTensor
from batchmill.storage.files import OpenFile
from batchmill.storage.stored_bytes import StoredBytes

_LARGEST_HEADER = 100_000_000  # The format's own limit.
_DTYPES = {"BOOL": "bool", "BF16": "bfloat16", "C64": "complex64"}
_DTYPES |= {f"F{bits}": f"float{bits}" for bits in (16, 32, 64)}
_DTYPES |= {
    f"{k[0].upper()}{bits}": f"{k}{bits}" for k in ("int", "uint") for bits in (8, 16, 32, 64)
}


def is_start(head: bytes) -> bool:
    return head[4:9] == b"\0\0\0\0{"


def columns_of(opened: OpenFile) -> dict[str, Entry]:
    size = int.from_bytes(opened.at(0, 8), "little")
    try:
        if size > min(_LARGEST_HEADER, opened.size - 8):
            raise ValueError(f"it claims {size} bytes")
        header = json.loads(opened.at(8, size))
        names = [name for name in header if name != "__metadata__"]
        return {name: _column(opened, 8 + size, name, header[name]) for name in sorted(names)}
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise CorruptDataError(
            f"{opened.path}: its safetensors header is damaged, or the file is cut: {error}"
        ) from None


def _column(opened: OpenFile, start: int, name: str, tensor: Any) -> Entry:
    first, end = tensor["data_offsets"]
    if (
        not all(type(n) is int for n in (first, end))
        or not 0 <= first <= end <= opened.size - start
    ):
        raise ValueError(f"{name!r} lies at bytes {first} to {end} of {opened.size - start}")
    if (dtype := _DTYPES.get(tensor["dtype"])) is None:
        return Unreadable(f"it holds {tensor['dtype']}, which NumPy lacks. Convert it")
    shape, width = tuple(tensor["shape"]), storage_dtype(as_dtype(dtype)).itemsize
    if not all(type(n) is int for n in shape) or math.prod(shape) * width != end - first:
        raise ValueError(f"{name!r} has {end - first} bytes for the shape {shape}")
    stored = StoredBytes(opened.file, start + first, end - first, end - first)
    found = StoredTensor.checked(
        stored, dtype, width, False, 0, shape, c_strides(shape, 1)[: len(shape)]
    )
    if isinstance(found, Unreadable):
        return found
    place = f"{opened.path}, tensor {name!r}"
    return (
        found.column(place)
        if shape
        else SingleValue(NO_ROWS, False, found.as_one_row().column(place))
    )
