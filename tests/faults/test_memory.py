"""Memory that is short gives an error that helps, and memory that is idle is given back."""

import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import batchmill as bm
from support.numbered import run_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses LD_PRELOAD and /proc")


def test_a_failed_allocation_anywhere_in_a_worker_is_a_memory_error(tmp_path):
    shim, code = tmp_path / "failing_new.so", Path(__file__).with_name("failing_new.cpp")
    subprocess.run(["c++", "-std=c++20", "-shared", "-fPIC", "-o", shim, code], check=True)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("n", data=np.arange(600), chunks=(5,), compression="gzip")
    script = """
        import ctypes, os, sys, batchmill as bm
        fail_after, source = ctypes.CDLL(os.environ["LD_PRELOAD"]).fail_after, bm.HDF5(sys.argv[1])
        errors = 0
        for allocations in range(500):
            loader = bm.Loader(source, 20, shuffle=True, shuffle_window=1600, num_threads=2)
            rows = []
            fail_after(allocations)
            try:
                for batch in loader:
                    rows += batch["n"].tolist()
            except MemoryError:
                errors += 1
                loader.load_state_dict(loader.state_dict())
                fail_after(-1)
                rows += [n for batch in loader for n in batch["n"].tolist()]
            fail_after(-1)
            assert sorted(rows) == list(range(600)), allocations
        print(errors)
    """
    printed = run_script(script, tmp_path / "a.h5", env=os.environ | {"LD_PRELOAD": str(shim)})
    assert int(printed) > 100


def test_a_batch_that_cannot_fit_names_its_largest_column_and_the_size():
    video = np.broadcast_to(np.uint8(0), (4000, 10**9))
    source = bm.Arrays({"label": np.arange(4000), "video": video})
    for read in (lambda: source[:], lambda: next(iter(bm.Loader(source, 4000)))):
        with pytest.raises(
            MemoryError, match=r'batch of 4000 rows: column "video" takes 4000.0 GB'
        ):
            read()


def test_padding_that_cannot_fit_names_its_column(tmp_path):
    with bm.TFRecordWriter(tmp_path / "a") as writer:
        writer.write({"tokens": np.ones(10**6, np.int64)})
        writer.write({"tokens": [1]})
    source = bm.TFRecord(tmp_path / "a", {"tokens": bm.VarLen("int64", pad=0)})
    with pytest.raises(MemoryError, match=r'column "tokens" takes at least 8000.0 GB'):
        source[np.r_[0, np.ones(10**6 - 1, int)]]


def test_finished_loaders_give_their_read_ahead_back_and_read_on_from_the_right_place():
    script = """
        import time, numpy as np, psutil, batchmill as bm
        source = bm.Arrays({"x": np.ones((1500, 1000), np.float32), "n": np.arange(1500)})
        resident = lambda: psutil.Process().memory_info().rss / 1e6
        before, loaders = resident(), [bm.Loader(source, 500, shuffle=True) for _ in range(40)]
        for loader in loaders:
            for batch in loader:
                time.sleep(0.005)
        assert resident() - before < 300, resident() - before
        deadline = time.monotonic() + 60
        while resident() - before > 60:
            assert time.monotonic() < deadline, resident() - before
            time.sleep(0.1)
        for loader in (loaders[0], loaders[-1]):
            expected = [loader.batch_at(step, 1)["n"].tolist() for step in range(3)]
            assert [batch["n"].tolist() for batch in loader] == expected
        print(loaders[-1].stats()["rows"])
    """
    assert run_script(script) == "3000\n"


@pytest.mark.parametrize("rows", ["::1", "::-1"])
@pytest.mark.parametrize("compression", ["lzf", None])
def test_a_signal_ends_a_long_read_before_its_last_row(tmp_path, rows, compression):
    """The value that cannot be cast comes last, so only a read that goes on finds it."""
    with h5py.File(tmp_path / "a.h5", "w") as file:
        ones = np.ones((500, 10_000), np.float16)
        file.create_dataset("x", data=ones, chunks=(10, 10_000), compression=compression)
    script = f"""
        import signal, sys, numpy as np, batchmill as bm
        last = bm.Arrays({{"x": np.full((1, 10_000), 0.5, np.float16)}})
        parts = [*(bm.HDF5(sys.argv[1]) for _ in range(60)), last]
        source = bm.concat(parts).select(["x"], dtype="uint8")
        rows = np.append(np.arange(len(source) - 1)[{rows}], -1)
        source[1]
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        try:
            source[rows]
        except KeyboardInterrupt as error:
            print(error.__context__, source[1]["x"][0])
    """
    assert run_script(script, tmp_path / "a.h5") == "None 1\n"
