"""Bools as PyTables writes them: from 3.12 on, in a bit field that is narrower than its byte."""

import numpy as np
import pytest
import tables

import batchmill as bm
from batchmill.cli.main import main

FLAGS = np.random.default_rng(0).random((40, 3)) < 0.5
ROWS = [39, 0, 1, 2, 17, 17, 5]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "flags.h5"


@pytest.mark.parametrize("codec", ["zlib", "bzip2"])
def test_arrays_and_fields_read_natively_and_through_h5py(path, codec):
    records = np.zeros(40, [("n", "i4"), ("inner", [("one", "?"), ("three", "?", 3)])])
    records["inner"]["one"], records["inner"]["three"] = FLAGS[:, 1], FLAGS
    with tables.open_file(path, "w", filters=tables.Filters(1, codec)) as file:
        file.create_carray("/", "flags", obj=FLAGS)
        file.create_table("/", "records", records)
    source = bm.HDF5(path)
    batch = source[ROWS]
    np.testing.assert_array_equal(batch["flags"], FLAGS[ROWS])
    np.testing.assert_array_equal(batch["records/inner/one"], FLAGS[ROWS, 1])
    np.testing.assert_array_equal(batch["records/inner/three"], FLAGS[ROWS])
    assert source[[]]["flags"].shape == (0, 3)


def test_rows_that_were_never_written_have_the_default(path):
    with tables.open_file(path, "w") as file:
        flags = file.create_carray("/", "flags", tables.BoolAtom(dflt=True), (6,), chunkshape=(2,))
        flags[2:4] = False
    assert bm.HDF5(path)[:]["flags"].tolist() == [1, 1, 0, 0, 1, 1]


def test_attributes_and_single_values_repeat_on_each_row(path):
    with tables.open_file(path, "w") as file:
        file.create_array("/", "x", np.arange(2))
        file.create_array("/", "passed", np.array(True))
        file.root._v_attrs.failed = np.False_
    batch = bm.HDF5(path, ["x", "passed", "@failed"])[:]
    assert (batch["passed"].tolist(), batch["@failed"].tolist()) == ([1, 1], [0, 0])
    assert main(["verify", str(path)]) == 0
