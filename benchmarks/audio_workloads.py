"""The benchmark's audio: a wavering voice over noise, which compresses about as speech does."""

from pathlib import Path

import numpy as np


def clips(folder: Path, scale: float) -> None:
    """Files of 12 s: 1,000 of 16 kHz FLAC, and 400 of 44.1 kHz WAV."""
    import soundfile

    rng = np.random.default_rng(0)
    for kind, rate, count in (("flac", 16_000, 1000), ("wav", 44_100, 400)):
        times = np.arange(12 * rate) / rate
        (folder / kind).mkdir(exist_ok=True)
        for number in range(int(count * scale)):
            pitch = rng.uniform(90, 250) * (times + 0.02 * np.sin(3 * times))
            voice = sum(np.sin(2 * np.pi * n * pitch) / n for n in range(1, 4))
            samples = 0.1 * voice * np.sin(5 * times) + rng.normal(0, 0.003, len(times))
            soundfile.write(folder / kind / f"{number:04}.{kind}", samples, rate)


WRITERS = (clips,)
