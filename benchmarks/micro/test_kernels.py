"""One thread, on data in the CPU's caches. BATCHMILL_KERNELS=portable times the plain twins."""

import zlib

import numpy as np
import pytest
from batchmill_probes import inflate_stream

import batchmill as bm
from batchmill import _core
from batchmill.torch import Loader
from benchmarks.cases.limits import chunk_decoders

ROWS = 1024


@pytest.mark.benchmark(group="crc32c")
@pytest.mark.parametrize("size", [300, 110_000])
def test_crc32c(benchmark, size):
    assert _core.crc32c(b"123456789") == 0xE3069283
    benchmark(_core.crc32c, np.random.default_rng(0).bytes(size))


@pytest.mark.benchmark(group="131,072 varints")
@pytest.mark.parametrize("lengths", [(1,), (2,), (4,), (10,), (1, 2, 3, 4)], ids=str)
def test_varints(benchmark, tmp_path, lengths):
    examples = [-1 if length == 10 else 1 << 7 * (length - 1) for length in lengths]
    values = np.random.default_rng(0).choice(examples, (256, 512))
    with bm.TFRecordWriter(tmp_path / "varints.tfrecord") as writer:
        writer.write_batch({"x": values})
    source = bm.TFRecord(tmp_path / "varints.tfrecord", verify=False)
    assert np.array_equal(benchmark(source.read, slice(None))["x"], values)


@pytest.mark.benchmark(group="parse a batch")
@pytest.mark.parametrize("name", ["sparse", "wide", "tokens", "blobs"])
@pytest.mark.parametrize("verify", [True, False], ids=["crc", "no crc"])
def test_parse(benchmark, data, name, verify):
    source, size = bm.TFRecord(data[name].paths, verify=verify), data[name].batch_size
    assert {len(column) for column in benchmark(source.read, slice(size)).values()} == {size}


@pytest.mark.benchmark(group="inflate a TFRecord file")
@pytest.mark.parametrize("decoder", ["batchmill", "zlib"])
def test_inflate(benchmark, data, decoder):
    inflate = {"batchmill": inflate_stream, "zlib": lambda file: len(zlib.decompress(file))}
    size = benchmark(inflate[decoder], data["sparse-zlib"].paths[0].read_bytes())
    assert size == data["sparse"].paths[0].stat().st_size


@pytest.mark.benchmark(group="decode an eighth of a file's chunks")
@pytest.mark.parametrize("name", ["img-gzip", "img-lzf", "img-auto"])
def test_decode_chunks(benchmark, data, name):
    _, tasks = chunk_decoders(data[name].paths[0], "x")
    benchmark(tasks[0])


@pytest.mark.parametrize("row_bytes", [8, 128, 12_288])
@pytest.mark.parametrize("reader", ["batchmill", "numpy"])
def test_gather(benchmark, reader, row_bytes):
    benchmark.group = f"gather {ROWS} rows of {row_bytes} bytes"
    rng = np.random.default_rng(0)
    x = rng.integers(256, size=(4096, row_bytes), dtype=np.uint8)
    rows, source = rng.integers(len(x), size=ROWS), bm.Arrays({"x": x})
    gather = {"batchmill": lambda: source.read(rows)["x"], "numpy": lambda: x.take(rows, 0)}
    assert np.array_equal(benchmark(gather[reader]), x[rows])


@pytest.mark.parametrize("stored", ["uint8", "int64", "float16", "float64", ">f4"])
@pytest.mark.parametrize("reader", ["batchmill", "numpy"])
def test_cast(benchmark, reader, stored):
    benchmark.group = f"cast {ROWS} x 256 {stored} to float32"
    x = np.random.default_rng(0).integers(256, size=(ROWS, 256)).astype(stored)
    source = bm.Arrays({"x": x}).select(["x"], dtype="float32")
    cast = {"batchmill": lambda: source.read(slice(None))["x"], "numpy": lambda: x.astype("f4")}
    assert np.array_equal(benchmark(cast[reader]), x)


@pytest.mark.benchmark(group="permute a million rows")
@pytest.mark.parametrize("maker", ["batchmill", "numpy"])
def test_permutation(benchmark, maker):
    permute = {
        "batchmill": lambda size: _core.permutation(size, 0),
        "numpy": np.random.default_rng(0).permutation,
    }
    assert np.array_equal(np.sort(benchmark(permute[maker], 10**6)), np.arange(10**6))


@pytest.mark.benchmark(group="one next() of a tiny 3-column batch")
@pytest.mark.parametrize("kind", [bm.Loader, Loader], ids=["arrays", "tensors"])
def test_next(benchmark, kind):
    source = bm.Arrays(dict.fromkeys("xyz", np.arange(100_000)))
    batches = iter(kind(source, 8, read_ahead=256).repeat())
    assert benchmark(next, batches).keys() == set("xyz")
