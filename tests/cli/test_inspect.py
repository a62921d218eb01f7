import h5py
import numpy as np
import pandas as pd
import pytest
import torch

import batchmill as bm


def test_the_printed_schema_can_be_pasted(printed, clicks):
    text = printed("inspect", clicks)
    features = eval(text[text.index("{") : text.index("}") + 1])
    assert features == bm.TFRecord(clicks).schema
    assert "rows:    200" in text and "path:    native" in text


def test_records_that_are_no_examples_are_shown_raw(reported):
    with bm.TFRecordWriter("a", "gzip") as writer:
        writer.write_record(b"plain text")
    report = reported("inspect", "a")
    assert report["schema"] == {"record": 'bm.Fixed("bytes")'}
    assert report["storage"][0]["compression"] == ["gzip"]
    assert reported("head", "a")["rows"] == [{"record": "plain text"}]


def test_chunks_filters_and_slow_paths_are_listed(printed, reported):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (100, 8), "f4", chunks=(10, 4), compression="gzip", shuffle=True)
        file.create_dataset("y", data=np.arange(100), scaleoffset=0)
        file["z"] = np.arange(100)
    report = reported("inspect", "a.h5")
    assert [tuple(storage.values()) for storage in report["storage"]] == [
        (["x"], ["shuffle", "gzip"], [10, 4], 160),
        (["z"], [], None, None),
    ]
    assert "slow: column 'y' is read through h5py" in printed("inspect", "a.h5")
    assert report["advice"] == []


def test_a_layout_that_cannot_be_shuffled_well_gets_advice(printed):
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("x", (1280, 2**22), "u1", chunks=(40, 2**22), compression="lzf")
        data[0, 0] = 1
        for row in range(40, 1280, 40):
            data.id.write_direct_chunk((row, 0), data.id.read_direct_chunk((0, 0))[1])
    assert "advice:  even a window of 4GB holds only" in printed("inspect", "a.h5")


def test_options_choose_among_datasets_and_frames(printed, reported):
    with h5py.File("a.h5", "w") as file:
        file["x"], file["y"] = np.arange(3), np.arange(4)
    assert "--column" in printed("head", "a.h5", status=1)
    assert reported("inspect", "a.h5", "-c", "y")["rows"] == 4
    for key in ("first", "second"):
        pd.DataFrame({key: [1, 2]}).to_hdf("b.h5", key=key)
    report = reported("inspect", "b.h5", "--key", "second")
    assert (report["format"], list(report["schema"])) == ("PandasHDF", ["second"])
    assert "--raw is not for HDF5" in printed("inspect", "a.h5", "--raw", status=1)


def listed(report):
    return [(c["key"], c["column"], c["rows"], c["files"]) for c in report["contents"]]


@pytest.mark.parametrize("suffix", ["h5", "npz", "pt"])
def test_columns_of_different_lengths_are_described(printed, reported, suffix):
    columns = {"x": np.arange(3), "y": np.zeros(4)}
    for name in "ab":
        np.savez(f"{name}.npz", **columns)
        torch.save({key: torch.tensor(values) for key, values in columns.items()}, f"{name}.pt")
        with h5py.File(f"{name}.h5", "w") as file:
            file.update(columns)
    assert listed(reported("inspect", f"*.{suffix}")) == [(None, "x", 6, 2), (None, "y", 8, 2)]
    text = printed("inspect", f"a.{suffix}")
    assert "4 rows in 1 file\n    'y': bm.Fixed(\"float64\")" in text and "--column" in text


def test_every_frame_is_described(reported, printed):
    pd.DataFrame({"x": [1, 2]}).to_hdf("a.h5", key="first")
    pd.DataFrame({"y": [1]}).to_hdf("a.h5", key="second", format="table")
    assert listed(reported("inspect", "a.h5")) == [("first", "x", 2, 1), ("second", "y", 1, 1)]
    assert reported("inspect", "a.h5", "--key", "first")["on_request"] == ["index"]
    assert "no frame 'third'" in printed("inspect", "a.h5", "--key", "third", status=1)


def test_files_that_differ_in_a_dtype_are_described(reported):
    np.save("a.npy", np.arange(3))
    np.save("b.npy", np.zeros(3))
    report = reported("inspect", "*.npy")
    assert report["rows"] == 6 and "dtype=" in report["advice"][0]


def test_what_stored_numbers_mean_is_shown(printed):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("e", data=[0, 1], dtype=h5py.enum_dtype({"cat": 0, "dog": 1}))
        file.create_dataset("t", data=[0, 1]).attrs["units"] = "K"
    text = printed("inspect", "a.h5")
    assert "e: codes for cat=0, dog=1" in text and "t: units K" in text


def test_every_file_from_other_writers_is_described(reported, corpus):
    paths = [path for path in corpus.glob("*/*") if path.suffix != ".json"]
    assert len(paths) > 30
    for path in paths:
        report = reported("inspect", str(path))
        assert report["schema"] or report["contents"], path


def test_skipped_files_are_listed(reported):
    np.savez_compressed("a.npz", x=np.arange(3))
    with open("b.npz", "wb") as out:
        out.write(b"PK\3\4")
    report = reported("inspect", "*.npz", "--skip-damaged")
    assert report["storage"][0]["compression"] == ["deflate"]
    assert [entry["path"] for entry in report["skipped"]] == ["b.npz"]


@pytest.mark.parametrize("kind", ["HDF5", "Zarr"])
def test_like_groups_are_folded_and_the_printed_call_reads_them(printed, reported, kind):
    import zarr

    root = h5py.File("a", "w") if kind == "HDF5" else zarr.open_group("a", mode="w")
    for n in range(1, 12):
        root[f"data/demo_{n}/obs"], root[f"data/demo_{n}/actions"] = np.ones((n, 3)), np.ones(n)
    del root
    text = printed("inspect", "a")
    assert "data/demo_* (11 groups)" in text and "obs: float64 (1..11, 3)" in text
    assert text.count("\n") < 15
    source = eval(reported("inspect", "a")["call"])
    assert isinstance(source, getattr(bm, kind)) and len(source) == 66
    assert reported("inspect", "a", "--groups", "data/*", "--axis", "none")["rows"] == 11
    assert reported("verify", "a")["ok"]
