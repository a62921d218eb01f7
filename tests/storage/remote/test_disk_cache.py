import pickle
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest

import batchmill as bm
from support.numbered import run_script

ROWS, BYTES = 4096, 16 << 20

pytestmark = pytest.mark.filterwarnings("ignore:.*shuffle_window")


def upload(cloud, tmp_path, name, first=0):
    """Each row is its number, over and over."""
    for shard, rows in enumerate(np.arange(first, first + ROWS).reshape(4, -1)):
        np.save(tmp_path / "shard.npy", rows[:, None].repeat(512, 1))
        cloud.upload(tmp_path / "shard.npy", f"{name}/{shard}.npy")
    return cloud.url(name)


@pytest.fixture
def url(cloud, tmp_path):
    return upload(cloud, tmp_path, "a")


def fetched_by_epoch(source, epoch=0, first=0):
    loader = bm.Loader(source, 128, shuffle=True, shuffle_window="2MB")
    loader.set_epoch(epoch)
    rows = np.concatenate([batch["data"] for batch in loader])
    assert (np.sort(rows, 0) == np.arange(first, first + ROWS)[:, None]).all()
    return loader.stats()["bytes_fetched"]


def size_of(folder):
    return sum(512 * path.stat().st_blocks for path in folder.iterdir())


def test_what_is_cached_takes_no_request_in_another_process(cloud, url, tmp_path):
    source = bm.Arrays(url, disk_cache=bm.DiskCache(tmp_path / "cache"))
    assert fetched_by_epoch(source) > 0.9 * BYTES
    script = """
        import sys, batchmill as bm
        loader = bm.Loader(bm.Arrays(sys.argv[1], disk_cache=bm.DiskCache(sys.argv[2])), 64)
        print(sum(batch["data"][:, -1].sum() for batch in loader), loader.stats()["cache_hits"] > 0)
    """
    cloud.sent()
    assert run_script(script, url, tmp_path / "cache") == f"{sum(range(ROWS))} True\n"
    assert not [request for request in cloud.link.requests if request.target.endswith(".npy")]


def test_a_cache_of_half_the_size_has_half_of_every_epoch(url, tmp_path):
    for epoch in range(4):
        cache = bm.DiskCache(tmp_path / "cache", BYTES // 2)
        fetched = fetched_by_epoch(bm.Arrays(url, disk_cache=cache), epoch)
        assert epoch == 0 or 0.45 < fetched / BYTES < 0.6
        assert size_of(tmp_path / "cache") <= BYTES // 2


def test_data_that_is_no_longer_read_makes_way(cloud, url, tmp_path):
    cache = bm.DiskCache(tmp_path / "cache", BYTES * 5 // 4)
    fetched_by_epoch(bm.Arrays(url, disk_cache=cache))
    newer = bm.Arrays(upload(cloud, tmp_path, "a", first=7), disk_cache=cache)
    assert fetched_by_epoch(newer, first=7) > 0.9 * BYTES
    assert fetched_by_epoch(newer, 1, first=7) < 0.3 * BYTES
    assert size_of(tmp_path / "cache") <= BYTES * 5 // 4


@pytest.mark.parametrize("harm", ["flip", "cut", "noise", "swap"])
def test_a_damaged_cache_only_costs_time_and_heals(url, tmp_path, harm):
    source = bm.Arrays(url, disk_cache=bm.DiskCache(tmp_path / "cache"))
    fetched_by_epoch(source)
    paths, random = list((tmp_path / "cache").iterdir()), np.random.default_rng(0)
    contents = [np.fromfile(path, np.uint8) for path in paths]
    for at, (path, data) in enumerate(zip(paths, contents, strict=True)):
        data[len(data) // 2] ^= harm == "flip"
        other = {"cut": data[: len(data) // 3], "swap": contents[at - 1]}
        other["noise"] = random.integers(0, 256, len(data), np.uint8)
        other.get(harm, data).tofile(path)
    assert fetched_by_epoch(source, 1) > 0
    fetched_by_epoch(source, 2)
    assert fetched_by_epoch(source, 3) == 0


@pytest.mark.parametrize("harm", ["cut", "delete"])
def test_a_cache_that_is_lost_in_the_middle_of_a_window_only_costs_time(url, tmp_path, harm):
    source = bm.Arrays(url, disk_cache=bm.DiskCache(tmp_path / "cache"))
    fetched_by_epoch(source)
    batches = iter(bm.Loader(source, 16, shuffle=True, shuffle_window="8MB", read_ahead=1))
    first = next(batches)
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(b"") if harm == "cut" else path.unlink()
    rows = np.concatenate([batch["data"] for batch in [first, *batches]])
    assert (np.sort(rows, 0) == np.arange(ROWS)[:, None]).all()


def test_what_is_cached_is_read_without_python(url, tmp_path, monkeypatch):
    source = bm.Arrays(url, disk_cache=bm.DiskCache(tmp_path / "cache"))
    fetched_by_epoch(source)
    monkeypatch.delattr("batchmill.storage.remote.file.RemoteFile.fill")
    assert fetched_by_epoch(source, 1) == 0


def test_a_cache_that_cannot_be_written_only_costs_time(url, tmp_path):
    (tmp_path / "file").touch()
    source = bm.Arrays(url, disk_cache=bm.DiskCache(tmp_path / "file" / "cache"))
    assert fetched_by_epoch(source, 0) > 0.9 * BYTES < fetched_by_epoch(source, 1)


READER = """
    import pickle, resource, sys, warnings, numpy as np, batchmill as bm
    warnings.simplefilter("ignore")
    source, seed, epochs, limit = pickle.load(open(sys.argv[1], "rb")), *map(int, sys.argv[2:])
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    loader = bm.Loader(source, 128, shuffle=True, seed=seed, shuffle_window="2MB")
    for _ in range(epochs):
        rows = np.concatenate([batch["data"] for batch in loader])
        assert (np.sort(rows, 0) == np.arange(len(source))[:, None]).all()
"""


def start_reader(source, folder, seed, epochs=2, limit=-1):
    (folder / f"{seed}.pickle").write_bytes(pickle.dumps(source))
    arguments = map(str, [folder / f"{seed}.pickle", seed, epochs, limit])
    return subprocess.Popen([sys.executable, "-c", textwrap.dedent(READER), *arguments])


def test_a_disk_that_fills_up_during_a_write_only_costs_time(url, tmp_path):
    source = bm.Arrays(url, disk_cache=bm.DiskCache(tmp_path / "cache"))
    source[:: ROWS // 4]  # Each object's file now has its full length.
    assert start_reader(source, tmp_path, 0, limit=1_500_000).wait(120) == 0
    assert 0 < fetched_by_epoch(source) < BYTES


@pytest.mark.parametrize("size", [BYTES // 2, 2 * BYTES])
def test_four_processes_share_a_cache_and_keep_its_size(url, tmp_path, size):
    source = bm.Arrays(url, disk_cache=bm.DiskCache(tmp_path / "cache", size))
    readers = [start_reader(source, tmp_path, seed) for seed in range(4)]
    assert [reader.wait(120) for reader in readers] == [0] * 4
    assert 0.9 < size_of(tmp_path / "cache") / min(size, 1.02 * BYTES) <= 1


def test_killing_a_writer_loses_nothing(url, tmp_path):
    folder = tmp_path / "cache"
    source = bm.Arrays(url, disk_cache=bm.DiskCache(folder, BYTES * 3 // 4))
    for seed in range(3):
        before, reader = size_of(folder), start_reader(source, tmp_path, seed, epochs=99)
        deadline = time.monotonic() + 20
        while size_of(folder) == before and time.monotonic() < deadline:
            time.sleep(0.0001)
        reader.kill()
        assert reader.wait() == -9
    fetched_by_epoch(source)
    assert fetched_by_epoch(source, 1) < 0.6 * BYTES
    assert size_of(folder) <= BYTES * 3 // 4
