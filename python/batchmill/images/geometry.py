"""The steps that move pixels. Masks and boxes follow them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from batchmill._core import StepKind
from batchmill.images.plan import (
    Plan,
    Size,
    Span,
    Step,
    above_zero,
    bounds,
    chance,
    colour,
    filter_of,
    lengths,
    padded,
    sides,
)


class _Separable(Step):
    _suits_wide = True


@dataclass(frozen=True)
class Resize(_Separable):
    """To `(height, width)`, or with one number the shorter side to that and the aspect kept.

    The longer side is then held to `max_size`. With `size=None` it becomes `max_size`.

    >>> images.Resize(256, "bicubic")
    """

    size: Size | None
    interpolation: Any = "bilinear"
    max_size: int | None = None
    antialias: bool = True

    def _plan(self, mode: str | None) -> Plan:
        plan = Plan(StepKind.resize, filter=filter_of(self.interpolation, self.antialias))
        given = [] if self.size is None else lengths(self.size, "size", (1, 2))
        if self.max_size is not None:
            plan = plan._replace(max_size=lengths(self.max_size, "max_size", (1,))[0])
            if len(given) == 2 or plan.max_size <= max(given, default=0):
                raise ValueError("max_size needs a size that is None or one smaller number")
        elif not given:
            raise ValueError("size=None needs a max_size")
        return plan._replace(size=given) if len(given) == 2 else plan._replace(shorter=sum(given))


@dataclass(frozen=True)
class CenterCrop(_Separable):
    """The middle of the image. A smaller one is padded with zeros.

    >>> images.CenterCrop(224)
    """

    size: Size

    def _plan(self, mode: str | None) -> Plan:
        return Plan(StepKind.center_crop, size=sides(self.size))


@dataclass(frozen=True)
class Pad(_Separable):
    """By one number, (x, y) or (left, top, right, bottom).

    `padding_mode` is `"constant"`, with `fill`, or `"edge"`, `"reflect"` or `"symmetric"`.

    >>> images.Pad(4, padding_mode="reflect")
    """

    padding: Size
    fill: Size = 0
    padding_mode: str = "constant"

    def _plan(self, mode: str | None) -> Plan:
        return padded(Plan(StepKind.pad), self.padding, self.fill, self.padding_mode, mode)


@dataclass(frozen=True)
class RandomCrop(_Separable):
    """A crop at a random place, after padding as by `Pad`.

    >>> images.RandomCrop(32, padding=4)
    """

    size: Size
    padding: Size | None = None
    pad_if_needed: bool = False
    fill: Size = 0
    padding_mode: str = "constant"

    def _plan(self, mode: str | None) -> Plan:
        plan = Plan(
            StepKind.random_crop, size=sides(self.size), pad_if_needed=bool(self.pad_if_needed)
        )
        return padded(plan, self.padding, self.fill, self.padding_mode, mode)


@dataclass(frozen=True)
class RandomResizedCrop(_Separable):
    """A crop with a random share of the area and a random width over height, resized to `size`.

    >>> images.RandomResizedCrop(224, scale=(0.35, 1.0))
    """

    size: Size
    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: Any = "bilinear"
    antialias: bool = True

    def _plan(self, mode: str | None) -> Plan:
        return Plan(
            StepKind.random_resized_crop,
            size=sides(self.size),
            filter=filter_of(self.interpolation, self.antialias),
            bounds=[bounds(self.scale, "scale"), above_zero(self.ratio, "ratio")],
        )


@dataclass(frozen=True)
class RandomHorizontalFlip(_Separable):
    """Swaps left and right with the chance `p`.

    >>> images.RandomHorizontalFlip()
    """

    p: float = 0.5

    def _plan(self, mode: str | None) -> Plan:
        return Plan(StepKind.flip, chance(self.p), axis=1)


@dataclass(frozen=True)
class RandomVerticalFlip(_Separable):
    """Swaps top and bottom with the chance `p`.

    >>> images.RandomVerticalFlip()
    """

    p: float = 0.5

    def _plan(self, mode: str | None) -> Plan:
        return Plan(StepKind.flip, chance(self.p), axis=0)


@dataclass(frozen=True)
class RandomRotation(Step):
    """Turns anticlockwise by up to `degrees` either way, or (least, most), about `center` (x, y).

    With `expand` the image grows to hold its corners.

    >>> images.RandomRotation(15)
    """

    degrees: Span
    interpolation: Any = "nearest"
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Size = 0

    def _plan(self, mode: str | None) -> Plan:
        least, most = _angles(self.degrees, "degrees")
        turn = RandomAffine(
            (-most, -least), None, None, None, self.interpolation, self.fill, self.center
        )
        return turn._plan(mode)._replace(expands=bool(self.expand))


@dataclass(frozen=True)
class RandomAffine(Step):
    """Turns clockwise, moves by up to the shares `translate` (x, y), scales and shears.

    `shear` is in degrees: one number or two along x, or four along x and then y.

    >>> images.RandomAffine(10, translate=(0.1, 0.1), scale=(0.8, 1.2))
    """

    degrees: Span
    translate: Sequence[float] | None = None
    scale: Sequence[float] | None = None
    shear: Span | None = None
    interpolation: Any = "nearest"
    fill: Size = 0
    center: Sequence[float] | None = None

    def _plan(self, mode: str | None) -> Plan:
        shear = (
            self.shear if isinstance(self.shear, Sequence) else _angles(self.shear or 0, "shear")
        )
        shears = [_angles(shear[:2], "shear"), _angles(shear[2:] or 0, "shear")]
        shares = self.translate or (0, 0)
        bounds(sorted(shares), "translate", 0, 1)
        bounds(sorted(self.center or (0, 0)), "center", -math.inf)
        return Plan(
            StepKind.affine,
            filter=filter_of(self.interpolation),
            fill=colour(self.fill, mode),
            bounds=[
                _angles(self.degrees, "degrees"),
                above_zero(self.scale or (1, 1), "scale"),
                *shears,
            ],
            translation=shares,
            centre=self.center,
        )


def _angles(given: Span, name: str) -> list[float]:
    return bounds(given if isinstance(given, Iterable) else (-given, given), name, -math.inf)
