"""Files that others have open, and what the slow path keeps open."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

import batchmill as bm
from batchmill.formats.hdf5.handles import MOST_FILES
from support.arrays import assert_reads

X = np.arange(9)


def write(path, values=X):
    with h5py.File(path, "w", libver="latest") as file:
        file["fast"] = values
        file.create_dataset("slow", data=values, scaleoffset=0)
    return path


def descriptors(folder):
    paths = (os.path.realpath(f"/dev/fd/{number}") for number in os.listdir("/dev/fd"))
    return sum(path.startswith(str(folder)) for path in paths)


@pytest.mark.parametrize(
    "flags", [{}, {"locking": False}, {"locking": True}, {"locking": "best-effort"}, {"swmr": True}]
)
def test_a_file_that_the_program_reads_with_any_flags_is_read(tmp_path, flags):
    path = write(tmp_path / "a.h5")
    with h5py.File(tmp_path / "links.h5", "w") as file:
        file.update({name: h5py.ExternalLink("a.h5", name) for name in ("fast", "slow")})
    with h5py.File(path, **flags) as file:
        sources = [bm.open(path), bm.open(tmp_path / "links.h5")]
        for source in sources:
            assert_reads(source, {"fast": X, "slow": X})
        assert file["fast"][3] == 3
    h5py.File(path, **flags).close()


@pytest.mark.parametrize("flags", [{}, {"locking": False}])
def test_a_file_that_the_program_writes_is_not_called_damaged(tmp_path, flags):
    path = write(tmp_path / "a.h5")
    with h5py.File(path, "r+", **flags), pytest.raises(bm.UnsupportedError, match="for writing"):
        bm.HDF5(path, on_error="skip")


@pytest.mark.parametrize("swmr", [False, True])
def test_a_file_that_a_writer_left_marked_is_not_called_damaged(tmp_path, swmr):
    path = write(tmp_path / "a.h5")
    script = (
        f"import h5py, os; file = h5py.File({str(path)!r}, 'r+', libver='latest')\n"
        f"if {swmr}: file.swmr_mode = True\n"
        "os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    with pytest.raises(bm.UnsupportedError, match=r"a\.h5.*h5clear"):
        bm.HDF5(path, on_error="skip")


def test_a_newer_format_is_not_called_damaged(tmp_path):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file["old"], file["new"] = X, X.astype("u2")
        type = file["new"].id.get_type().encode()[2:]
    data = path.read_bytes()
    path.write_bytes(data.replace(type, b"\xe0" + type[1:]))  # The version of its type.
    assert_reads(bm.HDF5(path).select(["old"]), {"old": X})
    with pytest.raises(bm.UnsupportedError, match="'new'.*Upgrade h5py"):
        bm.HDF5(path, ["new"])
    path.write_bytes(data[:8] + b"\4" + data[9:])  # That of the superblock.
    with pytest.raises(bm.UnsupportedError, match="Upgrade h5py"):
        bm.HDF5(path, on_error="skip")


def test_batches_share_one_opening_until_close(tmp_path, monkeypatch):
    source = bm.HDF5(write(tmp_path / "a.h5"))
    assert source[0]["slow"] == 0
    monkeypatch.delattr("h5py.h5f.open")
    assert_reads(source, {"fast": X, "slow": X})
    assert descriptors(tmp_path) == 1
    source.close()
    assert descriptors(tmp_path) == 0


def test_a_dropped_source_lets_go(tmp_path):
    assert bm.HDF5(write(tmp_path / "a.h5"))[4]["slow"] == 4
    assert descriptors(tmp_path) == 0


def test_a_writer_is_not_kept_out_and_its_work_is_seen(tmp_path):
    path = write(tmp_path / "a.h5")
    source = bm.HDF5(path, ["slow"])
    assert source[4] == {"slow": 4}
    write(path, np.arange(500))
    assert_reads(bm.HDF5(path, ["slow"]), {"slow": np.arange(500)})
    with pytest.raises(bm.CorruptDataError, match="changed"):
        source[4]


def test_descriptors_are_bounded(tmp_path):
    source = bm.HDF5([write(tmp_path / f"{i}.h5") for i in range(MOST_FILES + 5)])
    assert source[:]["slow"].tolist() == X.tolist() * (MOST_FILES + 5)
    assert descriptors(tmp_path) == MOST_FILES


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_nothing_is_held_across_a_fork(tmp_path):
    source = bm.HDF5(write(tmp_path / "a.h5"))
    assert source[4]["slow"] == 4
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int(descriptors(tmp_path) != 0 or source[5]["slow"] != 5)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert source[6]["slow"] == 6
