import json
import warnings

import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import pandas as pd
import pytest

import batchmill as bm
from support.arrays import assert_reads, fields, slow_paths
from support.frames import columns_of


def test_every_dataset_reads_as_in_h5py(corpus, subtests):
    count = 0
    for entry in json.loads((corpus / "hdf5" / "manifest.json").read_text()):
        path = corpus / "hdf5" / entry["name"]
        with h5py.File(path) as file:
            names = []
            file.visit(names.append)
            expected = {n: file[n][()] for n in names if getattr(file[n], "shape", None)}
        if entry["name"] == "netcdf4_classic.nc":
            del expected["x"]  # A dimension without values.
        for name, values in expected.items():
            with subtests.test(file=entry["name"], dataset=name):
                source = bm.HDF5(path, [name])
                assert_reads(source, fields(name, values))
                assert values.dtype.hasobject or not slow_paths(source)
                count += 1
    assert count > 250


def read_with_pandas(path, key):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        frame = pd.read_hdf(path, key)
    # PyTables 3.12 reads the bools of its earlier releases as bytes.
    return frame.astype({"ok": bool}) if "ok" in frame else frame


@pytest.mark.parametrize("version", ["1.5.3", "2.3.3", "3.1.2"])
def test_frames_of_each_pandas_version_read_as_in_pandas(corpus, version, subtests):
    path = corpus / "pandas-versions" / f"pandas-{version}.h5"
    with h5py.File(path) as file:
        keys = list(file)
    assert len(keys) >= 16
    for key in keys:
        with subtests.test(key=key):
            source = bm.PandasHDF(path, key)
            try:
                expected = columns_of(read_with_pandas(path, key))
            except (TypeError, AttributeError):
                # The index needs pytz. Every version wrote the same frames.
                expected = columns_of(read_with_pandas(path.with_stem("pandas-2.3.3"), key))
            assert_reads(source, expected)


def test_a_frame_from_2020_reads_as_in_pandas(corpus):
    path = corpus / "hdf5" / "pandas_fixed_aict_cta_coords_2020.h5"
    assert_reads(bm.open(path), columns_of(read_with_pandas(path, None)))


def test_frames_from_python_2_read_as_their_stored_blocks(corpus):
    """Today's pandas cannot read these."""
    path = corpus / "hdf5" / "pandas_fixed_periodindex_0.20.1_py2.h5"
    with h5py.File(path) as file:
        labels = [str(v, "ascii") if isinstance(v, bytes) else str(v) for v in file["p/axis0"]]
        expected = dict(zip(labels, file["p/block0_values"][()].T, strict=True))
    assert_reads(bm.PandasHDF(path), expected)

    path = corpus / "hdf5" / "pandas_table_datetimetz_py2.h5"
    midnights = {"A": "2013-01-02T05:00", "B": "2013-06-02T22:00"}  # in New York and in Paris
    assert_reads(bm.PandasHDF(path), {k: np.full(5, v, "M8[ns]") for k, v in midnights.items()})

    path = corpus / "hdf5" / "pandas_table_nilmtk_random_2014.h5"
    for meter in range(1, 6):
        key = f"building1/elec/meter{meter}"
        source = bm.PandasHDF(path, key)
        assert next(iter(source.schema)) == "('power', 'active')"
        with h5py.File(path) as file:
            block = file[key]["table"]["values_block_0"]
        assert_reads(source, dict(zip(source.schema, block.T, strict=True)))
