import h5py
import numpy as np
import pandas as pd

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


def test_a_layout_that_shuffles_badly_gets_advice(printed):
    with h5py.File("a.h5", "w") as file:
        data = file.create_dataset("x", (256, 2**22), "u1", chunks=(32, 2**22), compression="lzf")
        data[0, 0] = 1
        for row in range(32, 256, 32):
            data.id.write_direct_chunk((row, 0), data.id.read_direct_chunk((0, 0))[1])
    assert "advice:  Rows are shuffled within windows of only" in printed("inspect", "a.h5")


def test_options_choose_among_datasets_and_frames(printed, reported):
    with h5py.File("a.h5", "w") as file:
        file["x"], file["y"] = np.arange(3), np.arange(4)
    assert "--column" in printed("inspect", "a.h5", status=1)
    assert reported("inspect", "a.h5", "-c", "y")["rows"] == 4
    for key in ("first", "second"):
        pd.DataFrame({key: [1, 2]}).to_hdf("b.h5", key=key)
    report = reported("inspect", "b.h5", "--key", "second")
    assert (report["format"], list(report["schema"])) == ("PandasHDF", ["second"])
    assert "--raw is for TFRecord" in printed("inspect", "a.h5", "--raw", status=1)


def test_skipped_files_are_listed(reported):
    np.savez_compressed("a.npz", x=np.arange(3))
    with open("b.npz", "wb") as out:
        out.write(b"PK\3\4")
    report = reported("inspect", "*.npz", "--skip-damaged")
    assert report["storage"][0]["compression"] == ["deflate"]
    assert [entry["path"] for entry in report["skipped"]] == ["b.npz"]
