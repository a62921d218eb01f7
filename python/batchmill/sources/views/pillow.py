"""Decoding through Pillow, for a build that found no image libraries."""

import functools
import importlib.util
import io
import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.base.messages import warn

Decode: TypeAlias = Callable[[bytes, int, bool], tuple[np.ndarray, int] | str]

_ORIENTATION = 0x112
_CURE = (
    "Install a wheel, or install the headers of libjpeg-turbo, libpng and libwebp (on Debian: "
    "libjpeg-dev libpng-dev libwebp-dev) and build batchmill again"
)


def decoder() -> Decode | None:
    """None, where the core decodes by itself."""
    if os.environ.get("BATCHMILL_IMAGES") == "pillow":
        return _decode
    if {"libjpeg-turbo", "libpng"} <= _core.decoder_versions().keys():
        return None
    _warn_once()
    return _decode


@functools.cache
def _warn_once() -> None:
    if importlib.util.find_spec("PIL") is None:
        raise ImportError(f"This build decodes no images. {_CURE}, or install Pillow")
    warn(f"This build decodes images through Pillow, on one thread and far slower. {_CURE}.")


def _decode(data: bytes, max_pixels: int, as_stored: bool) -> tuple[np.ndarray, int] | str:
    """Pixels [height, width, channels] and their orientation, or what is wrong with the image."""
    from PIL import JpegImagePlugin, PngImagePlugin, WebPImagePlugin

    # The core has told the format. `Image.open` would add a limit of its own.
    kinds: dict[bytes, Any] = {
        b"\xff": JpegImagePlugin.JpegImageFile,
        b"\x89": PngImagePlugin.PngImageFile,
    }
    kind = kinds.get(data[:1], WebPImagePlugin.WebPImageFile)
    try:
        image = kind(io.BytesIO(data))
        if image.width * image.height > max_pixels:
            return (
                f"the image claims a height of {image.height} and a width of {image.width}, which "
                f"is more than max_pixels={max_pixels}"
            )
        orientation = image.getexif().get(_ORIENTATION)
        pixels = _pixels(image, as_stored)
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        return f"the {kind.format} is damaged or cut short: {error}"
    return np.atleast_3d(pixels), orientation if orientation in range(1, 9) else 1


def _pixels(image: Any, as_stored: bool) -> np.ndarray:
    if image.mode.startswith("I"):
        wide = np.asarray(image).astype(np.uint16)
        return wide if as_stored else (wide >> 8).astype(np.uint8)
    if as_stored and image.mode != "CMYK":
        return np.asarray(image).astype(np.uint8)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
