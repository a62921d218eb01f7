"""The steps that change the values of pixels, and the policies that draw from both kinds."""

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
    by_channel,
    chance,
    colour,
    filter_of,
    lengths,
    sides,
)


@dataclass(frozen=True)
class ColorJitter(Step):
    """Changes each by a random factor, in a random order. Each is a spread, or (least, most).

    >>> images.ColorJitter(0.4, 0.4, 0.4, 0.1)
    """

    brightness: Span | None = None
    contrast: Span | None = None
    saturation: Span | None = None
    hue: Span | None = None

    def _plan(self, mode: str | None) -> Plan:
        ranges = []
        for name, given in vars(self).items():
            middle, least, most = (0, -0.5, 0.5) if name == "hue" else (1, 0, math.inf)
            if not isinstance(given, Iterable):
                spread = given or 0
                given = (
                    middle - spread if name == "hue" else max(middle - spread, 0),
                    middle + spread,
                )
            ranges.append(bounds(given, name, least, most))
        return Plan(StepKind.jitter, bounds=ranges)


@dataclass(frozen=True)
class RandomGrayscale(Step):
    """Makes the image grey with the chance `p`. It keeps its channels.

    >>> images.RandomGrayscale(0.2)
    """

    p: float = 0.1

    def _plan(self, mode: str | None) -> Plan:
        return Plan(StepKind.grey, chance(self.p))


@dataclass(frozen=True)
class GaussianBlur(Step):
    """With a kernel of an odd size, or (width, height), and a `sigma` or (least, most).

    >>> images.GaussianBlur(23, (0.1, 2.0))
    """

    kernel_size: Size
    sigma: Span = (0.1, 2.0)

    def _plan(self, mode: str | None) -> Plan:
        size = sides(self.kernel_size, "kernel_size")
        if not all(length % 2 for length in size):
            raise ValueError(f"kernel_size must be odd, unlike {self.kernel_size!r}")
        given = list(self.sigma) if isinstance(self.sigma, Iterable) else [self.sigma]
        sigma = above_zero(given * 2 if len(given) == 1 else given, "sigma")
        return Plan(StepKind.blur, size=size[::-1], bounds=[sigma])


@dataclass(frozen=True)
class RandomSolarize(Step):
    """With the chance `p`, inverts the values from `threshold` (of 255) up.

    >>> images.RandomSolarize(128, 0.2)
    """

    threshold: float
    p: float = 0.5

    def _plan(self, mode: str | None) -> Plan:
        threshold = bounds([self.threshold] * 2, "threshold")
        return Plan(StepKind.solarize, chance(self.p), bounds=[threshold])


@dataclass(frozen=True)
class RandAugment(Step):
    """`num_ops` of fourteen operations on geometry and colour, each at the same `magnitude`.

    >>> images.RandAugment(2, 9)
    """

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Any = "nearest"
    fill: Size | None = None

    def _plan(self, mode: str | None) -> Plan:
        plan = TrivialAugmentWide(self.num_magnitude_bins, self.interpolation, self.fill)._plan(
            mode
        )
        return plan._replace(
            kind=StepKind.rand_augment,
            number=lengths(self.num_ops, "num_ops", (1,), 0, 1000)[0],
            magnitude=lengths(self.magnitude, "magnitude", (1,), 0, plan.magnitudes - 1)[0],
        )


@dataclass(frozen=True)
class TrivialAugmentWide(Step):
    """One of `RandAugment`'s operations, at a random magnitude of a wider range.

    >>> images.TrivialAugmentWide()
    """

    num_magnitude_bins: int = 31
    interpolation: Any = "nearest"
    fill: Size | None = None

    def _plan(self, mode: str | None) -> Plan:
        return Plan(
            StepKind.trivial_augment,
            magnitudes=lengths(self.num_magnitude_bins, "num_magnitude_bins", (1,), 2)[0],
            filter=filter_of(self.interpolation),
            fill=colour(self.fill, mode),
        )


@dataclass(frozen=True)
class RandomErasing(Step):
    """With the chance `p`, fills a random box with `value`, or with `"random"` noise.

    It may come after `Normalize`. The value is then a normalised one, and the noise is normal.

    >>> images.RandomErasing(0.25, value="random")
    """

    p: float = 0.5
    scale: Sequence[float] = (0.02, 0.33)
    ratio: Sequence[float] = (0.3, 3.3)
    value: Span | str = 0
    inplace: bool = False

    def __post_init__(self) -> None:
        self._last_plan(None)

    def _plan(self, mode: str | None) -> Plan:
        plan = self._last_plan(mode)._replace(is_last=False)
        return (
            plan
            if self.value == "random"
            else plan._replace(fill=colour(self.value, mode, "value"))
        )

    def _last_plan(
        self, mode: str | None, mean: Sequence[float] = (0,), std: Sequence[float] = (1,)
    ) -> Plan:
        """For a result that is normalised so after it."""
        if isinstance(self.value, str) and self.value != "random":
            raise ValueError(f'value must be numbers or "random", not {self.value!r}')
        given = 0 if isinstance(self.value, str) else self.value
        parts = list(given) if isinstance(given, Iterable) else [given], mean, std
        values, means, stds = ((by_channel(each, mode, "value") * 4)[:4] for each in parts)
        return Plan(
            StepKind.erase,
            chance(self.p),
            bounds=[bounds(self.scale, "scale", 0, 1), above_zero(self.ratio, "ratio")],
            values=[(v - m) / s for v, m, s in zip(values, means, stds, strict=True)],
            noise=[(self.value == "random") / s for s in stds],
            is_last=True,
        )
