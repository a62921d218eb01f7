"""From a list of steps, ours or torchvision's, to what is done to an image."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from batchmill import _core
from batchmill.images import colour, geometry
from batchmill.images.colour import RandomErasing, RandomGrayscale
from batchmill.images.plan import CHANNELS, Plan, Step, by_channel, chance
from batchmill.schema import as_dtype, scalar_name

# Of torchvision. They change only what holds the values.
_WRAPPERS = {"ToImage", "PILToTensor", "ToPILImage", "ToPureTensor", "Identity", "RGB"}


@dataclass(frozen=True)
class Normalize:
    """The last step but for erasing: `(value / 255 - mean) / std`, perhaps by channel.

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


@dataclass(frozen=True)
class RandomApply(Step):
    """All of these steps with the chance `p`, or else none.

    >>> images.RandomApply([images.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8)
    """

    transforms: Iterable[Any]
    p: float = 0.5

    _suits_wide = True

    def __post_init__(self) -> None:
        chain = Chain.of(self.transforms)
        if chain.normalize:
            raise ValueError("Normalize must be the last step, and cannot be left to chance")
        object.__setattr__(self, "transforms", chain.moves)
        super().__post_init__()

    def _plans(self, mode: str | None) -> list[Plan]:
        inner = Chain(tuple(self.transforms)).plans(mode)
        return [Plan(_core.StepKind.group, chance(self.p), len(inner)), *inner]


@dataclass(frozen=True)
class _ToFloats(Normalize):
    """As torchvision's `ToTensor`, after which steps may go on, in its units."""


class Chain(NamedTuple):
    moves: tuple[Step, ...]
    normalize: Normalize | None = None
    # What erases floats, each with the mean and the deviation that are applied after it.
    erasing: tuple[tuple[RandomErasing, Any, Any], ...] = ()

    @classmethod
    def of(cls, steps: Any) -> "Chain":
        chain = cls(())
        for step in _flattened(steps):
            chain = chain._then(step)
        return chain

    def _then(self, step: Step | Normalize) -> "Chain":
        if self.normalize is None:
            return (
                Chain(self.moves, step)
                if isinstance(step, Normalize)
                else Chain((*self.moves, step))
            )
        if isinstance(step, RandomErasing):
            return self._replace(erasing=(*self.erasing, (step, (0,), (1,))))
        if not isinstance(self.normalize, _ToFloats) or (self.erasing and isinstance(step, Step)):
            raise ValueError("Normalize must be the last step, but for RandomErasing")
        unit: Any = self.normalize.std
        if isinstance(step, Step):
            return self._replace(moves=(*self.moves, _in_bytes(step, 255 * unit[0])))
        if isinstance(step, _ToFloats):
            return self._replace(normalize=dataclasses.replace(self.normalize, dtype=step.dtype))
        mean, std = ([value * unit[0] for value in vars(step)[name]] for name in ("mean", "std"))
        erasing = tuple((each, step.mean, step.std) for each, _, _ in self.erasing)
        return Chain(self.moves, Normalize(mean, std, self.normalize.dtype), erasing)

    def plans(self, mode: str | None) -> list[Plan]:
        for step in (step for step in self.moves if mode == "I;16" and not step._suits_wide):
            raise ValueError(f'{type(step).__name__} works on bytes, and so not with mode="I;16"')
        last = (step._last_plan(mode, *after) for step, *after in self.erasing)
        return [*(plan for step in self.moves for plan in step._plans(mode)), *last]

    def format(self, mode: str, planar: bool) -> _core.PixelFormat:
        if self.normalize is None:
            return (
                _core.PixelFormat.wide(0, 1, "uint16")
                if mode == "I;16"
                else _core.PixelFormat(CHANNELS[mode], planar)
            )
        means, stds = (
            by_channel(vars(self.normalize)[name], mode, name) for name in ("mean", "std")
        )
        scalar = scalar_name(as_dtype(self.normalize.dtype))
        if mode == "I;16":
            return _core.PixelFormat.wide(means[0], stds[0], scalar)
        return _core.PixelFormat(means, stds, scalar, planar)


def _in_bytes(step: Any, factor: float) -> Any:
    """A step whose values were given for floats."""
    if isinstance(step, RandomApply):
        return RandomApply([_in_bytes(inner, factor) for inner in step.transforms], step.p)
    changed = {}
    for name in vars(step).keys() & {"fill", "threshold", "value"}:
        if (given := getattr(step, name)) and given != "random":
            scaled = np.multiply(given, factor)
            changed[name] = (scaled if name == "threshold" else scaled.round()).tolist()
    return dataclasses.replace(step, **changed)


def _flattened(steps: Any) -> Iterator[Step | Normalize]:
    kind = type(steps)
    if isinstance(steps, Step | Normalize):
        yield steps
    elif kind.__module__.startswith("torchvision."):
        yield from _from_torchvision(kind.__name__, steps)
    elif isinstance(steps, Iterable) and not isinstance(steps, str):
        for step in steps:
            yield from _flattened(step)
    else:
        raise TypeError(
            f"steps come from batchmill.images or torchvision, and {steps!r} does not. Apply other "
            "transforms to the batch, on its device"
        )


def _from_torchvision(name: str, given: Any) -> Iterator[Step | Normalize]:
    """By its attributes, which have the names of its arguments."""
    ours = {**vars(geometry), **vars(colour), "RandomApply": RandomApply, "Normalize": Normalize}
    dtype = str(getattr(given, "dtype", "float32")).removeprefix("torch.")
    if name == "Compose":
        yield from _flattened(given.transforms)
    elif name in ("ToTensor", "ToDtype", "ConvertImageDtype"):
        yield from (
            []
            if dtype == "uint8"
            else [_ToFloats(0, 1 if getattr(given, "scale", True) else 1 / 255, dtype)]
        )
    elif name == "Grayscale" and given.num_output_channels == 3:
        yield RandomGrayscale(1)
    elif name in ours:
        names = (field.name for field in dataclasses.fields(ours[name]))
        arguments = {each: getattr(given, each) for each in names if hasattr(given, each)}
        if isinstance(fill := arguments.get("fill"), dict):
            raise ValueError(f"the fill of {name} must be numbers, not {fill}. Masks get zeros")
        if "interpolation" in arguments:
            arguments["interpolation"] = getattr(given.interpolation, "value", given.interpolation)
        if arguments.get("value", 0) is None:
            arguments["value"] = "random"
        if name == "RandomCrop" and (padding := given.padding) and ".v2." in type(given).__module__:
            arguments["padding"] = [padding[at] for at in (0, 2, 1, 3)]  # It keeps them so.
        yield ours[name](**arguments)
    elif name not in _WRAPPERS:
        raise TypeError(
            f"torchvision's {name} is not among batchmill.images. Leave it out, and apply it to "
            "the batch, on its device"
        )
