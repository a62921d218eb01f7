"""Local files that are not in memory, or that cannot be mapped."""

import gc
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest

import batchmill as bm
from batchmill.loader.advice import DiskWatch
from support.launch import TESTS
from support.numbered import run_script, write_numbered

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they rely on Linux's page cache")


def bytes_from_disk():
    import psutil

    return psutil.Process().io_counters().read_bytes


def evict(path):
    gc.collect()
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "probe").write_bytes(bytes(99_999))
    evict(tmp_path / "probe")
    before = bytes_from_disk()
    (tmp_path / "probe").read_bytes()
    if bytes_from_disk() == before:
        pytest.skip("this file system keeps its files in memory")
    return tmp_path


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"shuffle": True, "world_size": 32}])
def test_a_cold_epoch_is_the_warm_one_and_reads_little_more_than_its_rows(disk, options):
    np.save(disk / "a.npy", np.arange(8192)[:, None].repeat(1536, 1))

    def epoch():
        loader = bm.Loader(bm.Arrays(disk / "a.npy"), 64, rank=0, **options)
        return [batch["data"][:, -1].tolist() for batch in loader], loader.stats()

    warm, _ = epoch()
    evict(disk / "a.npy")
    cold, stats = epoch()
    assert cold == warm
    # The page of the file's last byte comes with as much around it as the device reads ahead.
    assert 0.5 * stats["bytes"] < stats["bytes_fetched"] < 1.5 * stats["bytes"] + (8 << 20)


def test_indexing_large_records_reads_their_headers(disk):
    path = write_numbered(disk / "a", 100, filler=1_000_000)
    evict(path)
    before = bytes_from_disk()
    assert len(bm.TFRecord(path, raw=True)) == 100
    assert bytes_from_disk() - before < 25e6


def test_a_uniform_shuffle_that_wastes_the_disk_warns_once():
    feed = bm.Loader(bm.Arrays({"x": np.arange(999)}), 9, shuffle=True)._batches.engine().feed
    slow = {
        "rows": 100,
        "bytes": 800,
        "bytes_fetched": 409_600,
        "requests": 0,
        "elapsed_seconds": 2,
    }
    fits, too_large = (DiskWatch(feed.order, [feed._sources[0]._native]) for _ in range(2))
    with warnings.catch_warnings(record=True, action="always") as caught:
        fits.look_at(slow, room=10**6)
        too_large.look_at(slow | {"bytes_fetched": 900}, room=0)
        too_large.look_at(slow, room=0)
        too_large.look_at(slow, room=0)
    (text,) = (str(each.message) for each in caught)
    assert "4,096 bytes from disk for each row of 8, and gives 50 rows a second" in text
    assert "shuffle_window" in text


REFUSE_MAPPINGS = """
    #include <errno.h>
    #include <sys/mman.h>
    #include <sys/syscall.h>
    #include <unistd.h>

    extern "C" void* mmap(void* at, size_t size, int use, int flags, int file, off_t offset) {
      if (!(flags & MAP_SHARED) || use != PROT_READ) {
        return (void*)syscall(SYS_mmap, at, size, use, flags, file, offset);
      }
      errno = ENODEV;
      return MAP_FAILED;
    }
"""


def test_files_that_cannot_be_mapped_give_the_same_batches(tmp_path):
    """As on FUSE with direct I/O."""
    compiler = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-x", "c++", "-", "-o"]
    subprocess.run(
        [*compiler, tmp_path / "refuse.so"], input=REFUSE_MAPPINGS, text=True, check=True
    )
    script = """
        import pathlib, pickle, sys, warnings, zlib, batchmill as bm
        sys.path.append(sys.argv[2])
        from support import numbered, released
        warnings.simplefilter("ignore")
        (folder := pathlib.Path(sys.argv[1])).mkdir()
        sources = list(released.sources(folder).values())
        for kind in (None, "gzip"):
            sources.append(bm.open(numbered.write_numbered(folder / f"{kind}", 999, 0, kind, 3000)))
        for source in sources:
            for shuffle in (False, True):
                print(zlib.crc32(pickle.dumps(list(bm.Loader(source, 97, shuffle=shuffle)))))
        print(sys.argv[1] in open("/proc/self/maps").read())
    """
    refusing = os.environ | {"LD_PRELOAD": str(tmp_path / "refuse.so")}
    *mapped, was_mapped = run_script(script, tmp_path / "mapped", TESTS).split()
    *read, was_mapped_too = run_script(script, tmp_path / "read", TESTS, env=refusing).split()
    assert (read, was_mapped, was_mapped_too) == (mapped, "True", "False")
