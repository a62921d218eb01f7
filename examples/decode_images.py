"""Decode JPEG images from a TFRecord file on several threads, and cache the pixels.

Usage: python examples/decode_images.py

The first epoch decodes every image. The others replay the cache, and still get new random flips,
because those come after it.
"""

import io
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import batchmill as bm

IMAGES = 1024
STORED_SIZE = 128
SIZE = 64


def write_images(path: Path) -> None:
    rng = np.random.default_rng(0)
    with bm.TFRecordWriter(path) as writer:
        for number in range(IMAGES):
            colours = Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8))
            jpeg = io.BytesIO()
            colours.resize((STORED_SIZE, STORED_SIZE)).save(jpeg, "JPEG")
            writer.write({"jpeg": jpeg.getvalue(), "label": number % 10})


def decode(batch: dict) -> dict:
    # Pillow releases the GIL while it decodes and resizes, so threads run side by side.
    images = [Image.open(io.BytesIO(jpeg)).convert("RGB") for jpeg in batch["jpeg"]]
    pixels = np.stack([image.resize((SIZE, SIZE)) for image in images])
    return {"pixels": pixels, "label": batch["label"]}


def flip(batch: dict, rng: np.random.Generator) -> dict:
    chosen = rng.random(len(batch["pixels"])) < 0.5
    batch["pixels"][chosen] = batch["pixels"][chosen, :, ::-1]
    return batch


def main(folder: Path) -> None:
    write_images(folder / "images.tfrecord")
    stream = (
        bm.Loader(bm.TFRecord(folder / "images.tfrecord"), batch_size=32)
        .map(decode, num_threads=bm.AUTOTUNE)
        .cache(folder / "pixels.cache", key={"size": SIZE})
        .rows()
        .shuffle(IMAGES)
        .batch(32)
        .map(flip, seed=0)
        .prefetch()
    )
    for epoch in range(3):
        start = time.perf_counter()
        images = sum(len(batch["pixels"]) for batch in stream)
        rate = images / (time.perf_counter() - start)
        print(f"epoch {epoch}: {images} images, {rate:,.0f} a second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
