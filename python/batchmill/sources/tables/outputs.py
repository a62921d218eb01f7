"""From a leaf and the spec that is asked of it to what csrc/tables/output.h describes."""

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from batchmill import _core
from batchmill.errors import SchemaError
from batchmill.schema import (
    DType,
    Fixed,
    Sequence,
    Spec,
    VarLen,
    column_type,
    default_values,
    has_nan,
    is_bytes,
    storage_dtype,
    value_bytes,
)
from batchmill.sources.tables.leaves import Leaf, flag_name, nested


class Shaping(NamedTuple):
    """As csrc/columns/shaping.h describes it."""

    dims: list[int]
    fallback: bytes
    group: int = 1
    max_len: int = 2**64 - 1
    pad: bytes = b""


class Output(NamedTuple):
    type: _core.ColumnType
    flag: int | None
    required: list[bytes]
    stand_in: bytes = b""
    shaping: Shaping | None = None


def flag_output(name: str, level: int) -> Output:
    return Output(column_type(flag_name(name, level), nested(np.dtype(bool), level)), level, [])


def value_output(name: str, leaf: Leaf, spec: Spec, beside: Container[str]) -> Output:
    """`beside` has the columns that are read with it. Raises if the spec cannot be had."""
    step, outer = spec, 0
    while isinstance(step, Sequence):
        step, outer = step.step, outer + 1
    lists, shaping = len(leaf.lists), None
    ragged = outer + isinstance(step, VarLen)
    default = default_values(step) if isinstance(step, Fixed) else None
    one = b"" if is_bytes(step.dtype) else _stand_in(step.dtype)
    _check(name, leaf, spec, step, lists - ragged)
    if not is_bytes(step.dtype) and (step.shape or getattr(step, "max_len", None) is not None):
        is_flat = lists - ragged < len(step.shape)
        dims = [math.prod(step.shape)][: lists - ragged] if is_flat else list(step.shape)
        may_lack = bool(leaf.dims) or flag_name(name, ragged) in beside
        shaping = Shaping(dims, default[0] if default else one * may_lack)
        if isinstance(step, VarLen):
            shaping = shaping._replace(group=1 if dims else math.prod(step.shape))
        if isinstance(step, VarLen) and step.max_len is not None:
            pad = b"" if step.pad is None else value_bytes(step.pad, step.dtype, "pad")
            shaping = shaping._replace(max_len=step.max_len, pad=pad)
    # A level that is no list in the batch needs no flag, if there is a value to stand for it.
    has_value = default is not None or has_nan(step.dtype)
    needs = (
        flag_name(name, level) not in beside and not (has_value and level >= ragged)
        for level in range(lists + 1)
    )
    required = [
        flag_name(name, n).encode(errors="surrogateescape") * k for n, k in enumerate(needs)
    ]
    if shaping and shaping.dims and not shaping.fallback and has_value:
        required[ragged] = flag_name(name, ragged).encode(errors="surrogateescape")
    stand_in = default[0][: len(one) or None] if default else one
    return Output(column_type(name, spec), None, required, stand_in, shaping)


def _stand_in(dtype: DType) -> bytes:
    stored = storage_dtype(dtype)
    return np.array(
        ("NaT" if stored.kind in "mM" else np.nan) if has_nan(dtype) else 0, stored
    ).tobytes()


def _check(name: str, leaf: Leaf, spec: Spec, step: Fixed | VarLen, dense: int) -> None:
    """`dense` of the leaf's lists are to become axes."""
    fits = dense == len(step.shape) or (dense == isinstance(step, Fixed) and bool(step.shape))
    if is_bytes(step.dtype):
        fits = dense == 0 and not step.shape and getattr(step, "max_len", None) is None
    stored = leaf.dtype
    if stored is not None and str(stored) != str(step.dtype):
        kinds = storage_dtype(stored).kind + storage_dtype(step.dtype).kind
        fits &= not (is_bytes(stored) or is_bytes(step.dtype)) and (
            kinds[1] not in "mM" or kinds[0] == kinds[1]
        )
    if not fits or step.encoding:
        raise SchemaError(f"column {name!r} is {leaf.spec}, which cannot be read as {spec}")
