"""The workloads as batchmill reads them: their files, their source and their batch size."""

import os
import platform
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import batchmill as bm
from batchmill import images

FRAME_COLUMNS = {"labels": ["label"], "variables": [f"v{i}" for i in range(20)]}
EPISODE_WINDOWS = {"obs/object": [-1, 0], "obs/robot": [-1, 0], "actions": range(16)}
PACK_LENGTH = 2048
TRAINING = [images.RandomResizedCrop(224), images.RandomHorizontalFlip()]


DEIT = [
    images.RandomResizedCrop(224, interpolation="bicubic"),
    images.RandomHorizontalFlip(),
    images.RandAugment(interpolation="bicubic"),
    images.RandomErasing(0.25),
]
SIMCLR = [
    *TRAINING,
    images.RandomApply([images.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
    images.RandomGrayscale(0.2),
    images.RandomApply([images.GaussianBlur(23)]),
]


@dataclass(frozen=True)
class Setup:
    """What is the same for every measurement of a run."""

    folder: Path
    scale: float  # The share of the full workloads' rows that `folder` holds.
    seconds: float  # The least time to measure for.

    def __str__(self) -> str:
        return "setup"

    def derived(self, name: str) -> Path:
        """A place for what can be made again: peers' indexes, compiled code, caches."""
        (self.folder / "derived").mkdir(exist_ok=True)
        return self.folder / "derived" / name

    def compiled(self, source: Path, *libraries: str) -> Path:
        """A shared library of this C++ file, built for this machine."""
        library = self.derived(f"{source.stem}-{platform.node()}.so")
        if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
            native = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
            options = ["-std=c++20", "-O3", native, "-shared", "-fPIC", "-o", library]
            subprocess.run([os.environ.get("CXX", "c++"), *options, source, *libraries], check=True)
        return library


@dataclass(frozen=True)
class Dataset:
    setup: Setup
    name: str
    pattern: str
    open: Callable[[list[Path]], Any]
    batch_size: int
    # Set for compressed data, and far below its size, so that each epoch decodes every block.
    window_mb: int | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def paths(self) -> list[Path]:
        return sorted(self.setup.folder.glob(self.pattern))

    @property
    def window(self) -> int | None:
        return self.window_mb and int(self.window_mb * 1e6 * self.setup.scale)

    def index_bytes(self, rows: int) -> int:
        """The memory that an index of this many rows is allowed."""
        return 16 * rows if self.open in (_records, _tar) else 0

    def drop_pages(self) -> None:
        """Takes the files out of the page cache."""
        for path in self.paths:
            with path.open("rb") as file:
                os.fsync(file.fileno())  # Dirty pages are not dropped.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def loader(self, source: Any = None, **options: Any) -> Any:
        """A torch loader of this data, or of `source`, with all else left at its default."""
        from batchmill.torch import Loader

        source = self.open(self.paths) if source is None else source
        return Loader(source, self.batch_size, shuffle_window=self.window, **options)


def _records(paths: list[Path]) -> Any:
    return bm.TFRecord(paths)


def _packed(paths: list[Path]) -> Any:
    return bm.TFRecord(paths).pack("input_ids", PACK_LENGTH)


def _images(paths: list[Path]) -> Any:
    return bm.HDF5(paths)


def _frames(paths: list[Path]) -> Any:
    return bm.PandasHDF(paths).select(FRAME_COLUMNS, dtype="float32")


def _pools(paths: list[Path]) -> Any:
    return bm.Pools.from_files(paths)


def _tar(paths: list[Path]) -> Any:
    return bm.Tar(paths).select({"image": "jpg", "label": "cls"})


def _files(paths: list[Path]) -> Any:
    return bm.Files(paths[0].parents[1]).select({"image": "data", "label": "label"})


def _decoded(paths: list[Path]) -> Any:
    return bm.TFRecord(paths).images("image", TRAINING)


def _episodes(paths: list[Path]) -> Any:
    return bm.HDF5(paths, groups="data/*").windows(EPISODE_WINDOWS, pad="edge")


def _simulations(paths: list[Path]) -> Any:
    return bm.HDF5(paths, {"x": "u", "y": "u"}, axis=(0, 1)).windows({"x": range(4), "y": 4})


def _volumes(paths: list[Path]) -> Any:
    return bm.HDF5(paths, axis=None).patches((64, 64, 64), random=True)


def _molecules(paths: list[Path]) -> Any:
    return bm.HDF5(paths, ["numbers", "positions", "@energy"], groups="*", axis=None)


def _store(paths: list[Path]) -> Any:
    return bm.Zarr(paths[0].parent)


def _opened(paths: list[Path]) -> Any:
    return bm.open(paths)


def _image_tables(paths: list[Path]) -> Any:
    return bm.Parquet(paths).select({"image": "image/bytes", "label": "label"})


def _clips(paths: list[Path]) -> Any:
    return bm.Files(paths[0].parent).select(["data"]).audio("data")


def _crops(paths: list[Path]) -> Any:
    return (
        bm.Files(paths[0].parent)
        .select(["data"])
        .audio("data", rate=16_000, seconds=2, random=True)
    )


def datasets(setup: Setup) -> dict[str, Dataset]:
    listed = [
        Dataset(setup, "sparse", "sparse-*.tfrecord", _records, 1024),
        Dataset(setup, "wide", "wide-*.tfrecord", _records, 1024),
        Dataset(setup, "tokens", "tokens-*.tfrecord", _records, 256),
        Dataset(setup, "packed", "documents-*.tfrecord", _packed, 64),
        Dataset(setup, "blobs", "blobs-*.tfrecord", _records, 64),
        Dataset(setup, "sparse-zlib", "sparsez-*.tfrecord", _records, 1024, window_mb=32),
        Dataset(setup, "img-raw", "img-raw.h5", _images, 256),
        Dataset(setup, "img-gzip", "img-gzip.h5", _images, 256, window_mb=32),
        Dataset(setup, "img-lzf", "img-lzf.h5", _images, 256, window_mb=32),
        Dataset(setup, "img-auto", "img-auto.h5", _images, 256, window_mb=64),
        Dataset(setup, "fixed", "frame-*.h5", _frames, 1024),
        Dataset(setup, "table", "table-*.h5", _frames, 1024, window_mb=32),
        Dataset(setup, "pools", "pools/*.pt", _pools, 256),
        Dataset(setup, "jpegs", "jpegs-*.tfrecord", _records, 256),
        Dataset(setup, "tar", "jpegs-*.tar", _tar, 256),
        Dataset(setup, "folder", "jpegs/*/*.jpg", _files, 256),
        Dataset(setup, "decoded", "jpegs-*.tfrecord", _decoded, 256),
        Dataset(setup, "episodes", "episodes.h5", _episodes, 256),
        Dataset(setup, "simulations", "simulations.h5", _simulations, 16, window_mb=128),
        Dataset(setup, "volumes", "volume-*.h5", _volumes, 8, window_mb=160),
        Dataset(setup, "molecules", "molecules.h5", _molecules, 256),
        Dataset(setup, "zarr", "fields.zarr/zarr.json", _store, 256, window_mb=64),
        Dataset(setup, "clicks", "clicks-*.parquet", _opened, 1024, window_mb=256),
        Dataset(setup, "token-lists", "tokens-*.parquet", _opened, 256, window_mb=256),
        Dataset(setup, "documents", "texts.parquet", _opened, 256, window_mb=256),
        Dataset(setup, "duckdb", "duckdb.parquet", _opened, 1024, window_mb=256),
        Dataset(setup, "image-tables", "jpegs-*.parquet", _image_tables, 64, window_mb=100),
        Dataset(setup, "arrow", "clicks-*.arrow", _opened, 1024),
        Dataset(setup, "clips", "flac/*", _clips, 16),
        Dataset(setup, "crops", "wav/*", _crops, 32),
        Dataset(setup, "json", "texts-*.jsonl", _opened, 256),
        Dataset(setup, "json-zstd", "texts-*.jsonl.zst", _opened, 256, window_mb=256),
    ]
    return {dataset.name: dataset for dataset in listed}
