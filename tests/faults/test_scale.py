"""Past 32 bits, and past the limits on descriptors and mappings. Large files here are sparse."""

import os

import numpy as np
import pytest

import batchmill as bm
from batchmill import _core
from support.examples import example, frames
from support.numbered import run_script


def sparse_npy(path, shape, marks):
    array = np.lib.format.open_memmap(path, "w+", np.uint8, shape)
    for place, value in marks.items():
        array[place] = value
    array.flush()
    return bm.Arrays(path)


def test_more_than_2_to_the_32_rows_in_a_file_over_4_gib(tmp_path):
    rows = 2**32 + 1000
    source = sparse_npy(tmp_path / "a.npy", (rows,), {2**31: 1, rows - 1: 2}).with_index()
    assert source[[2**31, -1, -2]]["data"].tolist() == [1, 2, 0]
    assert source.windows(2, 2)[-1]["data"].tolist() == [0, 2]
    loader = bm.Loader(source, 1)
    assert len(loader) == rows
    assert loader.batch_at(rows - 1) == {"data": [2], "index": [rows - 1]}
    assert next(iter(bm.Loader(source, 64, shuffle=True)))["index"].max() > 2**31


def test_records_beyond_4_gib_and_a_batch_over_2_gib(tmp_path):
    size = 2**30 + 2**20
    header, footer = _core.frame([np.zeros(size, np.uint8)])
    with open(tmp_path / "a", "wb") as file:
        for _ in range(4):
            file.write(header)
            file.seek(size, os.SEEK_CUR)
            file.write(footer)
        file.write(frames(b"last"))
    source = bm.TFRecord(tmp_path / "a", raw=True)
    (batch,) = bm.Loader(source.subset([0, 0, 4]), 3, read_ahead=1)
    assert batch["record"].offsets.tolist() == [0, size, 2 * size, 2 * size + 4]
    assert batch["record"][2] == b"last"


def test_a_length_that_the_file_cannot_back_allocates_nothing(tmp_path):
    script = """
        import gzip, resource, struct, sys, batchmill as bm
        with open("/proc/self/statm") as sizes:
            cap = int(sizes.read().split()[0]) * resource.getpagesize() + 2**29
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for length in [2**31 - 1, 2**40]:
            packed = struct.pack("<Q", length)
            for compress in [bytes, gzip.compress]:
                with open(sys.argv[1], "wb") as file:
                    file.write(compress(packed + bm._core.frame([packed])[1] + bytes(5000)))
                try:
                    bm.TFRecord(sys.argv[1])
                except bm.Error as error:
                    print(type(error).__name__)
    """
    if not os.path.exists("/proc/self/statm"):
        pytest.skip("needs Linux's /proc")
    assert run_script(script, tmp_path / "a").split() == ["CorruptDataError"] * 3 + [
        "UnsupportedError"
    ]


FEW_DESCRIPTORS = """
        import os, resource, sys, numpy as np, batchmill as bm
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
"""


@pytest.mark.integration
@pytest.mark.slow
def test_100_000_shards_with_256_descriptors(tmp_path):
    records = [frames(example(n=[n])) for n in range(100)]
    for shard in range(100_000):
        (tmp_path / f"{shard:06}").write_bytes(records[shard % 100])
    script = """
        source = bm.TFRecord(sys.argv[1]).with_index()
        (batch,) = bm.Loader(source, len(source), shuffle=True)
        print(len(set(batch["index"].tolist())), (batch["n"] == batch["index"] % 100).all())
    """
    assert run_script(FEW_DESCRIPTORS + script, tmp_path, timeout=600) == "100000 True\n"


@pytest.mark.integration
def test_10_000_pool_files_with_256_descriptors_and_one_thread_pool(tmp_path):
    for pool in range(10_000):
        np.save(tmp_path / f"{pool}.npy", np.full((3, 1 + pool % 5), pool))
    script = """
        pools = bm.Pools.from_files(sys.argv[1])
        count = lambda: len(os.listdir("/proc/self/task"))
        before, most, kept = count(), 0, []
        for key, batch in bm.Loader(pools, 2, shuffle=True, num_threads=3):
            assert (batch["data"] == int(os.path.basename(key)[:-4])).all()
            kept.append(batch)
            most = max(most, count() - before)
        print(sum(len(batch["data"]) for batch in kept), most <= 3)
    """
    if not os.path.exists("/proc/self/task"):
        pytest.skip("needs Linux's /proc")
    assert run_script(FEW_DESCRIPTORS + script, tmp_path, timeout=600) == "30000 True\n"
