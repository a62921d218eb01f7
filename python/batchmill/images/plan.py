"""What a step tells the core, and the checks of arguments that steps share."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

from batchmill import _core
from batchmill.base.arguments import as_count

Size: TypeAlias = int | Sequence[int]
Span: TypeAlias = float | Sequence[float]
CHANNELS = {"L": 1, "RGB": 3, "RGBA": 4, "I;16": 1}

_LONGEST_SIDE = 1 << 24
_BORDERS = ["constant", "edge", "reflect", "symmetric"]
# Also by torchvision's and Pillow's constants.
_FILTERS = {"nearest": 0, "nearest-exact": 0, 0: 0, "bilinear": 1, 2: 1, "bicubic": 2, 3: 2}


class Plan(NamedTuple):
    """As `ImageStep` in csrc/images/steps.h."""

    kind: _core.StepKind
    chance: float = 1
    number: int = 0
    size: Sequence[int] = (0, 0)
    shorter: int = 0
    max_size: int = 0
    filter: int = 1
    pad_before: Sequence[int] = (0, 0)
    pad_after: Sequence[int] = (0, 0)
    pad_if_needed: bool = False
    border: int = 0
    fill: int = 0
    axis: int = 1
    bounds: Sequence[Sequence[float]] = ()
    translation: Sequence[float] = (0, 0)
    centre: Sequence[float] | None = None
    expands: bool = False
    magnitude: int = 0
    magnitudes: int = 2
    values: Sequence[float] = (0,) * 4
    noise: Sequence[float] = (0,) * 4
    is_last: bool = False

    @property
    def is_random(self) -> bool:
        kinds = _core.StepKind
        if self.kind == kinds.jitter:  # Its order is drawn too.
            adjusts = sum(
                low != neutral for (low, _), neutral in zip(self.bounds, (1, 1, 1, 0), strict=True)
            )
            return adjusts > 1 or any(low != high for low, high in self.bounds)
        placed = (kinds.random_crop, kinds.random_resized_crop, kinds.erase)
        always = self.kind in (*placed, kinds.rand_augment, kinds.trivial_augment)
        varies = any(self.translation) or any(low != high for low, high in self.bounds)
        return self.chance > 0 and (self.chance < 1 or always or varies)


class Step:
    """Its constructor checks what can be checked without an image."""

    _suits_wide: ClassVar[bool] = False  # Whether it is there for 16 bits.

    def __post_init__(self) -> None:
        self._plans(None)

    def _plans(self, mode: str | None) -> list[Plan]:
        return [self._plan(mode)]

    def _plan(self, mode: str | None) -> Plan:
        raise NotImplementedError


def lengths(
    given: Any, name: str, counts: tuple[int, ...], least: int = 1, most: int = _LONGEST_SIDE
) -> list[int]:
    values = [as_count(n, name, least) for n in (given if isinstance(given, Iterable) else [given])]
    if len(values) not in counts or max(values) > most:
        allowed = " or ".join(map(str, counts))
        raise ValueError(f"{name} must be {allowed} numbers up to {most}, not {given!r}")
    return values


def sides(size: Size, name: str = "size") -> list[int]:
    return (lengths(size, name, (1, 2)) * 2)[:2]


def by_channel(values: Sequence[Any], mode: str | None, name: str) -> list[Any]:
    channels = CHANNELS[mode] if mode else len(values)
    if len(values) not in (1, channels):
        raise ValueError(f"{name} has {len(values)} values, but the mode has {channels} channel(s)")
    return list(values) * (channels // len(values))


def colour(fill: Any, mode: str | None, name: str = "fill") -> int:
    """A byte for each channel, or one value of 16 bits."""
    given = fill if isinstance(fill, Iterable) else [fill or 0]
    whole = [int(value) if isinstance(value, float) else value for value in given]
    is_wide = mode in (None, "I;16") and len(whole) == 1
    values = by_channel(lengths(whole, name, (1, 3, 4), 0, 65535 if is_wide else 255), mode, name)
    return int(values[0]) if is_wide else int.from_bytes(bytes(values), "little")


def padded(plan: Plan, padding: Size | None, fill: Any, border: str, mode: str | None) -> Plan:
    given = lengths(0 if padding is None else padding, "padding", (1, 2, 4), 0)
    left, top, right, bottom = given * (4 // len(given))
    if border not in _BORDERS:
        raise ValueError(f"padding_mode must be one of {_BORDERS}, not {border!r}")
    plan = plan._replace(border=_BORDERS.index(border), fill=colour(fill, mode))
    return plan._replace(pad_before=(top, left), pad_after=(bottom, right))


def bounds(given: Any, name: str, least: float = 0, most: float = math.inf) -> list[float]:
    ends = list(map(float, given))
    if (
        len(ends) != 2
        or not least <= ends[0] <= ends[1] <= most
        or not all(map(math.isfinite, ends))
    ):
        raise ValueError(f"{name} must be (least, most), from {least} to {most}, not {given!r}")
    return ends


def above_zero(given: Any, name: str) -> list[float]:
    if (ends := bounds(given, name))[0] == 0:
        raise ValueError(f"{name} must be above 0, unlike {given!r}")
    return ends


def chance(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"p must be between 0 and 1, not {p!r}")
    return p


def filter_of(interpolation: Any, antialias: Any = True) -> int:
    number = _FILTERS.get(getattr(interpolation, "value", interpolation))
    if number is None or (number and antialias is False):
        raise ValueError(
            f'interpolation is "nearest", or antialiased "bilinear" or "bicubic", so '
            f"{interpolation!r} with antialias={antialias} is not offered"
        )
    return number
