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


def test_a_placeholder_for_what_other_files_hold_warns(tmp_path):
    source = bm.HDF5([write(tmp_path / "a.h5", MATLAB_empty=1), write(tmp_path / "b.h5")])
    with pytest.warns(UserWarning, match="leave out 'x'"):
        source[:]


def test_a_single_value_beside_arrays_warns(path):
    with h5py.File(path, "w") as file:
        file["image"], file["label"] = X, 7
    with pytest.warns(UserWarning, match="leave out 'label'"):
        assert list(bm.HDF5(path)[:]) == ["image"]


@pytest.mark.parametrize(
    "attributes",
    [
        {"scale_factor": [0.5]},
        {"add_offset": 280.0},
        {"_FillValue": np.int16(-1)},
        {"missing_value": [-1, -2]},
        {"_Unsigned": np.bytes_("true")},
    ],
    ids=str,
)
def test_packing_is_pointed_out_when_the_column_is_read(path, attributes):
    (name,) = attributes
    assert_reads(bm.HDF5(write(path, **attributes)).select(["plain"]), {"plain": X})
    with pytest.warns(UserWarning, match=rf"a\.h5: column 'y' has {name}="):
        assert bm.HDF5(path, {"y": "x"})[:]["y"].tolist() == X.tolist()


def test_packing_that_changes_nothing_is_not_mentioned(path):
    write(path, scale_factor=1.0, add_offset=0, _FillValue=np.nan, _Unsigned="false", units="K")
    assert_reads(bm.HDF5(path), {"plain": X, "x": X})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"scale_factor": 0.5}, {"scale_factor": 2.0}),
        ({}, {"add_offset": 1}),
        ({"units": "days since 2000-01-01"}, {"units": "days since 2001-01-01"}),
        (
            {"dtype": h5py.enum_dtype({"a": 0, "b": 1})},
            {"dtype": h5py.enum_dtype({"a": 1, "b": 0})},
        ),
    ],
)
def test_files_whose_numbers_mean_different_things_warn(tmp_path, first, second):
    source = bm.HDF5([write(tmp_path / "a.h5", **first), write(tmp_path / "b.h5", **second)])
    with pytest.warns(UserWarning, match=r"b\.h5: column 'x' holds .*, but in .*a\.h5"):
        source[:]


def test_bfloat16_is_read_if_the_type_says_so_and_else_pointed_out(path):
    bfloat16 = h5t.IEEE_F32LE.copy()
    bfloat16.set_fields(15, 7, 8, 0, 7)
    bfloat16.set_precision(16)
    bfloat16.set_size(2)
    bits = np.array([0x3F80, 0xC020], "<u2")
    with h5py.File(path, "w") as file:
        typed = h5d.create(file.id, b"typed", bfloat16, h5s.create_simple((2,)))
        typed.write(h5s.ALL, h5s.ALL, bits, bfloat16)
        file["opaque"] = bits.view("V2")
    assert_reads(bm.HDF5(path, ["typed"]), {"typed": np.float32([1, -2.5])})
    with pytest.warns(UserWarning, match="'opaque'.*bfloat16"):
        bm.HDF5(path)[:]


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
def test_lists_of_vectors_or_strings_are_read_when_named(path, atom, rows, complib):
    with tables.open_file(path, "w") as file:
        file.create_array("/", "x", X)
        lists = file.create_vlarray("/", "lists", atom, filters=tables.Filters(1, complib, False))
        for row in rows:
            lists.append(row)
    source = pickle.loads(pickle.dumps(bm.HDF5(path)))
    assert list(source.schema) == ["x"]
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
