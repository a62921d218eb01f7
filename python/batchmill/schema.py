"""What a column holds: `Fixed`, `VarLen` or `Sequence`."""

from __future__ import annotations

import dataclasses
import functools
import json
import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.base.arguments import as_names

# NumPy has no type for these two. Tell them apart with `isinstance(dtype, str)`.
DType: TypeAlias = np.dtype[Any] | Literal["bytes", "bfloat16"]

LARGEST_ITEM = 2**40


def as_dtype(dtype: Any) -> DType:
    """Takes anything that names a NumPy or torch dtype, and gives it in native byte order."""
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    if dtype is bytes or dtype is str or (isinstance(dtype, str) and dtype == "bytes"):
        return "bytes"
    if is_bfloat16(dtype):
        return "bfloat16"
    if dtype is None or np.dtype(dtype).kind not in "biufcmM":
        raise TypeError(f'dtype must be a numeric NumPy dtype or "bytes", not {dtype!r}')
    native: np.dtype[Any] = np.dtype(np.dtype(dtype).newbyteorder("=").str)
    return native


def is_bytes(dtype: DType) -> bool:
    return isinstance(dtype, str) and dtype == "bytes"


def is_bfloat16(dtype: DType) -> bool:
    return isinstance(dtype, str) and dtype == "bfloat16"


def has_nan(dtype: DType) -> bool:
    """Whether NaN or NaT is among its values."""
    return not isinstance(dtype, str) and dtype.kind in "fcmM"


def is_real(dtype: DType) -> bool:
    return is_bfloat16(dtype) if isinstance(dtype, str) else dtype.kind in "biuf"


def storage_dtype(dtype: DType) -> np.dtype[Any]:
    """The dtype of the arrays that hold such values."""
    if isinstance(dtype, str):
        return np.dtype(np.uint8 if dtype == "bytes" else np.uint16)
    return dtype


@functools.cache  # NumPy works out a dtype's name in Python.
def scalar_name(dtype: DType) -> str:
    """The core's name for such values."""
    if isinstance(dtype, str):
        return "uint8" if dtype == "bytes" else dtype
    if dtype.kind in "mM":
        return "int64"
    return {"g": "longdouble", "G": "clongdouble"}.get(dtype.char, dtype.name)


def value_bytes(value: Any, dtype: DType, what: str) -> bytes:
    """The numbers in `value` as `dtype`; ValueError if that cannot hold them."""
    if isinstance(dtype, str):
        raise ValueError(f"{what} cannot be used with {dtype}")
    given = np.asarray(value)
    if given.dtype.kind not in "biufcmM":
        raise ValueError(f"{what} must be numbers, not {value!r}")
    with np.errstate(all="ignore"):
        held = given.astype(dtype)
    if dtype.kind in "biu" and not np.array_equal(held, given):
        raise ValueError(f"{what} {value!r} does not fit {dtype}")
    return held.tobytes()


def fill_bytes(value: Any, dtype: DType, what: str) -> bytes:
    """As `value_bytes`, but zero is also a bfloat16."""
    return bytes(2) if is_bfloat16(dtype) and value == 0 else value_bytes(value, dtype, what)


def _literal(value: Any) -> str:
    if isinstance(value, np.dtype | str):
        return json.dumps(str(value), ensure_ascii=False)
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    return repr(value)


def _call(name: str, *args: Any, **options: Any) -> str:
    named = (f"{key}={_literal(value)}" for key, value in options.items() if value is not None)
    return f"bm.{name}({', '.join([*map(_literal, args), *named])})"


def _frozen(value: Any) -> Any:
    """Arrays and lists as nested tuples, so that specs can be compared and hashed."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _dims(shape: int | Iterable[int]) -> tuple[int, ...]:
    dims = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    if any(dim < 0 for dim in dims):
        raise ValueError(f"shape {dims} is negative; a varying length is a bm.VarLen")
    if math.prod(dim or 1 for dim in dims) > LARGEST_ITEM:
        raise ValueError(f"shape {dims} has more than 2**40 values")
    return dims


def _check_encoding(dtype: Any, encoding: str | None, known: tuple[str, ...]) -> None:
    if encoding not in (None, *known):
        raise ValueError(
            f"encoding must be None, {' or '.join(map(_literal, known))}, not {encoding!r}"
        )
    if encoding and is_bytes(as_dtype(dtype)):
        raise ValueError("with an encoding, dtype is the numeric type of the encoded array")
    if encoding == "bits" and as_dtype(dtype) != np.uint64:
        raise ValueError('encoding="bits" is for uint64 values that were stored as int64')
    if encoding in ("raw", "zlib") and str(dtype).startswith(">") and np.dtype(dtype).itemsize > 1:
        raise ValueError(
            f'encoding="{encoding}" reads native byte order, not {dtype}. Name the native dtype, '
            "and call byteswap() on the batches"
        )


def _set(spec: Spec, **fields: Any) -> None:
    for name, value in fields.items():
        object.__setattr__(spec, name, value)


@dataclass(frozen=True, init=False)
class Fixed:
    """The same shape in every row: an array `[rows, *shape]`.

    `"bytes"` gives `Bytes`, and with a shape a `Ragged` of them. `default` (one value, or the whole
    shape) stands in for a missing feature. `encoding="raw"` reads a bytes feature that holds
    `array.tobytes()`, `"zlib"` one that holds those compressed, and `"tensor"` one that holds
    `tf.io.serialize_tensor`. `"bits"` reads uint64 values that were stored as int64.

    >>> bm.Fixed("uint8", (28, 28), encoding="raw")
    bm.Fixed("uint8", (28, 28), encoding="raw")
    """

    __module__ = "batchmill"

    dtype: DType
    shape: tuple[int, ...]
    default: Any
    encoding: str | None

    def __init__(
        self,
        dtype: Any,
        shape: int | Iterable[int] = (),
        default: Any = None,
        encoding: str | None = None,
    ) -> None:
        dims = _dims(shape)
        _set(self, dtype=as_dtype(dtype), shape=dims, default=_frozen(default), encoding=encoding)
        _check_encoding(dtype, encoding, ("raw", "zlib", "bits", "tensor"))
        default_values(self)

    def __repr__(self) -> str:
        shape = [self.shape] if self.shape else []
        return _call("Fixed", self.dtype, *shape, default=self.default, encoding=self.encoding)


@dataclass(frozen=True, init=False)
class VarLen:
    """Any number of values in a row: a `Ragged`.

    Rows longer than `max_len` are cut. `pad` makes it a dense array filled with that value, as
    long as `max_len` or else as the batch's longest row. With `shape`, a row is a list of such
    arrays, and lengths count those. For `TFRecord`, `lengths` names one more column, with each
    row's length before padding, and `encoding="raw"` reads a feature that holds `array.tobytes()`.

    >>> bm.VarLen("int32", pad=0, max_len=512)
    bm.VarLen("int32", pad=0, max_len=512)
    """

    __module__ = "batchmill"

    dtype: DType
    pad: Any
    max_len: int | None
    shape: tuple[int, ...]
    lengths: str | None
    encoding: str | None

    def __init__(
        self,
        dtype: Any,
        pad: Any = None,
        max_len: int | None = None,
        *,
        shape: int | Iterable[int] = (),
        lengths: str | None = None,
        encoding: str | None = None,
    ) -> None:
        longest = None if max_len is None else operator.index(max_len)
        _set(self, dtype=as_dtype(dtype), pad=_frozen(pad), max_len=longest, shape=_dims(shape))
        _set(self, lengths=lengths, encoding=encoding)
        _check_encoding(dtype, encoding, ("raw", "zlib", "bits"))
        if not isinstance(lengths, str | None):
            raise TypeError(f"lengths must be the name of a new column, not {lengths!r}")
        if self.shape and (is_bytes(self.dtype) or 0 in self.shape):
            raise ValueError(f"an item of {self.dtype} cannot have the shape {self.shape}")
        if longest is not None and not 0 <= longest * math.prod(self.shape) <= LARGEST_ITEM:
            raise ValueError(f"max_len must be between 0 and 2**40, not {longest}")
        if isinstance(self.pad, tuple):
            raise ValueError(f"pad must be one value, not {pad!r}")
        if pad is not None:
            value_bytes(pad, self.dtype, "pad")

    def __repr__(self) -> str:
        more = {"shape": self.shape or None, "lengths": self.lengths, "encoding": self.encoding}
        return _call("VarLen", self.dtype, pad=self.pad, max_len=self.max_len, **more)


@dataclass(frozen=True)
class Sequence:
    """Any number of steps in a row, as in a SequenceExample's feature list: a `Ragged` of steps.

    >>> bm.Sequence(bm.Fixed("float32", (80,)))
    bm.Sequence(bm.Fixed("float32", (80,)))
    """

    __module__ = "batchmill"

    step: Spec

    def __post_init__(self) -> None:
        if not isinstance(self.step, Fixed | VarLen | Sequence):
            raise TypeError(f"step must be a bm.Fixed or a bm.VarLen, not {self.step!r}")

    @property
    def dtype(self) -> DType:
        return self.step.dtype

    def __repr__(self) -> str:
        return _call("Sequence", self.step)


Spec: TypeAlias = Fixed | VarLen | Sequence


Columns: TypeAlias = str | Iterable[str] | Mapping[str, Spec | None] | None


def named_specs(columns: Columns) -> dict[str, Spec | None] | None:
    """An argument that names columns. None stands for a spec that is to be inferred."""
    if columns is None:
        return None
    named = dict(columns) if isinstance(columns, Mapping) else dict.fromkeys(as_names(columns))
    for name, spec in named.items():
        if not isinstance(name, str):
            raise TypeError(f"a column's name must be a str, not {name!r}")
        if not isinstance(spec, Fixed | VarLen | Sequence | None):
            raise TypeError(
                f"{name!r} must be a bm.Fixed, bm.VarLen, bm.Sequence or None, not {spec!r}"
            )
    return named


def dense_spec(dtype: DType, shape: Iterable[int | None]) -> Fixed:
    """A `Fixed` that may be *open*: None stands for a length that each batch finds anew."""
    dims = tuple(shape)
    spec = Fixed(dtype, [dim or 0 for dim in dims])
    _set(spec, shape=dims)
    return spec


def is_string(spec: Spec) -> bool:
    """Whether each row is one byte string."""
    return isinstance(spec, Fixed) and is_bytes(spec.dtype) and not spec.shape


def is_open(spec: Spec) -> bool:
    return isinstance(spec, Fixed) and None in spec.shape


def default_values(spec: Fixed) -> list[bytes] | None:
    """The default for one row: its byte strings, or its numbers as a single one."""
    if spec.default is None:
        return None
    count = math.prod(spec.shape)
    values = np.array(spec.default, object).ravel().tolist()
    if not isinstance(spec.default, tuple):
        values *= count
    if len(values) != count:
        raise ValueError(f"default has {len(values)} values, but shape {spec.shape} takes {count}")
    if not is_bytes(spec.dtype):
        return [value_bytes(values, spec.dtype, "default")]
    if not all(isinstance(value, bytes | str) for value in values):
        raise ValueError(f"default must be bytes or text, not {spec.default!r}")
    return [value.encode() if isinstance(value, str) else value for value in values]


def stand_in(spec: Spec, is_flagged: bool) -> bytes | None:
    """A missing row's values: the default or NaN, or beside its `valid` column zeros or nothing."""
    if not isinstance(spec, Fixed) or is_bytes(spec.dtype):
        given = default_values(spec) if isinstance(spec, Fixed) else None
        return b"".join(given or ()) if given or is_flagged else None
    if given := default_values(spec):
        return given[0]
    values = np.full(spec.shape, np.nan if has_nan(spec.dtype) else 0, storage_dtype(spec.dtype))
    return values.tobytes() if has_nan(spec.dtype) or is_flagged else None


def with_dtype(spec: Spec, dtype: DType) -> Spec:
    if isinstance(spec, Sequence):
        return Sequence(with_dtype(spec.step, dtype))
    if isinstance(spec, Fixed):
        return dense_spec(dtype, spec.shape)
    return dataclasses.replace(spec, dtype=dtype, encoding=None)


def column_type(name: str, spec: Spec) -> _core.ColumnType:
    """How the core stores such a column."""
    depth = 0
    while isinstance(spec, Sequence):
        depth, spec = depth + 1, spec.step
    shape: tuple[int, ...] = ()
    pad = b""
    if is_bytes(spec.dtype):
        depth += 1 if isinstance(spec, Fixed) and not spec.shape else 2
    elif isinstance(spec, Fixed):
        shape = tuple(dim or 0 for dim in spec.shape)
    elif spec.pad is not None and spec.max_len is not None:
        shape = (spec.max_len, *spec.shape)
    else:
        depth, shape = depth + 1, spec.shape
        pad = b"" if spec.pad is None else value_bytes(spec.pad, spec.dtype, "pad")
    return _core.ColumnType(
        name.encode(errors="surrogateescape"),
        scalar_name(spec.dtype),
        shape,
        depth=depth,
        is_bytes=is_bytes(spec.dtype),
        pad=pad,
        is_open=is_open(spec),
    )


def column_types(schema: Mapping[str, Spec]) -> list[_core.ColumnType]:
    return [column_type(name, spec) for name, spec in schema.items()]


def same_columns(a: Spec, b: Spec) -> bool:
    """Whether both give the same kind of column, whatever their defaults and encodings."""
    return str(a.dtype) == str(b.dtype) and column_type("", a) == column_type("", b)
