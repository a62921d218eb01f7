"""Viewing a column's arrays as tensors, without a copy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from batchmill.errors import UnsupportedError


def converter(dtype: np.dtype[Any] | str) -> Callable[[NDArray[Any]], torch.Tensor]:
    """The function that makes tensors of a column of `dtype`."""
    if isinstance(dtype, str) and dtype == "bfloat16":
        return _from_bfloat16_bits
    dtype = np.dtype(dtype)
    if dtype.kind in "mM":
        return _from_times
    try:
        torch.from_numpy(np.empty(0, dtype))
    except TypeError:
        raise UnsupportedError(
            f"torch has no type for {dtype}. Leave the column out or cast it with select(), or "
            "read it with batchmill.Loader, which gives NumPy arrays."
        ) from None
    return torch.from_numpy


def tensor_first(item: Any) -> Any:
    """Leads a batch with a tensor if it has one: Lightning takes the batch size from the first."""
    if type(item) is tuple:
        return item[0], tensor_first(item[1])
    for place, name in enumerate(item):
        if type(item[name]) is torch.Tensor:
            return {name: item[name], **item} if place else item
    return item


def _from_bfloat16_bits(array: NDArray[Any]) -> torch.Tensor:
    return torch.from_numpy(array).view(torch.bfloat16)


def _from_times(array: NDArray[Any]) -> torch.Tensor:
    return torch.from_numpy(array.view(np.int64))
