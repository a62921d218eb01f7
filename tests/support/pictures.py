"""Images that Pillow writes, sources of them, and what Pillow makes of them."""

import io
import json
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import batchmill as bm

TORCHVISION = Path(__file__).parents[2] / "build" / "torchvision" / "bin" / "python"


def pixels(height, width, channels=3, seed=0):
    """Waves with some noise, which show a shift of one pixel."""
    random = np.random.default_rng(seed)
    y, x, c = np.ogrid[:height, :width, :channels]
    waves = 128 + 70 * np.sin(y / 3 + c + seed) * np.cos(x / 4 - c)
    return (waves + random.integers(-50, 50, waves.shape)).astype(np.uint8)


def encoded(image, format="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(out := io.BytesIO(), format, **options)
    return out.getvalue()


def decoded(data, mode="RGB"):
    return Image.open(io.BytesIO(data)).convert(mode)


def source_of(folder, features=None, **columns):
    path = folder / f"images-{len(list(folder.iterdir()))}.tfrecord"
    with bm.TFRecordWriter(path) as writer:
        writer.write_batch(columns)
    return bm.TFRecord(path, features)


def worst(ours, theirs):
    theirs = np.atleast_3d(np.asarray(theirs))
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(int) - theirs).max()


def ask_torchvision(script, *arguments):
    """Gives what the script prints, as JSON. torchvision needs a torch of its own."""
    if not TORCHVISION.exists():
        pytest.skip("no torchvision; run make build/torchvision")
    command = [TORCHVISION, "-c", textwrap.dedent(script), *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
