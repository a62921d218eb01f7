"""Rows along any axis, and packed numbers, against NumPy and xarray."""

import h5py
import numpy as np
import pytest
import xarray as xr

import batchmill as bm
from support.arrays import assert_reads
from support.fields import random_field, write_any

pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed", "ignore:Consolidated")


@pytest.mark.parametrize("seed", range(40))
def test_rows_along_one_axis_or_a_pair_are_those_of_numpy(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = random_field(rng, rng.integers(2, 5))
    outer, inner = rng.permutation(values.ndim)[:2].tolist()
    each = np.arange(values.shape[outer])
    kind, path = write_any(rng, tmp_path, {"x": values, "each": each})

    assert_reads(kind(path, "x", axis=inner - values.ndim), {"x": np.moveaxis(values, inner, 0)})
    assert_reads(kind(path, "x", axis=None), {"x": values[None]})
    pairs = np.moveaxis(values, (outer, inner), (0, 1))
    assert_reads(
        kind(path, ["x", bm.Variable("each", axis=0)], axis=(outer, inner)),
        {"x": pairs.reshape(-1, *pairs.shape[2:]), "each": each.repeat(pairs.shape[1])},
    )


@pytest.mark.parametrize("order", "CF")
def test_an_npy_file_has_axes_too(tmp_path, order):
    values = np.arange(60).reshape(3, 4, 5)
    np.save(tmp_path / "a.npy", np.asarray(values, order=order))
    assert_reads(bm.Arrays(tmp_path / "a.npy", axis=2), {"data": np.moveaxis(values, 2, 0)})
    assert_reads(bm.Arrays({"x": values}, axis=(0, 1)), {"x": values.reshape(12, 5)})


PACKINGS = [
    {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767},
    {"dtype": "i2", "scale_factor": np.float32(0.5), "add_offset": np.float32(2), "_FillValue": 0},
    {"dtype": "i4", "scale_factor": 0.001, "missing_value": -1},
    {"dtype": "f4", "_FillValue": -9999.0},
    {"dtype": "u2", "_FillValue": 7},
]


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf", 2, 3])
@pytest.mark.parametrize("packing", PACKINGS)
def test_named_axes_and_unpacked_values_are_those_of_xarray(tmp_path, engine, packing):
    values = np.random.default_rng(0).normal(280, 10, (4, 6, 5)).round()
    values[1, 2] = np.nan
    fields = {"t": (("lat", "time", "lon"), values), "height": (("lat", "lon"), values[:, 0])}
    data = xr.Dataset(fields, {"time": np.arange(6.0)})
    if isinstance(engine, str):
        data.to_netcdf(path := tmp_path / "a.nc", engine=engine, encoding={"t": packing})
    else:
        data.to_zarr(path := tmp_path / "a.zarr", zarr_format=engine, encoding={"t": packing})
    with xr.open_dataset(path, engine=engine if isinstance(engine, str) else "zarr") as read:
        expected = read["t"].transpose("time", ...).values
    source = bm.open(path, axis="time", unpack=True).select(["t", "time", "height"])
    heights = np.stack([values[:, 0]] * 6)
    assert_reads(source, {"t": expected, "time": np.arange(6.0), "height": heights})


def test_an_axis_that_is_not_there_is_named(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["g/x"], file["g/y"] = np.zeros((2, 3)), np.zeros(2)
    with pytest.raises(bm.SchemaError, match=r"a.h5, group 'g': column 'y'.*\(2,\).*no axis 1"):
        bm.HDF5(path, ["x", "y"], groups="g", axis=1)
    with pytest.raises(bm.SchemaError, match="a.h5.*no axis 'time'"):
        bm.HDF5(path, axis="time")
    with pytest.raises(TypeError, match="axis must be"):
        bm.HDF5(path, axis=1.0)
