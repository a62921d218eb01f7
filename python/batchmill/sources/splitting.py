"""Dealing rows to the parts of a split, so that rows which share anything stay together.

Rows are *kin* if they hold some of the same stored row, or the same value of `by`. Rows that are
kin, directly or by way of others, have the same number in an array of that name.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np

from batchmill import _core
from batchmill.base.arguments import as_seed
from batchmill.sources.indices import Int64s

_AT_ONCE = 1 << 20
_MOST_ASTRAY = 0.25  # How far a part's share may be from its fraction, unless `by` was given.


class Numbers:
    """Hands out kin numbers, and the same again for the same owner."""

    def __init__(self) -> None:
        self._firsts: dict[object, int] = {}
        self._used = 0

    def of(self, owner: object, count: int) -> Int64s:
        if owner not in self._firsts:
            self._firsts[owner], self._used = self._used, self._used + count
        return np.arange(self._firsts[owner], self._firsts[owner] + count)


def kin_by(count: int, rows: Int64s, held: np.ndarray) -> Int64s:
    """For so many rows, of which `rows[i]` holds `held[i]`. The numbers are below `count`."""
    values, numbers = np.unique(held, return_inverse=True)
    return _core.families(count + len(values), rows, numbers.ravel() + count)[:count]


def are_strangers(kin: Int64s) -> bool:
    pieces = (kin[at : at + _AT_ONCE + 1] for at in range(0, len(kin), _AT_ONCE))
    is_rising = all((piece[1:] > piece[:-1]).all() for piece in pieces)
    return is_rising or len(np.unique(kin)) == len(kin)


def split_rows(
    find_kin: Callable[[], Int64s], fractions: Iterable[float], seed: int, by: str | None
) -> list[Int64s]:
    shares = np.array([float(fraction) for fraction in fractions])
    if not (shares >= 0).all() or not math.isclose(shares.sum(), 1, abs_tol=1e-6):
        raise ValueError(
            f"fractions must not be negative and must add up to 1, not {shares.tolist()}"
        )
    rows = len(kin := find_kin())
    ends = np.round(np.cumsum(shares[:-1]) * rows).astype(np.int64)
    if by is None and are_strangers(kin):
        del kin  # It is as large as the result.
        # The core's permutation, unlike NumPy's, is the same in every release.
        parts = np.split(_core.permutation(rows, as_seed(seed)), ends)
        for each in parts:
            each.sort()
        return parts
    _, families, sizes = np.unique(kin, return_inverse=True, return_counts=True)
    order, wanted = _core.permutation(len(sizes), as_seed(seed)), shares > 0
    part_of = np.empty(len(sizes), np.int64)
    if len(sizes) >= wanted.sum():
        part_of[order] = np.repeat(np.arange(len(shares)), _counts(sizes[order], ends, wanted))
        parts = [np.flatnonzero(part_of[families] == part) for part in range(len(shares))]
        if by or np.abs(np.array([*map(len, parts)]) / rows - shares).max() <= _MOST_ASTRAY:
            return parts
    cause = f"rows with the same {by!r}, and rows that overlap," if by else "rows that overlap"
    raise ValueError(
        f"{cause} must stay in one part, which makes only {len(sizes):,} lot(s), too few or too "
        f"unequal for the fractions {shares.tolist()}. Split first, or take stretches with "
        "subset(slice(...)), and then make the windows, patches or packs of each part"
    )


def _counts(sizes: Int64s, ends: Int64s, wanted: np.ndarray) -> Int64s:
    """How many families each part takes to end near its row: at least one if it is `wanted`."""
    middles, cuts = np.cumsum(sizes) - sizes / 2, [0]
    for part, nearest in enumerate(np.searchsorted(middles, ends)):
        later = int(wanted[part + 1 :].sum())
        cut = np.clip(nearest, cuts[-1] + 1, len(sizes) - later) if later else len(sizes)
        cuts.append(int(cut) if wanted[part] else cuts[-1])
    return np.diff([*cuts, len(sizes)])
