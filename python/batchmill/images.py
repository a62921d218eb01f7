"""Steps for `Source.images`, with the names, arguments and distributions of torchvision's.

They only describe the work, which the core does in one pass over each image.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.schema import as_dtype, scalar_name

__all__ = [
    "CenterCrop",
    "Normalize",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
]

_Size: TypeAlias = int | Sequence[int]

_LONGEST_SIDE = 1 << 24


class _Step:
    """A move of pixels. Its constructor checks what can be checked without an image."""

    _random: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._native(None)

    def _native(self, channels: int | None) -> _core.Step:
        raise NotImplementedError


@dataclass(frozen=True)
class Resize(_Step):
    """To `(height, width)`, or with one number the shorter side to that and the aspect kept.

    The longer side is then held to `max_size`. With `size=None` it becomes `max_size`.

    >>> images.Resize(256)
    """

    _random = False

    size: _Size | None
    interpolation: Any = "bilinear"
    max_size: int | None = None
    antialias: bool = True

    def _native(self, channels: int | None) -> _core.Step:
        _check_filter(self.interpolation, self.antialias)
        step = _core.Step(_core.StepKind.resize)
        lengths = [] if self.size is None else _lengths(self.size, "size", (1, 2))
        if self.max_size is not None:
            (step.max_size,) = _lengths(self.max_size, "max_size", (1,))
            if len(lengths) == 2 or step.max_size <= max(lengths, default=0):
                raise ValueError("max_size needs a size that is None or one smaller number")
        elif not lengths:
            raise ValueError("size=None needs a max_size")
        if len(lengths) == 2:
            step.size = lengths
        elif lengths:
            step.shorter = lengths[0]
        return step


@dataclass(frozen=True)
class CenterCrop(_Step):
    """The middle of the image. A smaller one is padded with zeros.

    >>> images.CenterCrop(224)
    """

    _random = False

    size: _Size

    def _native(self, channels: int | None) -> _core.Step:
        return _sized(_core.StepKind.center_crop, self.size)


@dataclass(frozen=True)
class RandomCrop(_Step):
    """A crop at a random place, after `padding`: one number, (x, y) or (left, top, right, bottom).

    `padding_mode` is `"constant"`, with `fill`, or `"edge"`, `"reflect"` or `"symmetric"`.

    >>> images.RandomCrop(32, padding=4)
    """

    size: _Size
    padding: _Size | None = None
    pad_if_needed: bool = False
    fill: _Size = 0
    padding_mode: str = "constant"

    def _native(self, channels: int | None) -> _core.Step:
        step = _sized(_core.StepKind.random_crop, self.size)
        padding = _lengths(0 if self.padding is None else self.padding, "padding", (1, 2, 4), 0)
        left, top, right, bottom = padding * (4 // len(padding))
        step.pad_before, step.pad_after = [top, left], [bottom, right]
        step.pad_if_needed = bool(self.pad_if_needed)
        modes = _core.ImagePadding.__members__
        if self.padding_mode not in modes:
            raise ValueError(f"padding_mode must be one of {[*modes]}, not {self.padding_mode!r}")
        step.padding = modes[self.padding_mode]
        fill = _lengths(self.fill, "fill", (1, 3, 4), 0, 255)
        step.fill = int.from_bytes(bytes(_by_channel(fill, channels, "fill")), "little")
        return step


@dataclass(frozen=True)
class RandomResizedCrop(_Step):
    """A crop with a random share of the area and a random width over height, resized to `size`.

    >>> images.RandomResizedCrop(224, scale=(0.35, 1.0))
    """

    size: _Size
    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: Any = "bilinear"
    antialias: bool = True

    def _native(self, channels: int | None) -> _core.Step:
        _check_filter(self.interpolation, self.antialias)
        step = _sized(_core.StepKind.random_resized_crop, self.size)
        step.scale, step.ratio = _bounds(self.scale, "scale"), _bounds(self.ratio, "ratio")
        if step.ratio[0] == 0:
            raise ValueError(f"ratio must be above 0, unlike {self.ratio!r}")
        return step


@dataclass(frozen=True)
class RandomHorizontalFlip(_Step):
    """Swaps left and right with the chance `p`.

    >>> images.RandomHorizontalFlip()
    """

    p: float = 0.5

    def _native(self, channels: int | None) -> _core.Step:
        return _flip(_core.Axis.x, self.p)


@dataclass(frozen=True)
class RandomVerticalFlip(_Step):
    """Swaps top and bottom with the chance `p`.

    >>> images.RandomVerticalFlip()
    """

    p: float = 0.5

    def _native(self, channels: int | None) -> _core.Step:
        return _flip(_core.Axis.y, self.p)


@dataclass(frozen=True)
class Normalize:
    """The last step: `(value / 255 - mean) / std`, with one of each or one for each channel.

    >>> images.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), dtype="float16")
    """

    mean: float | Sequence[float]
    std: float | Sequence[float]
    dtype: Any = "float32"

    def __post_init__(self) -> None:
        for name in ("mean", "std"):
            given = getattr(self, name)
            values = tuple(map(float, given if isinstance(given, Iterable) else [given]))
            if not all(map(math.isfinite, values)) or (name == "std" and 0 in values):
                raise ValueError(
                    f"mean and std must be finite and std not 0, but {name} is {given}"
                )
            object.__setattr__(self, name, values)
        if str(as_dtype(self.dtype)) not in ("float16", "bfloat16", "float32", "float64"):
            raise ValueError(f"Normalize gives floating-point values, not {self.dtype}")

    def _format(self, channels: int, planar: bool) -> _core.PixelFormat:
        means, stds = (_by_channel(getattr(self, name), channels, name) for name in ("mean", "std"))
        return _core.PixelFormat(means, stds, scalar_name(as_dtype(self.dtype)), planar)


def _lengths(
    given: Any, name: str, counts: tuple[int, ...], least: int = 1, most: int = _LONGEST_SIDE
) -> list[int]:
    values = [as_count(n, name, least) for n in (given if isinstance(given, Iterable) else [given])]
    if len(values) not in counts or max(values) > most:
        allowed = " or ".join(map(str, counts))
        raise ValueError(f"{name} must be {allowed} numbers up to {most}, not {given!r}")
    return values


def _by_channel(values: Sequence[Any], channels: int | None, name: str) -> list[Any]:
    if len(values) != 1 and channels not in (None, len(values)):
        raise ValueError(f"{name} has {len(values)} values, but the mode has {channels} channel(s)")
    return list(values) * ((channels or 1) if len(values) == 1 else 1)


def _sized(kind: _core.StepKind, size: _Size) -> _core.Step:
    step = _core.Step(kind)
    step.size = (_lengths(size, "size", (1, 2)) * 2)[:2]
    return step


def _bounds(given: Sequence[float], name: str) -> list[float]:
    bounds = list(map(float, given))
    if len(bounds) != 2 or not 0 <= bounds[0] <= bounds[1] < math.inf:
        raise ValueError(f"{name} must be (least, most), not {given!r}")
    return bounds


def _flip(axis: _core.Axis, chance: float) -> _core.Step:
    if not 0 <= chance <= 1:
        raise ValueError(f"p must be between 0 and 1, not {chance!r}")
    step = _core.Step(_core.StepKind.flip)
    step.axis, step.chance = axis, chance
    return step


def _check_filter(interpolation: Any, antialias: bool) -> None:
    """Takes torchvision's and Pillow's constants too."""
    if getattr(interpolation, "value", interpolation) not in ("bilinear", 2) or not antialias:
        raise ValueError(
            f"resizing is antialiased bilinear, so interpolation={interpolation!r} with "
            f"antialias={antialias} is not offered. Columns in masks= get the nearest neighbour"
        )
