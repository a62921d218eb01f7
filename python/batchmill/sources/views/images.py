"""The view that decodes images and moves their pixels, masks and boxes."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from batchmill import _core, schema
from batchmill.base.arguments import as_count
from batchmill.base.digest import digest
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.images.chains import Chain
from batchmill.images.plan import CHANNELS
from batchmill.schema import (
    Fixed,
    Spec,
    as_dtype,
    column_type,
    column_types,
    dense_spec,
    is_bytes,
    is_real,
    is_string,
)
from batchmill.sources.bare import BareSource
from batchmill.sources.meanings import NOTHING, Meaning
from batchmill.sources.views import pillow
from batchmill.sources.views.row_map import RowMap, first_rows
from batchmill.sources.views.select import column_spec

MAX_PIXELS = 1 << 28

# What the numbers are, whether y comes first, and whether they are shares of the image's sides.
_BOX_FORMATS = {
    "xyxy": ("corners", False, False),
    "xywh": ("corner_and_size", False, False),
    "cxcywh": ("centre_and_size", False, False),
    "yxyx": ("corners", True, False),
    "tfds": ("corners", True, True),
    "yolo": ("centre_and_size", False, True),
}
_MASKS_TRIED = 16


class _Variant(NamedTuple):
    """One result of each decode."""

    chain: Chain
    outputs: list[str]  # The names of its image, masks and boxes.


class Options(NamedTuple):
    mode: str
    layout: str
    box_format: str | None
    exif: bool | None
    fast: bool
    max_pixels: int
    on_error: str


class Images(RowMap):
    def __init__(
        self,
        base: BareSource,
        column: str,
        steps: Any,
        masks: list[str],
        boxes: list[str],
        options: Options,
    ) -> None:
        self._options = _checked(
            options._replace(box_format=options.box_format or _box_format(base, boxes))
        )
        self._column, taken = column, [column, *masks, *boxes]
        self._valid: dict[str, Spec] = {}
        if options.on_error == "zeros":
            self._valid[f"{column}/valid"] = Fixed("bool")
        self._variants = _variants(steps, taken)
        self._made = [*(name for each in self._variants for name in each.outputs), *self._valid]
        kept = [n for n, s in base._schema.items() if n not in taken and s != self._valid.get(n)]
        for names in (taken, self._made + kept):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"two columns would be {twice[0]!r}. Rename one with select()")

        self._sides = _sides_of(column, column_spec(base, column), options.mode)
        self._masks = [_mask_pixel(base, name) for name in masks]
        self._boxes = [_box_spec(name, column_spec(base, name)) for name in boxes]
        self._taken = {name: base._schema[name] for name in taken}
        self._taken |= zip(boxes, self._boxes, strict=True)
        self._is_slow()  # It warns now.
        super().__init__(base)

    def _columns(self) -> dict[str, Spec]:
        made = [self._specs_of(variant) for variant in self._variants]
        specs: dict[str, Spec] = {}
        for name, spec in self._base._schema.items():
            if name in self._taken:
                at = list(self._taken).index(name)
                specs |= dict(list(own.items())[at] for own in made)
            else:
                specs[name] = spec
        return specs | self._valid

    def _specs(self, wanted: Collection[str]) -> dict[str, Spec]:
        made = [self._specs_of(each) for each in self._wanted(wanted)]
        return {name: spec for own in [*made, self._valid] for name, spec in own.items()}

    def _map(self, rows: _core.Source, made: dict[str, Spec]) -> _core.Source:
        options = self._options
        kind, y_first, relative = _BOX_FORMATS[str(options.box_format)]
        return _core.images(
            rows,
            column_types(made),
            [self._variant(variant) for variant in self._wanted(made)],
            masks=len(self._masks),
            boxes=len(self._boxes),
            box_format=_core.BoxFormat(_core.BoxKind.__members__[kind], y_first, relative),
            max_pixels=options.max_pixels,
            exif=options.exif is not False,
            fast=options.fast,
            zeros=bool(self._valid),
            refuses_turned=options.exif is None and len(self._taken) > 1,
            decode=pillow.decode,
            calls_back=self._is_slow(),
        )

    def _wanted(self, names: Collection[str]) -> list[_Variant]:
        wanted = [each for each in self._variants if not set(names).isdisjoint(each.outputs)]
        return wanted or self._variants[:1]

    def _draws(self) -> bool:
        plans = (plan for each in self._variants for plan in each.chain.plans(None))
        return any(plan.is_random for plan in plans) or super()._draws()

    def _slow_paths(self, names: list[str]) -> list[str]:
        is_slow = self._is_slow() and not set(names).isdisjoint(self._made)
        return super()._slow_paths(names) + [f"{self._column!r} is decoded by Pillow"] * is_slow

    def _choices(self) -> Any:
        return list(self._taken), self._variants, self._options

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        boxes = (name for each in self._variants for name in each.outputs[1 + len(self._masks) :])
        moved = Meaning(box_format=str(self._options.box_format))
        return super()._meanings(names) | {name: moved for name in boxes if name in names}

    def _is_slow(self) -> bool:
        return any(map(is_string, self._taken.values())) and pillow.decodes_all()

    def _variant(self, variant: _Variant) -> _core.Variant:
        salt, mode = int(digest(self._column, variant.outputs[0])[:16], 16), self._options.mode
        pixels = variant.chain.format(mode, self._options.layout == "CHW")
        return _core.Variant(variant.chain.plans(mode), pixels, salt)

    def _specs_of(self, variant: _Variant) -> dict[str, Spec]:
        mode, normalize = self._options.mode, variant.chain.normalize
        self._variant(variant)  # Checks it against the mode.
        sides = _core.sides_after(variant.chain.plans(mode), self._sides) or (None, None)
        channels = CHANNELS[mode]
        image = dense_spec(
            as_dtype(normalize.dtype if normalize else np.uint16 if mode == "I;16" else np.uint8),
            (channels, *sides) if self._options.layout == "CHW" else (*sides, channels),
        )
        masks = [dense_spec(pixel.dtype, (*sides, *pixel.shape)) for pixel in self._masks]
        return dict(zip(variant.outputs, [image, *masks, *self._boxes], strict=True))


def _box_format(base: BareSource, boxes: list[str]) -> str:
    """That which the data states."""
    known = base._meanings([name for name in boxes if name in base._schema])
    formats = {known.get(name, NOTHING).box_format or "xyxy" for name in boxes} or {"xyxy"}
    if len(formats) > 1:
        raise SchemaError(f"{boxes} may be in the formats {sorted(formats)}. Pass box_format=")
    return formats.pop()


def _checked(options: Options) -> Options:
    for name, allowed in {
        "mode": [*CHANNELS],
        "layout": ["CHW", "HWC"],
        "box_format": [*_BOX_FORMATS],
        "on_error": ["raise", "zeros"],
    }.items():
        if getattr(options, name) not in allowed:
            raise ValueError(f"{name} must be one of {allowed}, not {getattr(options, name)!r}")
    if as_count(options.max_pixels, "max_pixels") >= 2**31:
        raise ValueError(f"max_pixels must be below 2**31, not {options.max_pixels}")
    return options


def _variants(steps: Any, inputs: list[str]) -> list[_Variant]:
    if not isinstance(steps, Mapping):
        return [_Variant(Chain.of(steps), inputs)]
    if not steps or not all(isinstance(name, str) for name in steps):
        raise ValueError(f"a mapping of steps needs the names of columns as keys, not {[*steps]}")
    return [
        _Variant(Chain.of(chain), [name, *(f"{name}/{other}" for other in inputs[1:])])
        for name, chain in steps.items()
    ]


def _is_picture(spec: Spec) -> bool:
    is_array = isinstance(spec, Fixed) and not is_bytes(spec.dtype)
    return is_array and len(shape := column_type("", spec).shape) in (2, 3) and all(shape)


def _sides_of(name: str, spec: Spec, mode: str) -> list[int] | None:
    """The height and the width, if all images have the same."""
    if is_string(spec):
        return None
    shape = column_type(name, spec).shape
    most = 4 if spec.dtype == np.uint8 else spec.dtype == np.uint16 and mode == "I;16"
    if _is_picture(spec) and [*shape, 1][2] <= most:
        return shape[:2]
    raise SchemaError(
        f'{name!r} is {spec}, but images are bm.Fixed("bytes"), or uint8 arrays '
        "[height, width, channels] with up to 4 channels, or for mode='I;16' uint16 with one"
    )


def _mask_pixel(base: BareSource, name: str) -> Fixed:
    """What each pixel holds. Of encoded masks, the first that can be read tells."""
    spec = column_spec(base, name)
    if _is_picture(spec):
        return Fixed(spec.dtype, column_type(name, spec).shape[2:])
    if not is_string(spec):
        raise SchemaError(
            f'{name!r} is {spec}, but masks are bm.Fixed("bytes"), or arrays [height, width]'
        )
    for mask in first_rows(base, name, _MASKS_TRIED):
        try:
            channels, value_bytes = _core.mask_type(mask, pillow.decode)
        except (CorruptDataError, UnsupportedError):
            continue  # Reading that row will say so.
        return Fixed(f"u{value_bytes}", (channels,) * (channels > 1))
    return Fixed("uint8")


def _box_spec(name: str, spec: Spec) -> Spec:
    stored = column_type(name, spec)
    is_padded = isinstance(spec, schema.VarLen) and spec.pad is not None and stored.depth == 0
    has_fours = stored.shape[-1:] == [4] or (stored.depth == 1 and not stored.shape)
    if is_padded or not has_fours or not is_real(spec.dtype):
        raise SchemaError(
            f'{name!r} is {spec}, but boxes are four numbers each, such as bm.VarLen("float32", '
            "shape=4). Do not give both pad and max_len, or the padding would move too"
        )
    return schema.with_dtype(spec, np.dtype(np.float32))
