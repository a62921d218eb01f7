"""A frame's text, index and codes, and frames that are valid but unusual."""

import datetime
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest

import batchmill as bm
from support.arrays import assert_reads, objects
from support.frames import columns_of

pytestmark = pytest.mark.filterwarnings(
    "ignore::pandas.errors.PerformanceWarning", "ignore::tables.NaturalNameWarning"
)
FORMATS = ["fixed", "table"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "frame.h5"


def assert_named(path, expected):
    names = list(expected)
    assert_reads(bm.PandasHDF(path, columns=names), expected)
    assert_reads(pickle.loads(pickle.dumps(bm.PandasHDF(path))).select(names), expected)


@pytest.mark.parametrize("options", [{}, {"complevel": 1}])
@pytest.mark.parametrize("dtype", [object, "str", "string"])
def test_text_in_the_fixed_format(path, dtype, options):
    text = pd.DataFrame({"a": ["é", None, "nan"], "b": ["", "x", np.nan]}, dtype=dtype)
    text.assign(x=0.5).to_hdf(path, key="df", **options)
    assert_named(path, columns_of(text))
    assert_reads(bm.PandasHDF(path), columns_of(text.assign(x=0.5)))


def test_a_frame_or_series_of_text_alone_needs_no_names(path):
    for data in (pd.DataFrame({"a": ["x", "yz"]}), pd.Series(["x", "yz"], index=[1, "b"])):
        data.to_hdf(path, key="df")
        assert_reads(bm.PandasHDF(path), columns_of(data))


def test_other_objects_are_read_as_data_or_refused(path):
    columns = {"n": [1, 2], "lists": [[1], [2, 3]], "arrays": [np.ones(2), np.zeros(2)]}
    odd = {"mixed": [1, "a"], "dates": [datetime.date(2020, 1, 1)] * 2}
    pd.DataFrame(columns | odd, dtype=object).assign(x=0).to_hdf(path, key="df")
    source = bm.PandasHDF(path)
    found = {name: column.tolist() for name, column in source.select(list(columns))[:].items()}
    assert found == columns | {"arrays": [[1, 1], [0, 0]]}
    for name in odd:
        with pytest.raises(bm.UnsupportedError, match=rf"frame\.h5.*'{name}'"):
            source.select([name])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 8),
        pd.Index([0.5, 1.5, np.nan], name="id"),
        pd.Index([True, False, True]),
        pd.Index(["é", None, "nan"], name="end."),
        pd.date_range("2020", periods=3, tz="Asia/Tokyo", name="time"),
        pd.to_timedelta([1, 2, 3], unit="s"),
        pd.CategoricalIndex(["b", "a", "b"], name=7),
    ],
    ids=lambda index: str(index.dtype),
)
def test_the_index_is_read_when_named(path, format, index):
    pd.DataFrame({"x": [1, 2, 3]}, index).to_hdf(path, key="df", format=format)
    assert list(bm.PandasHDF(path)[:]) == ["x"]
    values = index.to_series().reset_index(drop=True)
    assert_named(path, columns_of(pd.DataFrame({"index": values, index.name or "index": values})))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", [pd.DataFrame, pd.Series])
def test_levels_are_read_when_named(path, format, kind):
    levels = {"k": ["b", None, "nan"], "level_1": [3, 1, 3], "t": np.arange(3).astype("M8[s]")}
    index = pd.MultiIndex.from_arrays(list(levels.values()), names=["k", None, "t"])
    kind([1, 2, 3], index).to_hdf(path, key="df", format=format)
    assert_named(path, columns_of(pd.DataFrame(levels)))


@pytest.mark.parametrize("format", FORMATS)
def test_a_column_wins_over_the_index_of_its_name(path, format):
    frame = pd.DataFrame({"id": [1, 2]}, pd.Index([8, 9], name="id"))
    frame.to_hdf(path, key="df", format=format)
    assert_named(path, {"id": np.array([1, 2]), "index": np.array([8, 9])})


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "index", [pd.period_range("2020", periods=1), pd.Index([datetime.date(2020, 1, 1)])]
)
def test_an_index_that_numpy_lacks_does_not_block_the_columns(path, format, index):
    pd.DataFrame({"x": [4]}, index).to_hdf(path, key="df", format=format)
    assert_reads(bm.PandasHDF(path), {"x": np.array([4])})
    with pytest.raises(bm.UnsupportedError, match="'index'"):
        bm.PandasHDF(path).select(["index"])


def test_codes_are_read_when_named_and_numbered_alike(tmp_path):
    for name, kinds in {"a": ["y", "x", None], "b": ["x", "y"], "c": ["y", "z"]}.items():
        frame = pd.DataFrame({"kind": pd.Categorical(kinds)})
        frame.to_hdf(tmp_path / f"{name}.h5", key="df", format="table")
    assert_named(tmp_path / "[ab].h5", {"kind/codes": np.int8([1, 0, -1, 0, 1])})
    codes = bm.PandasHDF(tmp_path).select(["kind/codes"])
    assert codes.classes == ["x", "y", "z"]
    assert codes[:]["kind/codes"].tolist() == [1, 0, -1, 0, 1, 1, 2]


def test_integer_labels_name_columns(path):
    pd.DataFrame(np.eye(3)).to_hdf(path, key="df")
    source = bm.PandasHDF(path, columns=[2, np.int64(0)])
    assert_reads(source, {"2": np.eye(3)[2], "0": np.eye(3)[0]})


@pytest.mark.parametrize("nan_rep", [None, "", "nan", "N.", "é", "missing", np.str_("?")], ids=repr)
def test_text_is_missing_where_pandas_says_so(path, nan_rep):
    words = ["nan", "N.", None, "é", "?"]
    frame = pd.DataFrame({"a": words, "b": words, "c": "nan"})
    frame.to_hdf(path, key="df", format="table", nan_rep=nan_rep, data_columns=["b"])
    expected = objects(["" if word in (None, nan_rep) else word for word in words])
    valid = np.array([word not in (None, nan_rep) for word in words])
    assert_named(path, {"a": expected, "a/valid": valid, "b": expected, "b/valid": valid})
    assert bm.PandasHDF(path)[0]["c"] == (b"" if nan_rep == "nan" else b"nan")


def test_data_columns_may_be_named_by_numpy_strings(path):
    frame = pd.DataFrame({"pt": [1.0], "kind": pd.Categorical(["a"]), "word": ["b"]})
    frame.to_hdf(path, key="df", format="table", data_columns=list(np.array(list(frame), str)))
    assert_reads(bm.PandasHDF(path), columns_of(frame))


@pytest.mark.parametrize("format", FORMATS)
def test_a_label_without_text_does_not_block_the_others(path, format):
    pd.DataFrame({"x": [1], pd.Timestamp("2020"): [2]}).to_hdf(path, key="df", format=format)
    with pytest.raises(bm.UnsupportedError, match=r"map\(str\)"):
        bm.PandasHDF(path)[0]
    assert bm.PandasHDF(path).select(["x"])[0] == {"x": 1}


def test_a_layout_that_we_cannot_follow_is_not_called_damage(path):
    pd.DataFrame({"x": ["a"]}).to_hdf(path, key="df", format="table")
    with h5py.File(path, "r+") as file:
        file["df"].attrs["encoding"] = "not-installed-here"
    with pytest.raises(bm.UnsupportedError, match="not-installed-here"):
        bm.PandasHDF(path, on_error="skip")
