import h5py
import numpy as np
import pandas as pd
import pytest
import torch

import batchmill as bm

X = np.arange(3)


def write_hdf5(path, **options):
    with h5py.File(path, "w", **options) as file:
        file["x"] = X


def write_tfrecord(path, compression=None):
    with bm.TFRecordWriter(path, compression) as writer:
        writer.write_batch({"x": X})


def write_numpy(save):
    def write(path):
        with open(path, "wb") as file:
            save(file, X)

    return write


@pytest.mark.parametrize(
    ("write", "kind"),
    [
        (write_hdf5, "HDF5"),
        (lambda path: write_hdf5(path, userblock_size=1024), "HDF5"),
        (lambda path: pd.DataFrame({"x": X}).to_hdf(path, key="a/b"), "PandasHDF"),
        (write_numpy(np.save), "Arrays"),
        (write_numpy(np.savez_compressed), "Arrays"),
        (lambda path: torch.save(torch.tensor(X), path), "Arrays"),
        (
            lambda path: torch.save(torch.tensor(X), path, _use_new_zipfile_serialization=False),
            "Arrays",
        ),
        (write_tfrecord, "TFRecord"),
        (lambda path: write_tfrecord(path, "GZIP"), "TFRecord"),
    ],
)
def test_the_content_decides(tmp_path, write, kind):
    write(tmp_path / "b.data")
    (tmp_path / "a.data").write_bytes(b"<html>Not found</html>")
    with pytest.warns(UserWarning, match=r"a\.data"):
        source = bm.open(tmp_path, on_error="skip")
    assert type(source) is getattr(bm, kind)
    assert [column.tolist() for column in source[:].values()] == [X.tolist()]


def test_naming_datasets_reads_a_pandas_file_as_hdf5(tmp_path):
    pd.DataFrame({"x": X}).to_hdf(tmp_path / "a.h5", key="df")
    assert bm.open(tmp_path / "a.h5", datasets={"i": "df/axis1"})[:]["i"].tolist() == [0, 1, 2]


def test_a_file_of_no_known_format_is_named(tmp_path):
    (tmp_path / "table").write_bytes(bytes(range(40)))
    with pytest.raises(bm.CorruptDataError, match=r"table.*damaged, or it is not TFRecord"):
        bm.open(tmp_path / "table")
