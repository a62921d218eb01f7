"""Placeholders, stored meanings and awkward types."""

import pickle

import h5py
import numpy as np
import pytest
import tables
from h5py import h5d, h5s, h5t

import batchmill as bm
from support.arrays import assert_reads, slow_paths

X = np.arange(3, dtype="i2")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def write(path, dtype=None, **attributes):
    with h5py.File(path, "w") as file:
        file["plain"] = X
        file.create_dataset("x", data=X, dtype=dtype).attrs.update(attributes)
    return path


def test_placeholders_are_no_columns(path):
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", np.rec.fromarrays([X], names="x")).cols.x.create_index()
    with h5py.File(path, "r+") as file:
        name = "This is a netCDF dimension but not a netCDF variable.         3"
        file.create_dataset("dimension", (3,), ">f4").make_scale(name)
        file.create_dataset("crs", data=0).attrs["grid_mapping_name"] = "mercator"
        file.create_dataset("empty", data=[0, 0]).attrs["MATLAB_empty"] = np.uint8(1)
        file["#refs#/a"] = np.zeros(7)
        file["null"] = h5py.Empty("f4")
    assert_reads(bm.HDF5(path), {"t/x": X})
    for name in ("dimension", "empty"):
        with pytest.raises(bm.UnsupportedError, match=name):
            bm.HDF5(path, [name])


@pytest.mark.skipif(not hasattr(tables, "DateTime64Atom"), reason="it needs PyTables 3.12")
@pytest.mark.parametrize("unit", ["D", "25s", "ns"])
def test_the_times_of_pytables_are_decoded(path, unit):
    times = np.array(["1969-07-21", "NaT", "2030-01-01"], f"M8[{unit}]")
    with tables.open_file(path, "w") as file:
        file.create_array("/", "native", times)
        file.create_carray("/", "slow", obj=times, filters=tables.Filters(1, "bzip2"))
        lists = file.create_vlarray("/", "lists", tables.DateTime64Atom(unit))
        for row in range(3):
            lists.append(times[:row])
    batch = bm.HDF5(path)[:]
    for found in (batch["native"], batch["slow"], np.r_[batch["lists"][2], times[2]]):
        np.testing.assert_array_equal(found, times, strict=True)
    assert bm.HDF5(path, unpack=False)[:]["native"].dtype == np.int64


def test_a_placeholder_for_what_other_files_hold_is_an_error(tmp_path):
    source = bm.HDF5([write(tmp_path / "a.h5", MATLAB_empty=1), write(tmp_path / "b.h5")])
    with pytest.raises(bm.UnsupportedError, match="lack 'x'"):
        source[:]


def test_a_file_that_may_be_one_sample_needs_its_axis(path):
    with h5py.File(path, "w") as file:
        file["image"], file["label"] = X, 7
    with pytest.raises(bm.Error, match="axis=None"):
        bm.HDF5(path)[:]
    assert_reads(bm.HDF5(path, axis=None), {"image": X[None], "label": np.array([7])})
    assert_reads(bm.HDF5(path, ["image"]), {"image": X})


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"scale_factor": [0.5]}, [0, 0.5, 1]),
        ({"add_offset": 280.0}, [280, 281, 282]),
        ({"_FillValue": np.int16(1)}, [0, np.nan, 2]),
        ({"missing_value": [1, 2]}, [0, np.nan, np.nan]),
    ],
    ids=str,
)
def test_packed_numbers_are_decoded_unless_that_is_declined(path, attributes, expected):
    np.testing.assert_array_equal(bm.HDF5(write(path, **attributes))[:]["x"], expected)
    assert_reads(bm.HDF5(path, unpack=False), {"plain": X, "x": X})


def test_netcdf_reads_as_in_xarray(tmp_path):
    xr = pytest.importorskip("xarray")
    for year in (2000, 2001):
        days = np.datetime64(f"{year}-01-01", "ns") + np.arange(3) * np.timedelta64(36, "h")
        fields = xr.Dataset({"t": ("time", [280.0, np.nan, year / 8])}, {"time": days})
        fields.t.encoding.update(dtype="i2", scale_factor=0.125, add_offset=year / 8, _FillValue=-9)
        fields.to_netcdf(tmp_path / f"{year}.nc", engine="h5netcdf")
    years = [xr.load_dataset(path, engine="h5netcdf") for path in sorted(tmp_path.iterdir())]
    batch = bm.HDF5(tmp_path)[:]
    for name in ("t", "time"):
        np.testing.assert_array_equal(batch[name], xr.concat(years, "time")[name].values)


def test_coordinates_may_differ_but_not_in_their_order(tmp_path):
    xr = pytest.importorskip("xarray")
    for name, lat in {"a": [0.0, 10.0], "b": [20.0, 30.0], "c": [10.0, 0.0]}.items():
        fields = xr.Dataset({"t": (("time", "lat"), [lat])}, {"lat": lat})
        fields.to_netcdf(tmp_path / f"{name}.nc", engine="h5netcdf")
    assert bm.HDF5(tmp_path / "[ab].nc", ["t"], axis="time")[:]["t"].tolist() == [[0, 10], [20, 30]]
    with pytest.raises(bm.SchemaError, match="c.nc.*'lat' in another order"):
        bm.HDF5(tmp_path / "[ac].nc", ["t"], axis="time")[:]


def test_enums_are_numbered_by_name_wherever_rows_meet(tmp_path):
    members = {"a.h5": {"cat": 0, "dog": 1, "elk": 2}, "b.h5": {"dog": 0, "fox": 1, "cat": 2}}
    paths = [write(tmp_path / name, h5py.enum_dtype(each)) for name, each in members.items()]
    apart = {path.name: bm.HDF5(path, ["x"]) for path in paths}
    for source in (bm.HDF5(paths), bm.concat(apart.values())):
        assert source.categories["x"] == ["cat", "dog", "elk", "fox"]
        assert source[:]["x"].tolist() == [0, 1, 2, 1, 3, 0]
    assert dict(bm.Loader(bm.Pools(apart), 3))["b.h5"]["x"].tolist() == [1, 3, 0]
    assert sorted(next(iter(bm.Loader(bm.Mix(apart, [1, 1]), 6)))["x"]) == [0, 0, 1, 1, 2, 3]
    fixed = bm.HDF5(paths[1], categories={"x": ["fox", "dog", "cat"]})
    assert fixed[:]["x"].tolist() == [1, 0, 2]
    assert bm.HDF5(paths, unpack=False)[:]["x"].tolist() == [0, 1, 2] * 2


def test_other_units_are_an_error(tmp_path):
    paths = [write(tmp_path / "a.h5", units="K"), write(tmp_path / "b.h5", units="degC")]
    for read in (lambda: bm.HDF5(paths)[:], lambda: bm.concat(map(bm.HDF5, paths))[:]):
        with pytest.raises(bm.SchemaError, match="'x' has the units 'degC', but 'K'"):
            read()
    assert len(bm.HDF5(paths).select(["plain"])[:]["plain"]) == 6


def test_bfloat16_is_read_if_the_type_or_an_attribute_says_so(path):
    bfloat16 = h5t.IEEE_F32LE.copy()
    bfloat16.set_fields(15, 7, 8, 0, 7)
    bfloat16.set_precision(16)
    bfloat16.set_size(2)
    bits = np.array([0x3F80, 0xC020], "<u2")
    with h5py.File(path, "w") as file:
        typed = h5d.create(file.id, b"typed", bfloat16, h5s.create_simple((2,)))
        typed.write(h5s.ALL, h5s.ALL, bits, bfloat16)
        file.create_dataset("marked", data=bits).attrs["dtype"] = "bfloat16"
    assert_reads(bm.HDF5(path), dict.fromkeys(["marked", "typed"], np.float32([1, -2.5])))


def test_awkward_types_and_shapes_do_not_block_the_other_columns(path):
    with tables.open_file(path, "w") as file:
        kind = {"when": tables.Time32Col(pos=0), "x": tables.Int16Col(pos=1)}
        file.create_table("/", "t", kind).append([(5, x) for x in X])
    wide = h5t.IEEE_F64LE.copy()
    wide.set_size(32)
    wide.set_precision(256)
    wide.set_fields(255, 236, 19, 0, 236)
    with h5py.File(path, "r+") as file:
        h5d.create(file.id, b"wide", wide, h5s.create_simple((3,)))
        file.create_dataset("huge", (3, 2**33), "u1")
    source = bm.HDF5(path)
    assert_reads(source.select(["t/x"]), {"t/x": X})
    for name, cause in {"t/when": "no type", "wide": "no type", "huge": "bytes in a row"}.items():
        with pytest.raises(bm.UnsupportedError, match=cause):
            source.select([name])


@pytest.mark.parametrize("complib", ["zlib", "bzip2"])
@pytest.mark.parametrize(
    ("atom", "rows"),
    [
        (tables.Float32Atom(shape=(2,)), [[[1.0, 2.0]], [], [[3.0, 4.0], [5.0, 6.0]]]),
        (tables.Int16Atom(shape=(1, 2)), [[[[1, 2]]], [], [[[3, 4]], [[5, 6]]]]),
        (tables.StringAtom(3), [[b"abc"], [], [b"d", b""]]),
    ],
)
def test_lists_of_vectors_or_strings(path, atom, rows, complib):
    with tables.open_file(path, "w") as file:
        file.create_array("/", "x", X)
        lists = file.create_vlarray("/", "lists", atom, filters=tables.Filters(1, complib, False))
        for row in rows:
            lists.append(row)
    source = pickle.loads(pickle.dumps(bm.HDF5(path)))
    assert list(source.schema) == ["lists", "x"]
    for named in (source.select(["lists"]), bm.HDF5(path, ["lists"])):
        assert named[[2, 1, 0]]["lists"].tolist() == rows[::-1]
        assert bool(slow_paths(named)) == (complib == "bzip2" or atom.kind == "string")


@pytest.mark.parametrize(("shape", "complib"), [((2,), "zlib"), ((), "bzip2")])
def test_big_endian_lists_that_h5py_would_misread_are_refused(path, shape, complib):
    with tables.open_file(path, "w") as file:
        atom, filters = tables.Int32Atom(shape=shape), tables.Filters(1, complib)
        file.create_vlarray("/", "x", atom, filters=filters, byteorder="big").append([1, 2])
    with pytest.raises(bm.UnsupportedError, match="big-endian"):
        bm.HDF5(path)
