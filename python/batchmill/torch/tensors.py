"""Columns as tensors, without a copy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.dlpack import from_dlpack

from batchmill import _core
from batchmill.errors import UnsupportedError
from batchmill.schema import DType, Fixed, Spec, VarLen, is_bytes
from batchmill.sources.handover import make_handover


def tensor_handover(schema: Mapping[str, Spec]) -> _core.Handover:
    """Puts a plain tensor first in each batch, as Lightning reads the batch size from there."""
    for spec in schema.values():
        _check_dtype(spec.dtype)
    first = next((i for i, spec in enumerate(schema.values()) if _is_dense(spec)), 0)
    # The public function wraps the private one in Python code that doubles its cost.
    return make_handover(schema, getattr(torch._C, "_from_dlpack", from_dlpack), first)


def as_tensor(array: NDArray[Any]) -> torch.Tensor:
    """Times become int64."""
    _check_dtype(array.dtype)
    return torch.from_numpy(array.view(np.int64) if array.dtype.kind in "mM" else array)


def _is_dense(spec: Spec) -> bool:
    has_one_shape = isinstance(spec, Fixed) or (isinstance(spec, VarLen) and spec.pad is not None)
    return has_one_shape and not is_bytes(spec.dtype)


def _check_dtype(dtype: DType) -> None:
    if isinstance(dtype, np.dtype) and (dtype.kind not in "biufcmM" or dtype.char in "gG"):
        raise UnsupportedError(
            f"torch has no type for {dtype}. Leave the column out or cast it with select(), or "
            "read it with batchmill.Loader, which gives NumPy arrays."
        )
