"""Files that change under a reader give an error or the old data."""

import errno
import os
import pickle
import shutil

import h5py
import numpy as np
import pytest

import batchmill as bm
from support.numbered import run_script, write_numbered

ROWS = 20_000


def write_hdf5(path, first):
    with h5py.File(path, "w") as file:
        file.create_dataset("n", data=np.arange(ROWS) + first, chunks=(100,), compression="lzf")


def write_npy(path, first):
    with open(path, "wb") as file:
        np.save(file, np.arange(ROWS) + first)


WRITERS = {
    "tfrecord": lambda path, first: write_numbered(path, ROWS, first),
    "hdf5": write_hdf5,
    "npy": write_npy,
}


def read_while(path, change):
    """Gives the rows that came, and the error if there was one."""
    loader = bm.Loader(bm.open(path), 100, num_threads=2, read_ahead=2, shuffle_window=4096)
    rows = []
    try:
        for batch in loader:
            rows += next(iter(batch.values())).tolist()
            if len(rows) == 100:
                change()
    except bm.CorruptDataError as error:
        return rows, str(error)
    return rows, None


@pytest.fixture(params=WRITERS)
def paths(request, tmp_path):
    for name, first in [("old", 20_000), ("new", 50_000)]:
        WRITERS[request.param](tmp_path / name, first)
    os.utime(tmp_path / "old", (0, 0))
    return tmp_path / "old", tmp_path / "new"


OLD = list(range(20_000, 20_000 + ROWS))
pytestmark = pytest.mark.filterwarnings("ignore:One block decodes")


@pytest.mark.parametrize("keep", [0, 5000, -3000, -7])
def test_a_file_that_shrinks_is_an_error(paths, keep):
    path = paths[0]
    rows, error = read_while(path, lambda: os.truncate(path, keep % path.stat().st_size))
    assert rows == OLD[: len(rows)]
    assert f"{path}: the file was cut" in error


def test_a_file_that_is_written_over_is_an_error(paths):
    old, new = paths

    def overwrite():
        with open(old, "r+b") as file:
            file.write(new.read_bytes())

    rows, error = read_while(old, overwrite)
    assert rows == OLD[: len(rows)]
    assert "changed" in error


def test_a_file_that_is_replaced_or_deleted_gives_the_old_data(paths):
    old, new = paths
    assert read_while(old, lambda: new.replace(old)) == (OLD, None)
    assert read_while(old, old.unlink) == (list(range(50_000, 50_000 + ROWS)), None)


def test_a_file_that_was_unmapped_meanwhile_must_be_the_same_one(paths):
    old, new = paths
    source = bm.open(old)
    source.with_index().close()
    os.utime(new, (0, 0))
    new.replace(old)
    with pytest.raises(bm.CorruptDataError, match="replaced"):
        source[0]
    old.unlink()
    with pytest.raises(FileNotFoundError, match="old"):
        source[0]


def only_column(source):
    (column,) = source[:].values()
    return column.tolist()


def test_a_write_is_seen_after_the_file_was_renamed(paths):
    old, new = paths

    def rename_and_overwrite():
        with open(old.rename(old.with_name("moved")), "r+b") as file:
            file.write(new.read_bytes())

    rows, error = read_while(old, rename_and_overwrite)
    assert rows == OLD[: len(rows)]
    assert "changed" in error


@pytest.mark.parametrize("mapped", [False, True])
def test_the_same_file_with_a_new_inode_is_read(paths, mapped):
    old, new = paths
    source = bm.open(old)
    source[0] if mapped else source.with_index().close()
    os.replace(shutil.copy2(old, new), old)
    assert only_column(source) == OLD
    source.with_index().close()
    assert only_column(source) == OLD


def test_a_pickled_source_reads_a_copy_with_another_time_and_no_other_file(paths):
    old, new = paths
    pickled = pickle.dumps(bm.open(old))
    os.replace(shutil.copy(old, old.with_name("copy")), old)
    assert only_column(pickle.loads(pickled)) == OLD
    new.replace(old)
    with pytest.raises(bm.CorruptDataError, match="replaced|records"):
        only_column(pickle.loads(pickled))


def test_a_pickled_source_refuses_a_write_that_the_sample_would_miss(tmp_path):
    np.save(path := tmp_path / "a.npy", np.arange(100_000))
    os.utime(path, (0, 0))
    pickled = pickle.dumps(bm.Arrays(path))
    np.load(path, mmap_mode="r+")[20_000] = -1
    with pytest.raises(bm.CorruptDataError, match="changed"):
        pickle.loads(pickled)[20_000]


def test_a_passing_read_error_is_an_os_error_and_the_next_read_works(tmp_path):
    """A page that cannot be read faults just as one past the end of a file does."""
    np.arange(100_000).tofile(path := tmp_path / "a.bin")
    data, status = path.read_bytes(), path.stat()
    mapped = []
    source = bm.Records(path, lambda file: mapped.append(file) or ([0, 400_000], [8, 8]), "<i8")
    os.truncate(path, 4096)
    assert mapped[0][400_000] == 0
    with open(path, "r+b") as file:
        file.write(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(OSError, match="a.bin") as raised:
        source[:]
    assert raised.value.errno == errno.EIO
    assert only_column(source) == [0, 50_000]


def test_sources_over_one_file_share_its_mapping_and_close_apart(tmp_path):
    np.save(path := tmp_path / "shared.npy", np.arange(9))
    os.symlink(path, tmp_path / "link.npy")
    *others, last = [bm.Arrays(tmp_path / name) for name in ["shared.npy", "link.npy"] * 20]
    assert only_column(bm.concat([*others, last])) == list(range(9)) * 40
    with open("/proc/self/maps") as maps:
        assert maps.read().count(str(path)) == 1
    for source in others:
        source.close()
    path.unlink()
    assert only_column(last) == list(range(9))


def test_more_files_than_mappings(tmp_path):
    files = 22_000 + 100
    for shard in range(files):
        (tmp_path / f"{shard:05}").write_bytes(shard.to_bytes(4, "little"))
    loader = bm.Loader(bm.Records(tmp_path, bm.FixedSize(4), "<u4"), 2000, shuffle=True)
    for _ in range(2):
        assert sorted(np.concatenate([batch["data"] for batch in loader])) == list(range(files))
    with open("/proc/self/maps") as maps:
        assert 21_600 < maps.read().count(str(tmp_path)) <= 22_000


@pytest.mark.parametrize("read", ["source[99_999]", "list(batches)"])
def test_a_cut_is_an_error_after_another_handler_took_the_signal(tmp_path, read):
    script = f"""
        import faulthandler, os, sys, time, numpy as np, batchmill as bm
        np.save(sys.argv[1], np.arange(100_000))
        source = bm.Arrays(sys.argv[1])
        batches = iter(bm.Loader(source, 100, read_ahead=1))
        source[0], next(batches), time.sleep(0.005)
        faulthandler.enable()
        os.truncate(sys.argv[1], 200)
        try:
            {read}
        except bm.CorruptDataError:
            print("error")
    """
    assert run_script(script, tmp_path / "a.npy") == "error\n"


@pytest.mark.parametrize("reporter", ["", "faulthandler.enable(); source[0]"])
def test_a_fault_in_a_mapping_that_is_not_ours_still_ends_the_process(tmp_path, reporter):
    script = f"""
        import faulthandler, mmap, os, resource, signal, sys, numpy as np, batchmill as bm
        np.save(sys.argv[1], np.arange(100_000))
        if os.fork() == 0:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            source = bm.Arrays(sys.argv[1])
            source[0]
            {reporter}
            theirs = np.load(sys.argv[1], mmap_mode="r")
            os.truncate(sys.argv[1], 200)
            os._exit(int(theirs[-1]) % 2)
        print(signal.Signals(os.WTERMSIG(os.wait()[1])).name)
    """
    assert run_script(script, tmp_path / "a.npy") == "SIGBUS\n"
