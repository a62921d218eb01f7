import ctypes
import subprocess
import sys

import h5py
import hdf5plugin
import numpy as np
import pytest

import batchmill as bm
from support.arrays import NUMERIC, assert_reads, random_values, slow_paths

NATIVE = {
    "gzip": {"compression": "gzip"},
    "lzf": {"compression": "lzf"},
    "zstd": hdf5plugin.Zstd(),
    "lz4": hdf5plugin.LZ4(),
    "lz4-blocks": hdf5plugin.LZ4(nbytes=100),
    **{f"bitshuffle-{c}": hdf5plugin.Bitshuffle(cname=c) for c in ("none", "lz4", "zstd")},
    "bitshuffle-blocks": hdf5plugin.Bitshuffle(nelems=16),
    **{
        f"blosc-{codec}-{shuffle}": hdf5plugin.Blosc(codec, shuffle=shuffle)
        for codec, shuffle in [("blosclz", 0), ("lz4", 1), ("lz4hc", 2), ("zlib", 1), ("zstd", 2)]
    },
    **{
        f"blosc2-{codec}-{filters}": hdf5plugin.Blosc2(codec, filters=filters)
        for codec, filters in [("blosclz", 1), ("lz4", 2), ("zlib", 0), ("zstd", 3)]
    },
}
SLOW = {
    "szip": {"compression": "szip"},
    "scaleoffset": {"scaleoffset": 0},
    "bzip2": hdf5plugin.BZip2(),
    "blosc": hdf5plugin.Blosc("snappy"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.h5"


def assert_native(path, expected):
    source = bm.HDF5(path, list(expected))
    assert_reads(source, expected)
    assert not slow_paths(source)


@pytest.mark.parametrize("name", NATIVE)
def test_filters_are_undone_natively(path, name):
    rng = np.random.default_rng(list(name.encode()))
    expected = {}
    with h5py.File(path, "w") as file:
        for dtype in NUMERIC:
            shape = (101, *rng.integers(1, 30, rng.integers(0, 3)).tolist())
            values = expected[dtype] = random_values(rng, dtype, shape)
            values[60:] = 0
            extras = {"shuffle": rng.random() < 0.3, "fletcher32": rng.random() < 0.3}
            chunks = tuple(int(rng.integers((size + 3) // 4, size + 1)) for size in shape)
            file.create_dataset(dtype, data=values, chunks=chunks, **extras, **NATIVE[name])
        # A filter that cannot shrink a chunk is skipped for it.
        expected["noise"] = rng.integers(0, 256, (101, 50), np.uint8)
        file.create_dataset("noise", data=expected["noise"], chunks=(40, 50), **NATIVE[name])
    assert_native(path, expected)


@pytest.mark.parametrize("shape", [(300, 500), (70, 90, 33), (9, 11, 40, 70)])
def test_blosc2_chunks_of_several_tiles(path, shape):
    values = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, chunks=shape, **hdf5plugin.Blosc2())
    assert_native(path, {"x": values})


@pytest.mark.parametrize("width", [3, 255, 256, 260, 1000])
def test_shuffle_of_wide_items(path, width):
    values = np.random.default_rng(0).integers(0, 4, (50, width), np.uint8)
    with h5py.File(path, "w") as file:
        table = values.view([("v", "u1", (width,))])[:, 0]
        file.create_dataset("t", data=table, chunks=(19,), shuffle=True, compression="gzip")
    assert_native(path, {"t/v": values})


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("size", [1, 2, 513, 131_070, 300_001])
def test_fletcher32_at_its_carries(path, value, size):
    values = np.full((1, size), value, np.uint8)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, chunks=values.shape, fletcher32=True)
    assert_native(path, {"x": values})


def test_a_checksum_before_the_compression_as_netcdf_writes_it(path):
    plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plist.set_chunk((7,))
    plist.set_fletcher32()
    plist.set_shuffle()
    plist.set_deflate(4)
    with h5py.File(path, "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.IEEE_F64LE, h5py.h5s.create_simple((20,)), plist)
        file["x"][:] = np.arange(20) / 7
    assert_native(path, {"x": np.arange(20) / 7})


@pytest.mark.parametrize("compressed", [False, True])
def test_edge_chunks_that_the_writer_left_unfiltered(path, compressed):
    plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plist.set_chunk((8,))
    plist.set_deflate(4) if compressed else plist.set_shuffle()
    dont_filter_partial_chunks = 2
    set_options = ctypes.CDLL(h5py.h5p.__file__).H5Pset_chunk_opts
    assert set_options(ctypes.c_int64(plist.id), dont_filter_partial_chunks) == 0
    with h5py.File(path, "w", libver="latest") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.STD_I64LE, h5py.h5s.create_simple((20,)), plist)
        file["x"][:] = np.arange(20)
    assert_reads(bm.HDF5(path), {"x": np.arange(20)})


@pytest.mark.parametrize("name", SLOW)
def test_other_filters_go_through_h5py_and_say_so(path, name):
    values = np.arange(600, dtype="i4").reshape(60, 10)
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=values, chunks=(16, 10), **SLOW[name])
        file["b"] = values[:, 0]
    source = bm.HDF5(path)
    assert_reads(source, {"a": values, "b": values[:, 0]})
    (reason,) = slow_paths(source)
    assert "'a'" in reason and "h5py" in reason and name in reason
    assert not slow_paths(source.select(["b"]))


def test_a_filter_that_nobody_has_is_named(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (4,), "i4", compression=54321, allow_unknown_filter=True)
    with pytest.raises(bm.UnsupportedError, match=r"data\.h5.*'x'.*54321.*hdf5plugin"):
        bm.HDF5(path)


def test_native_filters_need_no_plugin(path):
    with h5py.File(path, "w") as file:
        for name, options in NATIVE.items():
            file.create_dataset(name, data=np.arange(1000), chunks=(300,), **options)
    script = (
        "import sys, batchmill as bm\n"
        "assert all(v.tolist() == list(range(1000)) for v in bm.HDF5(sys.argv[1])[:].values())\n"
        "assert 'hdf5plugin' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
