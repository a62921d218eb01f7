"""The regions that a virtual dataset maps onto each other, as libhdf5's dataspaces give them."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class Series:
    """A selection that has no end along `axis`."""

    axis: int
    start: int
    stride: int
    block: int
    across: int  # How many values it takes at one index of that axis.
    ends: list[int]  # The extent that it needs on each axis; 0 on its own.

    def within(self, shape: tuple[int, ...]) -> int:
        """How many values it takes from an array of this shape."""
        whole, rest = divmod(max(shape[self.axis] - self.start, 0), self.stride)
        return (whole * self.block + min(rest, self.block)) * self.across


def series_of(space: Any) -> Series | None:
    from h5py import h5s

    if space.get_select_type() != h5s.SEL_HYPERSLABS or not space.is_regular_hyperslab():
        return None
    axes = list(zip(*space.get_regular_hyperslab(), strict=True))
    for axis, (start, stride, count, block) in enumerate(axes):
        if h5s.UNLIMITED in (count, block):
            ends = [first + step * (times - 1) + width for first, step, times, width in axes]
            ends[axis] = 0
            across = math.prod(a[2] * a[3] for other, a in enumerate(axes) if other != axis)
            return Series(axis, start, stride if count > 1 else block, block, across, ends)
    return None


def holds(shape: tuple[int, ...], space: Any, size: int) -> bool:
    """Whether the selection finds `size` values in an array of this shape."""
    from h5py import h5s

    if space.get_select_type() == h5s.SEL_ALL:
        return math.prod(shape) >= size
    series = series_of(space)
    ends = series.ends if series else [last + 1 for last in space.get_select_bounds()[1]]
    if len(ends) != len(shape) or any(end > side for end, side in zip(ends, shape, strict=True)):
        return False
    return series is None or series.within(shape) >= size
