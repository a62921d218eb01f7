"""Random arrays, as h5py and zarr-python write them."""

import h5py
import hdf5plugin
import numpy as np
import zarr
from zarr import codecs

import batchmill as bm
from support.arrays import random_values

_FILTERS = [{}, {"compression": 1, "shuffle": True}, {"compression": "lzf"}, hdf5plugin.Zstd()]


def random_field(rng, rank, longest=9):
    dtype = rng.choice(["u1", "<i2", ">i4", "<f4", ">f8"])
    return random_values(rng, dtype, tuple(rng.integers(1, longest + 1, rank)))


def _chunks(rng, values):
    return tuple(int(rng.integers(1, side + 1)) for side in values.shape)


def write_hdf5(rng, path, arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            options = {"chunks": _chunks(rng, values), **_FILTERS[rng.integers(len(_FILTERS))]}
            file.create_dataset(name, data=values, **(options if rng.random() < 0.8 else {}))
    return path


def write_zarr(rng, path, arrays):
    version = int(rng.choice([2, 3, 3]))
    root = zarr.open_group(path, mode="w", zarr_format=version)
    for name, values in arrays.items():
        chunks, pick = _chunks(rng, values), rng.integers(5)
        if version == 2:
            known = [None, *({"id": name} for name in ("zlib", "gzip", "blosc", "lz4"))]
            options = {"order": str(rng.choice(["C", "F"]))}
        else:
            known = [None, codecs.ZstdCodec(), codecs.GzipCodec(), codecs.BloscCodec()]
            known.append([codecs.ZstdCodec(checksum=True), codecs.Crc32cCodec()])
            options = {
                "filters": [codecs.TransposeCodec(order=rng.permutation(values.ndim).tolist())]
            }
            if rng.random() < 0.5:
                options["shards"] = tuple(int(side * rng.integers(1, 4)) for side in chunks)
        fill = values.flat[0]  # zarr leaves out the chunks that hold nothing else.
        root.create_array(
            name, data=values, chunks=chunks, compressors=known[pick], fill_value=fill, **options
        )
    return path


def write_any(rng, folder, arrays):
    """The source's class, and its path."""

    if rng.random() < 0.5:
        return bm.HDF5, write_hdf5(rng, folder / "fields.h5", arrays)
    return bm.Zarr, write_zarr(rng, folder / "fields.zarr", arrays)


def native(values):
    return np.asarray(values, values.dtype.newbyteorder("="))
