"""The index cache saves time, and nothing that happens to it changes a row."""

import errno
import fcntl
import os
import pickle
import shutil
import sys

import pytest

import batchmill as bm
from batchmill import _core
from batchmill.sources.records import indexing
from support.examples import COMPRESSORS, frames
from support.numbered import numbers, run_script, write_numbered


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BATCHMILL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def scans(monkeypatch):
    scanned, scan = [], _core.scan
    monkeypatch.setattr(_core, "scan", lambda *args: scanned.append(args[0].path) or scan(*args))
    return scanned


def all_numbers(path, **options):
    return bm.TFRecord(path, **options)[:]["n"].tolist()


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_a_file_is_scanned_once(tmp_path, cache, scans, compression, on_error):
    path = write_numbered(tmp_path / "a", 30_000, compression=compression, filler=100)
    copy = pickle.loads(pickle.dumps(bm.TFRecord(path, on_error=on_error)))
    assert all_numbers(path, on_error=on_error) == copy[:]["n"].tolist() == list(range(30_000))
    assert len(scans) == len(list(cache.iterdir())) == 1


def test_an_index_is_not_used_for_other_content_with_the_same_size_and_time(tmp_path, cache):
    ends = frames(bytes(5000))
    path = tmp_path / "a"
    path.write_bytes(ends + frames(b"one", b"three") + ends)
    assert len(bm.TFRecord(path, raw=True)) == 4
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(ends + frames(b"x" * 24) + ends)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert bm.TFRecord(path, raw=True)[1:]["record"].tolist() == [b"x" * 24, bytes(5000)]
    assert len(list(cache.iterdir())) == 1


def replace(path, content):
    """Gives the path a new inode and change time, and keeps its modification time."""
    copy = path.with_name("copy")
    copy.write_bytes(content)
    shutil.copystat(path, copy)
    copy.replace(path)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("rows", [50, 6000])
def test_an_index_outlives_its_files_inode(tmp_path, cache, scans, compression, rows):
    path = write_numbered(tmp_path / "a", rows, compression=compression, filler=1000)
    all_numbers(path)
    replace(path, path.read_bytes())
    assert all_numbers(path) == list(range(rows))
    assert len(scans) == 1


@pytest.mark.parametrize("filler", [5000, 3 << 20])
def test_lines_that_moved_in_a_replaced_file_are_found_again(tmp_path, cache, filler):
    path = tmp_path / "a"
    path.write_bytes(b"x" * filler + b"\nab\nc\n" + b"x" * filler)
    assert len(bm.Records(path, bm.Delimited())) == 4
    replace(path, path.read_bytes().replace(b"ab\nc", b"abcd"))
    assert bm.Records(path, bm.Delimited())[1]["record"] == b"abcd"


def test_frames_that_moved_between_the_samples_are_an_error_with_a_cure(tmp_path, cache):
    path, ends = tmp_path / "a", frames(bytes(1000)) * 3000
    path.write_bytes(ends + frames(b"one", b"three") + ends)
    assert len(bm.TFRecord(path, raw=True)) == 6002
    replace(path, ends + frames(b"x" * 24) + ends)
    with pytest.raises(bm.CorruptDataError, match="`touch` it"):
        bm.TFRecord(path, raw=True)[:]
    os.utime(path, ns=(1, 1))
    assert len(bm.TFRecord(path, raw=True)[:]["record"]) == 6001


def test_a_cut_or_changed_index_is_rebuilt(tmp_path, cache, scans):
    path = write_numbered(tmp_path / "a", 4, filler=1000)
    all_numbers(path)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            entry.write_bytes(damaged)
            assert all_numbers(path) == [0, 1, 2, 3]
    assert len(scans) == 1 + 2 * len(whole)


def test_a_mapped_index_may_be_deleted_and_is_an_error_if_cut(tmp_path, cache):
    path = write_numbered(tmp_path / "a", 50_000)
    all_numbers(path)
    source = bm.TFRecord(path)
    os.link(*cache.iterdir(), tmp_path / "index")
    shutil.rmtree(cache)
    assert source[49_999]["n"] == 49_999
    os.truncate(tmp_path / "index", 100)
    with pytest.raises(bm.CorruptDataError, match="cached index was cut"):
        source[49_999]


def test_a_cache_folder_that_cannot_be_made_only_costs_time(tmp_path, monkeypatch):
    path = write_numbered(tmp_path / "a", 500)
    monkeypatch.setenv("BATCHMILL_CACHE", str(path / "below a file"))
    assert all_numbers(path) == list(range(500))


def test_a_full_disk_only_costs_time_and_leaves_nothing(tmp_path, cache):
    script = """
        import resource, sys, batchmill as bm
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        print(len(bm.TFRecord(sys.argv[1])))
    """
    assert run_script(script, write_numbered(tmp_path / "a", 500)) == "500\n"
    assert list(cache.iterdir()) == []


def test_a_file_system_without_locks_works(tmp_path, cache, monkeypatch):
    def refuse(*args):
        raise OSError(errno.ENOLCK, "no locks")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert all_numbers(write_numbered(tmp_path / "a", 500)) == list(range(500))


def test_a_claim_that_never_ends_is_not_waited_for_for_ever(tmp_path, cache, monkeypatch):
    path = write_numbered(tmp_path / "a", 500)
    all_numbers(path)
    (entry,) = cache.iterdir()
    entry.unlink()
    monkeypatch.setattr(indexing, "_PATIENCE_SECONDS", 0.05)
    with open(f"{entry}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert all_numbers(path) == list(range(500))


def test_the_data_folder_is_never_written_to(tmp_path, cache):
    folder = tmp_path / "data"
    folder.mkdir()
    path = write_numbered(folder / "a", 500, compression="gzip", filler=50)
    path.chmod(0o444)
    folder.chmod(0o555)
    before = [(each, each.stat().st_ctime_ns) for each in (folder, *folder.iterdir())]
    assert numbers(bm.Loader(bm.TFRecord(folder), 64)) == list(range(500))
    assert [(each, each.stat().st_ctime_ns) for each in (folder, *folder.iterdir())] == before
    folder.chmod(0o755)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_indexing_takes_little_more_memory_than_the_index(tmp_path, cache, compression):
    # Just past a power of two, where a table that doubles is at its worst.
    (tmp_path / "a").write_bytes(COMPRESSORS[compression](frames(b"") * 110_000) * 20)
    script = """
        import os, re, sys, batchmill as bm
        def memory(kind):
            return 1024 * int(re.search(kind + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = memory("VmRSS")
        rows = len(bm.TFRecord(sys.argv[1], raw=True))
        print((memory("VmHWM") - before - os.path.getsize(sys.argv[1])) / rows)
    """
    assert float(run_script(script, tmp_path / "a")) < 24
