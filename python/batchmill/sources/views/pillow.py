"""Decoding through Pillow: the formats that the core lacks, or all if it found no libraries."""

import functools
import io
import os
import struct
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.base.messages import warn

_ORIENTATION = 0x112
_NO_IMAGES = {"EPS"}  # Pillow runs Ghostscript for these.
_NOT_ITS_FORMAT = (SyntaxError, IndexError, TypeError, struct.error)


def decodes_all() -> bool:
    if os.environ.get("BATCHMILL_IMAGES") == "pillow":
        return True
    if is_lacking := not {"libjpeg-turbo", "libpng"} <= _core.decoder_versions().keys():
        _warn_once()
    return is_lacking


@functools.cache
def _warn_once() -> None:
    warn(
        "This build decodes images through Pillow, on one thread and far slower. Install a wheel, "
        "or install the headers of libjpeg-turbo, libpng and libwebp (on Debian: libjpeg-dev "
        "libpng-dev libwebp-dev) and build batchmill again."
    )


def decode(
    data: bytes, max_pixels: int, as_stored: bool, keeps_wide: bool
) -> tuple[np.ndarray, int] | str:
    """Pixels [height, width, channels] and their orientation, or what is wrong with the image."""
    kind = "image"
    try:
        if not data:
            return "it has no bytes"
        if len(data) < 16 or (image := _opened(data)) is None:
            return f"it is no image that can be decoded: it starts with {data[:16]!r}"
        kind = image.format
        if image.width * image.height > max_pixels:
            return (
                f"the image claims a height of {image.height} and a width of {image.width}, which "
                f"is more than max_pixels={max_pixels}"
            )
        pixels = _pixels(image, as_stored, keeps_wide)
        # Pillow turns a TIFF as it loads it, and then drops the tag.
        orientation = image.getexif().get(_ORIENTATION)
    except MemoryError:
        raise
    except Exception as error:  # Its many decoders refuse damage in many ways.
        return f"the {kind} is damaged or cut short: {error}"
    if isinstance(pixels, str):
        return pixels
    return np.atleast_3d(pixels), orientation if orientation in range(1, 9) else 1


def _opened(data: bytes) -> Any:
    """As `Image.open`, which would add a limit of its own."""
    from PIL import Image

    Image.init()
    for kind in (kind for kind in Image.ID if kind not in _NO_IMAGES):
        open_as, accepts = Image.OPEN[kind]
        if accepts is None or accepts(data[:16]) is True:
            try:
                return open_as(io.BytesIO(data), "")
            except _NOT_ITS_FORMAT:
                if kind in ("JPEG", "PNG", "WEBP"):
                    raise
    return None


def _pixels(image: Any, as_stored: bool, keeps_wide: bool) -> np.ndarray | str:
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        is_narrow = image.mode != "F" and (
            values.itemsize == 2 or (values.min() >= 0 and values.max() < 2**16)
        )
        if not is_narrow:
            return (
                f"its values are {values.dtype}, which have no usual scale. Read such images as "
                "arrays"
            )
        wide = values.astype(np.uint16)
        return wide if as_stored or keeps_wide else (wide >> 8).astype(np.uint8)
    if as_stored and image.mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
        return np.asarray(image).astype(np.uint8)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
