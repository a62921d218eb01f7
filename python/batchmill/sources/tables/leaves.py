"""What a table says of each of its columns, and how those of several files become one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from batchmill.schema import DType, Fixed, Spec, VarLen
from batchmill.schema import Sequence as Steps
from batchmill.sources.meanings import NOTHING, Meaning

MOST_LEVELS = 4  # Of lists in a column, a string counting as one.


@dataclass(frozen=True)
class Leaf:
    """Values of one type, in some lists. Each list is a *level*, and so is the value."""

    dtype: DType | None  # None if it has no value anywhere.
    lists: tuple[int | None, ...] = ()  # From the row: each one's length, if that is fixed.
    shape: tuple[int, ...] = ()  # Of a tensor that the innermost list holds flat.
    missing: int = 0  # A bit for each level that some row lacks.
    is_decimal: bool = False
    meaning: Meaning = NOTHING
    reason: str = ""  # Why it cannot be read.

    @property
    def has_values(self) -> bool:
        """Whether anything is stored for it."""
        return self.dtype is not None or bool(self.lists)

    @property
    def dims(self) -> list[int]:
        """The lengths of the innermost lists that are fixed, and so are axes of an array."""
        dims: list[int] = []
        for length in reversed(self.lists) if isinstance(self.dtype, np.dtype) else ():
            if not length:
                break
            dims.insert(0, length)
        return dims

    @property
    def spec(self) -> Spec:
        dtype, dims = np.dtype(float) if self.dtype is None else self.dtype, self.dims
        return nested(dtype, len(self.lists) - len(dims), [*dims[:-1], *(self.shape or dims[-1:])])


def nested(dtype: DType, lists: int, shape: Sequence[int] = ()) -> Spec:
    spec: Spec = VarLen(dtype, shape=shape) if lists else Fixed(dtype, shape)
    for _ in range(lists - 1):
        spec = Steps(spec)
    return spec


def flag_name(name: str, level: int) -> str:
    return name + "/item" * level + "/valid"


def reconciled(files: Sequence[tuple[str, dict[str, Leaf]]]) -> dict[str, Leaf]:
    """By name, in the widest type. A column that a file lacks is missing there. `files` are paths
    and their leaves."""
    common: dict[str, Leaf] = {}
    first: dict[str, str] = {}
    for path, leaves in files:
        for name, leaf in leaves.items():
            known = common.setdefault(name, leaf)
            if known.dtype is None or name not in first:
                first[name] = path
            if known != leaf and not known.reason:
                clash = f"{path}: column {name!r} is {{}}, but {{}} in {first[name]}"
                common[name] = leaf if leaf.reason else _joined(known, leaf, clash)
    for name, leaf in [*common.items()]:
        if leaf.dtype is None and any(other.startswith(name + "/") for other in common):
            del common[name]  # Other files have a struct there.
        elif any(name not in leaves for _, leaves in files):
            common[name] = replace(leaf, missing=leaf.missing | 1)
    return common


def _joined(one: Leaf, other: Leaf, clash: str) -> Leaf:
    missing = one.missing | other.missing
    for blank, typed in ((one, other), (other, one)):
        if blank.dtype is None and len(blank.lists) in (0, len(typed.lists)):
            return replace(typed, missing=missing)
    dtype = _wider(one.dtype, other.dtype)
    if dtype is None or len(one.lists) != len(other.lists):
        lead, middle, end = clash.split("{}", 2)
        return replace(one, reason=f"{lead}{other.spec}{middle}{one.spec}{end}")
    lists = tuple(a if a == b else None for a, b in zip(one.lists, other.lists, strict=True))
    shape = one.shape if (one.shape, one.lists) == (other.shape, other.lists) else ()
    return Leaf(dtype, lists, shape, missing, one.is_decimal or other.is_decimal)


def _wider(one: DType | None, other: DType | None) -> DType | None:
    if not isinstance(one, np.dtype) or not isinstance(other, np.dtype):
        return one if str(one) == str(other) else None
    kinds = {one.kind, other.kind}
    if len(kinds) > 1 and kinds & {"m", "M"}:
        return None
    wider: np.dtype[np.generic] = np.result_type(one, other)
    # Floats would round large integers, where int64 refuses the few that it cannot hold.
    return np.dtype(np.int64) if wider.kind == "f" and "f" not in kinds else wider
