import pickle
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest

import batchmill as bm
from support.arrays import NUMERIC, assert_reads, random_values, slow_paths
from support.frames import columns_of

pytestmark = pytest.mark.filterwarnings(
    "ignore::pandas.errors.PerformanceWarning", "ignore::tables.NaturalNameWarning"
)
FORMATS = ["fixed", "table"]
COMPRESSIONS = [None, "zlib", "blosc", "blosc:lz4", "blosc:zstd", "blosc2", "blosc2:zstd", "bzip2"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "frame.h5"


@pytest.fixture(autouse=True)
def small_processor_cache(monkeypatch):
    """PyTables makes Blosc2 chunks as large as the cache, which is hundreds of MB on some CPUs."""
    caches = {"l2_cache_size": 1 << 18, "l3_cache_size": 1 << 20}
    monkeypatch.setattr("tables.leaf.get_cpu_info", lambda: caches)


def assert_like_pandas(path, key=None):
    source = bm.PandasHDF(path, key)
    expected = columns_of(pd.read_hdf(path, key))
    assert_reads(source, expected)
    assert_reads(pickle.loads(pickle.dumps(source)), expected)
    return source


@pytest.mark.parametrize("complib", COMPRESSIONS)
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("seed", range(2))
def test_random_frames_read_as_in_pandas(path, format, complib, seed):
    rng = np.random.default_rng([seed, COMPRESSIONS.index(complib)])
    rows = int(rng.integers(1, [40, 4000][seed]))
    data = {f"c {i}é": random_values(rng, rng.choice(NUMERIC), rows) for i in range(20)}
    stamps = rng.integers(0, 10**9, rows)
    if format == "table" or not complib:  # With PyTables 3.12, pandas 3.1 fails on the others.
        data["time"] = np.where(stamps % 5, stamps.astype("M8[s]"), np.datetime64("NaT", "s"))
        data["zoned"] = pd.to_datetime(stamps, unit="ms", utc=True).tz_convert("Asia/Tokyo")
    data["span"] = stamps.astype("m8[ns]")
    options = {"complib": complib, "complevel": 3} if complib else {}
    if format == "table":
        data["text"] = rng.choice(["", "é", "two words", None], rows)
        data["kind"] = pd.Categorical(rng.choice(["mu", "électron", None], rows))
        data["bin"] = pd.Categorical(rng.choice([0.5, 2.5, np.nan], rows))
        data["run"] = pd.Categorical(rng.integers(1000, 1300, rows))
        options |= {"data_columns": list(rng.choice(list(data), 5, replace=False)), "index": False}
    frame = pd.DataFrame(data)
    frame[rng.permutation(frame.columns)].to_hdf(path, key="df", format=format, **options)
    source = assert_like_pandas(path)
    assert complib == "bzip2" or not slow_paths(source)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "labels",
    [
        [0, 1],
        [0.5, 2.0],
        [True, False],
        ["a", 1],
        ["end.", "N."],
        [np.str_("a"), np.str_("b")],
        pd.MultiIndex.from_tuples([("x", 1), ("y", 2)]),
    ],
    ids=str,
)
def test_columns_are_named_by_str_of_their_label(path, format, labels):
    pd.DataFrame(np.eye(3, 2), columns=labels).to_hdf(path, key="df", format=format)
    assert_like_pandas(path)


@pytest.mark.parametrize("format", FORMATS)
def test_dates_as_labels_are_refused_with_a_cure(path, format):
    pd.DataFrame(np.eye(2), columns=pd.date_range("2020", periods=2)).to_hdf(
        path, key="df", format=format
    )
    with pytest.raises(bm.UnsupportedError, match=r"frame\.h5.*map\(str\)"):
        bm.PandasHDF(path)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", [None, "v", "end."])
def test_a_series_is_one_column(path, format, name):
    pd.Series([1.5, 2.5], name=name).to_hdf(path, key="s", format=format)
    assert_like_pandas(path)


@pytest.mark.parametrize("format", FORMATS)
def test_the_index_is_no_column(path, format):
    index = pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["k", None])
    pd.DataFrame({"x": [1, 2]}, index).to_hdf(path, key="df", format=format)
    assert list(assert_like_pandas(path).schema) == ["x"]


def test_text_in_another_encoding_becomes_utf8(path):
    frame = pd.DataFrame({"é": ["café", None, "nan?"]})
    frame.to_hdf(path, key="df", format="table", encoding="latin-1")
    assert_like_pandas(path)


def test_files_may_differ_in_order_blocks_format_and_categories(tmp_path):
    rng = np.random.default_rng(0)
    whole = pd.DataFrame({"a": rng.random(30), "b": rng.random(30), "n": np.arange(30)})
    whole[:10].to_hdf(tmp_path / "0.h5", key="df")
    whole[10:20][["n", "b", "a"]].to_hdf(tmp_path / "1.h5", key="df", complevel=1)
    whole[20:25].to_hdf(tmp_path / "2.h5", key="df", format="table", data_columns=["b"])
    whole[25:].to_hdf(tmp_path / "2.h5", key="df", append=True)
    assert_reads(bm.PandasHDF(tmp_path), columns_of(whole))

    for i, kinds in enumerate(
        [pd.Categorical(["b", "c"]), ["long name"], pd.Categorical(["c", "a"])]
    ):
        pd.DataFrame({"kind": kinds}).to_hdf(tmp_path / f"kinds-{i}.h5", key="df", format="table")
    kinds = bm.PandasHDF(tmp_path / "kinds-*")[:]["kind"]
    assert kinds.decode() == ["b", "c", "long name", "c", "a"]


@pytest.mark.filterwarnings("ignore:Writing an empty")
@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_frame_has_no_rows(tmp_path, format):
    frame = pd.DataFrame({"x": np.float32([1, 2]), "t": np.zeros(2, "M8[us]"), "ok": True})
    frame[:0].to_hdf(tmp_path / "0.h5", key="df", format=format)
    pd.DataFrame(columns=frame.columns).to_hdf(tmp_path / "1.h5", key="df", format=format)
    pd.DataFrame().to_hdf(tmp_path / "2.h5", key="df", format=format)
    frame.to_hdf(tmp_path / "3.h5", key="df", format=format)
    assert_reads(bm.PandasHDF(tmp_path, "df"), columns_of(frame))
    assert len(bm.PandasHDF(tmp_path / "0.h5")) == 0
    if format == "fixed":
        assert_like_pandas(tmp_path / "0.h5")


def test_a_missing_integer_category_is_read_only_beside_its_flag(path):
    pd.DataFrame({"run": pd.Categorical([7, None])}).to_hdf(path, key="df", format="table")
    source = bm.PandasHDF(path)
    assert list(source) == [{"run": 7, "run/valid": True}, {"run": 0, "run/valid": False}]
    assert source.select(["run"])[0] == {"run": 7}
    with pytest.raises(bm.SchemaError, match=r"frame\.h5, row 1: 'run' has no value.*run/valid"):
        source.select(["run"])[1]


def test_a_pickled_attribute_is_never_run(path, tmp_path):
    pd.DataFrame({"x": [1]}).to_hdf(path, key="df", format="table")
    with h5py.File(path, "r+") as file:
        file["df"].attrs["values_cols"] = np.bytes_(f"cos\nmkdir\n(V{tmp_path}/ran\ntR.")
    with pytest.raises(bm.CorruptDataError, match=r"frame\.h5"):
        bm.PandasHDF(path)
    assert not (tmp_path / "ran").exists()


def test_keys(path):
    frame = pd.DataFrame({"kind": pd.Categorical(["a"])})
    frame.to_hdf(path, key="run/events", format="table")
    assert_like_pandas(path)
    frame.to_hdf(path, key="jets", format="table")
    assert_like_pandas(path, "/run/events")
    with pytest.raises(bm.SchemaError, match=r"frame\.h5.*key=.*'jets', 'run/events'"):
        bm.PandasHDF(path)
    with pytest.raises(bm.SchemaError, match="no frame 'jet'.*there are 'jets'"):
        bm.PandasHDF(path, "jet")


def test_files_that_disagree_can_be_read_by_the_columns_they_share(tmp_path):
    pd.DataFrame({"x": [1.0], "n": [1]}).to_hdf(tmp_path / "a.h5", key="df")
    pd.DataFrame({"x": [2.0], "n": [0.5]}).to_hdf(tmp_path / "b.h5", key="df")
    with pytest.raises(bm.SchemaError, match=r"b\.h5.*'n'.*float64.*a\.h5.*int64.*columns="):
        bm.PandasHDF(tmp_path)[:]
    assert_reads(bm.PandasHDF(tmp_path, columns=["x"]), {"x": np.array([1.0, 2.0])})
    with pytest.raises(bm.SchemaError, match="there are 'x'"):
        bm.PandasHDF(tmp_path, columns=["xx"])


def test_named_columns_stack_as_float32(path):
    frame = pd.DataFrame({"pt": [0.1, 0.2], "n": [3, 4], "signal": [True, False]})
    frame.to_hdf(path, key="df")
    columns = {"labels": ["signal"], "variables": ["n", "pt"]}
    expected = {name: frame[labels].to_numpy("float32") for name, labels in columns.items()}
    assert_reads(bm.PandasHDF(path).select(columns, dtype="float32"), expected)


@pytest.mark.parametrize("format", FORMATS)
def test_neither_pandas_nor_a_plugin_is_imported(path, format):
    frame = pd.DataFrame(np.eye(50), columns=[f"column {i}" for i in range(50)])
    frame.to_hdf(path, key="df", format=format, complib="blosc:lz4", complevel=5)
    script = (
        "import sys, batchmill as bm\n"
        "assert bm.PandasHDF(sys.argv[1])[7]['column 7'] == 1\n"
        "assert not {'pandas', 'tables', 'hdf5plugin'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
