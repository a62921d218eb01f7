"""Scientific data for the benchmarks, in the layouts of the fields that use it."""

from pathlib import Path

import numpy as np


def _smooth(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Whole numbers that gzip about halves."""
    return rng.integers(-2, 3, shape, np.int16).cumsum(-1, np.int16)


def episodes(folder: Path, scale: float) -> None:
    """As robomimic: 1,000 groups of 100 to 300 steps."""
    import h5py

    rng = np.random.default_rng(0)
    with h5py.File(folder / "episodes.h5", "w") as file:
        for number, steps in enumerate(rng.integers(100, 300, int(1000 * scale))):
            for name, width in {"obs/object": 14, "obs/robot": 9, "actions": 7}.items():
                file[f"data/demo_{number}/{name}"] = rng.random((steps, width), np.float32)


def simulations(folder: Path, scale: float) -> None:
    """80 trajectories of 100 steps of a 128x128 field, with a gzip chunk for each step."""
    import h5py

    rng, shape = np.random.default_rng(0), (int(80 * scale), 100, 128, 128)
    with h5py.File(folder / "simulations.h5", "w") as file:
        field = file.create_dataset("u", shape, "f4", chunks=(1, 1, 128, 128), compression=1)
        for trajectory in range(len(field)):
            field[trajectory] = _smooth(rng, *shape[1:]) / 7


def volumes(folder: Path, scale: float) -> None:
    """20 scans of 256 cubed, in gzip chunks of 32 cubed."""
    import h5py

    rng = np.random.default_rng(0)
    for number in range(int(20 * scale)):
        with h5py.File(folder / f"volume-{number:02}.h5", "w") as file:
            image = _smooth(rng, 256, 256, 256)
            file.create_dataset("image", data=image, chunks=(32, 32, 32), compression=1)


def molecules(folder: Path, scale: float) -> None:
    """100,000 groups of 4 to 40 atoms."""
    import h5py

    rng = np.random.default_rng(0)
    with h5py.File(folder / "molecules.h5", "w") as file:
        for number, atoms in enumerate(rng.integers(4, 41, int(100_000 * scale))):
            group = file.create_group(f"m{number}")
            group["numbers"] = rng.integers(1, 9, atoms, np.int32)
            group["positions"] = rng.random((atoms, 3), np.float32)
            group.attrs["energy"] = rng.random()


def store(folder: Path, scale: float) -> None:
    """20,000 fields of 64x64 in Zarr's default zstd, 32 to a chunk and 2,048 to a shard."""
    import zarr

    x = _smooth(np.random.default_rng(0), int(20_000 * scale), 64, 64).astype(np.float32)
    grid = {"chunks": (32, 64, 64), "shards": (2048, 64, 64)}
    zarr.create_array(folder / "fields.zarr", data=x, overwrite=True, **grid)


WRITERS = (episodes, simulations, volumes, molecules, store)
