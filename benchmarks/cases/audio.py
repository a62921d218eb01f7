"""Audio: batchmill, the decoder alone, and `soundfile` with `soxr`."""

import functools
import random
from typing import Any

import torch
from batchmill_probes import decode_clips

from benchmarks.capped import Figures, require
from benchmarks.cases.limits import passes_a_second
from benchmarks.datasets import Dataset
from benchmarks.timing import calls_a_second, drain


def _rate(loader: Any, data: Dataset) -> Figures:
    drain(loader)
    return {"rate": len(data.paths) * calls_a_second(lambda: drain(loader), 2 * data.setup.seconds)}


def ours(data: Dataset) -> Figures:
    return _rate(data.loader(shuffle=True), data)


def decoder_alone(data: Dataset, threads: int) -> Figures:
    clips = [path.read_bytes() + bytes(128) for path in data.paths]
    tasks = [functools.partial(decode_clips, clips[first::8]) for first in range(8)]
    return {"rate": len(clips) * passes_a_second(tasks, threads, 2 * data.setup.seconds)}


def seeking(data: Dataset) -> Figures:
    """Two workers, which read only the two seconds."""
    soundfile, soxr, paths = require("soundfile"), require("soxr"), data.paths

    class Crops(torch.utils.data.Dataset[Any]):
        def __len__(self) -> int:
            return len(paths)

        def __getitem__(self, row: int) -> Any:
            with soundfile.SoundFile(paths[row]) as file:
                file.seek(random.randrange(file.frames - 2 * file.samplerate))
                samples = file.read(2 * file.samplerate, "float32")
                return soxr.resample(samples, file.samplerate, 16_000)

    options = {"num_workers": 2, "persistent_workers": True}
    return _rate(torch.utils.data.DataLoader(Crops(), data.batch_size, True, **options), data)
