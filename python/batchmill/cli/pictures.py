"""Finds a source's images or clips, to decode them all or to draw a contact sheet."""

import math
import os
from collections.abc import Iterator

import numpy as np
from PIL import Image

from batchmill.errors import Error, SchemaError
from batchmill.images import CenterCrop, Resize
from batchmill.loader.loader import Loader
from batchmill.schema import Fixed, is_string
from batchmill.sources.source import Source
from batchmill.storage.signatures import is_media

_ROWS_ASKED = 64
_TILE = 160
_ROWS_AT_ONCE = 64


def encoded_columns(source: Source, kind: str = "image") -> list[str]:
    """Those with an "image", or "audio", among their first rows."""
    strings = [name for name, spec in source.schema.items() if is_string(spec)]
    first = source.select(_with_flags(source, strings))[:_ROWS_ASKED]
    return [name for name in strings if any(is_media(row[:64], kind) for row in first[name])]


def draw_sheet(source: Source, rows: int, path: str) -> tuple[list[str], list[str]]:
    """Writes a PNG with a tile for each image of the first rows. Gives the columns, and what is
    wrong with each image whose tile is black."""
    columns = encoded_columns(source) + [n for n, s in source.schema.items() if _is_pixels(s)]
    if not columns or not rows:
        raise SchemaError(f"there are no images: the columns are {source.schema}")
    if os.path.exists(path) and any(
        os.path.exists(file.path) and os.path.samefile(file.path, path) for file in source.files
    ):
        raise ValueError(f"{path} is one of the files that are read. Choose another name")
    steps = [Resize(None, max_size=_TILE - 4), CenterCrop(_TILE)]
    views = {name: source.select([name]).images(name, steps, layout="HWC") for name in columns}
    across = min(rows, max(1, 8 // len(columns))) * len(columns)
    tiles = np.zeros((math.ceil(rows * len(columns) / across) * across, _TILE, _TILE, 3), np.uint8)
    problems = []
    for at, (row, name) in enumerate((row, name) for row in range(rows) for name in columns):
        try:
            tiles[at] = views[name][row][name]
        except Error as error:
            problems.append(str(error))
    sheet = tiles.reshape(-1, across, _TILE, _TILE, 3).swapaxes(1, 2)
    Image.fromarray(sheet.reshape(-1, across * _TILE, 3)).save(path, "PNG")
    return columns, problems


def undecodable(source: Source, kind: str) -> Iterator[str]:
    """What is wrong with each image or clip, after decoding all of it. A row may have none."""
    for name in encoded_columns(source, kind):
        stored = source.select(_with_flags(source, [name]))
        if kind == "image":
            checked = stored.images(name, [Resize((1, 1))], on_error="zeros")
            strict = stored.images(name)
        else:
            checked, strict = (
                stored.audio(name, rate=8000, on_error=e) for e in ("zeros", "raise")
            )
        for step, batch in enumerate(Loader(checked, _ROWS_AT_ONCE, world_size=1)):
            for row in step * _ROWS_AT_ONCE + np.flatnonzero(~batch[f"{name}/valid"]):
                try:
                    if stored[row].get(f"{name}/valid", True):
                        strict[row]
                except Error as error:
                    yield str(error)


def _with_flags(source: Source, names: list[str]) -> list[str]:
    return names + [flag for name in names if (flag := f"{name}/valid") in source.schema]


def _is_pixels(spec: object) -> bool:
    if not isinstance(spec, Fixed) or spec.dtype != np.uint8 or len(spec.shape) not in (2, 3):
        return False
    return min(spec.shape[:2]) > 4 and 1 <= [*spec.shape, 1][2] <= 4
