"""Items that are nests: dicts, lists and tuples of arrays, tensors, columns and scalars."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from batchmill.columns import Bytes, Ragged, bytes_column
from batchmill.errors import UnsupportedError


def is_tensor(value: object) -> bool:
    """Whether `value` is a torch tensor. Imports nothing."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    """Rebuilds `nest` with `function` applied to each leaf. `Ragged` and `Bytes` are leaves."""
    if isinstance(nest, dict):
        mapped = copy.copy(nest)
        for key, value in nest.items():
            mapped[key] = map_leaves(function, value)
        return mapped
    if isinstance(nest, list | tuple):
        return _like(nest, [map_leaves(function, value) for value in nest])
    return function(nest)


def _like(model: Sequence[Any], values: list[Any]) -> Any:
    kind: Any = type(model)
    return kind(*values) if hasattr(model, "_fields") else kind(values)


def size_in_bytes(nest: Any) -> int:
    """About how much memory an item holds."""
    if isinstance(nest, int | float):
        return 8
    if isinstance(nest, dict):
        return sum(map(size_in_bytes, nest.values()))
    if isinstance(nest, list | tuple):
        return sum(map(size_in_bytes, nest))
    if isinstance(nest, Ragged | Bytes):
        return size_in_bytes(nest.values) + size_in_bytes(nest.offsets)
    if isinstance(nest, np.ndarray):
        return nest.nbytes
    if is_tensor(nest):
        return int(nest.numel() * nest.element_size())
    if hasattr(nest, "__dataclass_fields__"):
        return size_in_bytes([getattr(nest, name, 0) for name in nest.__dataclass_fields__])
    return sys.getsizeof(nest)


def deep_copy(nest: Any) -> Any:
    """A copy that shares no memory with `nest`, and of a view holds only the part in view."""
    return map_leaves(_copy_leaf, nest)


def _copy_leaf(leaf: Any) -> Any:
    if isinstance(leaf, Ragged | Bytes):
        return type(leaf)(_copy_leaf(leaf.values), _copy_leaf(leaf.offsets))
    return leaf.detach().clone() if is_tensor(leaf) else copy.deepcopy(leaf)


def to_numpy(leaf: Any) -> Any:
    if isinstance(leaf, Ragged):
        return Ragged(to_numpy(leaf.values), to_numpy(leaf.offsets))
    if not is_tensor(leaf):
        return leaf
    try:
        return leaf.numpy(force=True)
    except TypeError as error:
        raise UnsupportedError(
            f"NumPy cannot hold this {leaf.dtype} tensor. Convert it in map() first."
        ) from error


def stack(items: list[Any], where: str = "item") -> Any:
    """Joins nests of one structure into a batch. As in tf.data, a list is an array."""
    first = items[0]
    if isinstance(first, Mapping):
        if any(not isinstance(item, Mapping) or item.keys() != first.keys() for item in items):
            raise ValueError(f"cannot batch: not every {where} has the keys {list(first)}")
        return {key: stack([item[key] for item in items], f"{where}[{key!r}]") for key in first}
    if isinstance(first, tuple):
        if any(not isinstance(item, tuple) or len(item) != len(first) for item in items):
            raise ValueError(f"cannot batch: not every {where} is a tuple of {len(first)}")
        parts = [stack([item[i] for item in items], f"{where}[{i}]") for i in range(len(first))]
        return _like(first, parts)
    if all(isinstance(item, bytes | str) for item in items):
        return bytes_column(items)
    try:
        if is_tensor(first):
            return sys.modules["torch"].stack(items)
        stacked = np.array(items)
    except (ValueError, RuntimeError) as error:
        raise ValueError(
            f"cannot batch {where}, whose shape varies. Pad it in map() first, or read the column "
            "with bm.VarLen(dtype, pad=0, max_len=n)."
        ) from error
    if stacked.dtype.kind in "OSU" and not isinstance(first, np.ndarray):
        kinds = sorted({type(item).__name__ for item in items})
        raise TypeError(f"cannot batch {where}, which holds {' and '.join(kinds)}")
    return stacked
