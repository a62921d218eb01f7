"""An item as bytes, without pickle.

The bytes are a little-endian uint64, that many bytes of msgpack describing the item, and the
contents of its arrays, each at a multiple of 64 bytes. In the description, None, bools, 64-bit
integers, floats, text and bytes stand for themselves, and all else is a list that starts with a
tag. Stored caches depend on these tags: add to them, and never change one.
"""

from __future__ import annotations

import collections
import functools
import struct
from collections.abc import Callable
from typing import Any, TypeAlias

import msgpack
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from batchmill.columns import Bytes, Ragged
from batchmill.streams.nests import is_tensor

Part: TypeAlias = bytes | memoryview

_ALIGNMENT = 64
_LENGTH = struct.Struct("<Q")
_PLAIN = (type(None), bool, float, str, bytes)


def encode(item: Any) -> list[Part]:
    """The parts of the item's bytes. Arrays are not copied, so write them out at once."""
    encoder = _Encoder()
    description = msgpack.packb(encoder.describe(item), unicode_errors="surrogatepass")
    head = _LENGTH.pack(len(description)) + description
    return [head, bytes(-len(head) % _ALIGNMENT), *encoder.parts] if encoder.parts else [head]


def decode(payload: NDArray[np.uint8]) -> Any:
    """The item, whose arrays and tensors are views of `payload`."""
    view = payload.data
    end = _LENGTH.size + _LENGTH.unpack_from(view)[0]
    description = msgpack.unpackb(view[_LENGTH.size : end], unicode_errors="surrogatepass")
    return _build(description, payload[end + -end % _ALIGNMENT :])


class _Encoder:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._size = 0

    def describe(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is int:
            return value if -(2**63) <= value < 2**64 else ["int", hex(value)]
        if kind in (dict, collections.OrderedDict):
            return [kind.__name__, *(self.describe(x) for pair in value.items() for x in pair)]
        if kind in (list, tuple):
            return [kind.__name__, *map(self.describe, value)]
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return ["namedtuple", kind.__name__, value._fields, *map(self.describe, value)]
        if kind in (Ragged, Bytes):
            return [kind.__name__, self.describe(value.values), self.describe(value.offsets)]
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            return self._describe_numpy(value)
        if is_tensor(value):
            return self._describe_tensor(value)
        if kind is complex:
            return ["complex", value.real, value.imag]
        if kind is bytearray:
            return ["bytearray", bytes(value)]
        raise _refusal(f"a {kind.__qualname__}")

    def _describe_numpy(self, value: Any) -> list[Any]:
        array = np.asarray(value)
        if array.dtype.hasobject:
            raise _refusal(f"an array of dtype {array.dtype}")
        dtype = self.describe(dtype_to_descr(array.dtype)) if array.dtype.names else array.dtype.str
        tag = "scalar" if isinstance(value, np.generic) else "array"
        return [tag, dtype, array.shape, self._append(array)]

    def _describe_tensor(self, tensor: Any) -> list[Any]:
        import torch

        if tensor.device.type != "cpu":
            raise TypeError(f"cannot cache a tensor on {tensor.device}: use cache(path).to(device)")
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise _refusal("a sparse, nested or quantized tensor")
        flat = tensor.detach().resolve_conj().resolve_neg().contiguous()
        contents = flat.as_strided((flat.numel(),), (1,)).view(torch.uint8).numpy()
        dtype = str(tensor.dtype).removeprefix("torch.")
        return ["tensor", dtype, tuple(tensor.shape), self._append(contents), contents.size]

    def _append(self, array: NDArray[Any]) -> int:
        """Adds an array's contents, and gives their offset."""
        if array.nbytes == 0:
            return 0
        padding = -self._size % _ALIGNMENT
        self.parts += [bytes(padding), np.ravel(array).view(np.uint8).data]
        self._size += padding + array.nbytes
        return self._size - array.nbytes


def _refusal(what: str) -> TypeError:
    return TypeError(
        f"a cache file cannot hold {what}. It holds arrays, tensors, Ragged, Bytes, numbers, text, "
        "bytes and None, in dicts, lists and tuples. Convert it in map(), or cache() in memory."
    )


def _build(node: Any, contents: NDArray[np.uint8]) -> Any:
    if type(node) is not list:
        return node
    tag = node[0]
    if tag in ("array", "scalar"):
        dtype = node[1] if type(node[1]) is str else descr_to_dtype(_build(node[1], contents))
        # NumPy reads a length of -1 as "all that fits", and crashes on it if items have no size.
        shape = [_natural(length) for length in node[2]]
        array: NDArray[Any] = np.ndarray(shape, dtype, contents[_natural(node[3]) :])
        if array.dtype.hasobject:
            raise ValueError("an array of pointers")
        return array if tag == "array" else array[()]
    if tag == "tensor":
        return _tensor(node[1], node[2], contents[_natural(node[3]) :][: _natural(node[4])])
    if tag == "namedtuple":
        values = [_build(child, contents) for child in node[3:]]
        return _namedtuple(node[1], tuple(node[2]))(*values)
    return _BUILDERS[tag]([_build(child, contents) for child in node[1:]])


def _natural(number: int) -> int:
    if number < 0:
        raise ValueError("a negative offset or size")
    return number


def _tensor(dtype: str, shape: list[int], contents: NDArray[np.uint8]) -> Any:
    import torch

    if dtype.startswith("q"):  # We write no quantized tensors, and torch would crash on this one.
        raise ValueError("a quantized tensor")
    if contents.size == 0:
        return torch.empty(0, dtype=getattr(torch, dtype)).view(shape)
    return torch.frombuffer(contents, dtype=getattr(torch, dtype)).view(shape)


@functools.cache
def _namedtuple(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields, rename=True)


_BUILDERS: dict[str, Callable[[list[Any]], Any]] = {
    "list": list,
    "tuple": tuple,
    "dict": lambda flat: dict(zip(flat[::2], flat[1::2], strict=True)),
    "OrderedDict": lambda flat: collections.OrderedDict(zip(flat[::2], flat[1::2], strict=True)),
    "Ragged": lambda parts: Ragged(*parts),
    "Bytes": lambda parts: Bytes(*parts),
    "int": lambda digits: int(digits[0], 16),
    "complex": lambda parts: complex(*parts),
    "bytearray": lambda parts: bytearray(memoryview(parts[0])),
}
