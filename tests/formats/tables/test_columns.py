"""What becomes of each kind of column, and of files whose columns differ."""

import datetime
import decimal
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import batchmill as bm
from support.passes import saved
from support.tables import assert_holds, values_of


@pytest.fixture(params=["Parquet", "Arrow"])
def written(request, tmp_path):
    """Opens these tables, each written to a file."""

    def opened(*tables, columns=None):
        for number, table in enumerate(map(pa.table, tables)):
            if request.param == "Parquet":
                pq.write_table(table, tmp_path / f"{number}.parquet")
            else:
                with pa.ipc.new_file(tmp_path / f"{number}.arrow", table.schema) as out:
                    out.write_table(table)
        return getattr(bm, request.param)(tmp_path, columns)

    return opened


def test_the_schema_of_each_kind(written):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(
        np.arange(12, dtype="f4").reshape(2, 2, 3)
    )
    source = written(
        {
            "day": [datetime.date(2020, 1, 2)] * 2,
            "text": pa.array(["a", "b"]).dictionary_encode(),
            "ids": [[1], []],
            "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
            "tensor": tensors,
            "objects": [[{"box": [0.5], "kind": "cat"}], []],
            "price": [decimal.Decimal("1.10")] * 2,
        }
    )
    assert source.schema == {
        "day": bm.Fixed("datetime64[D]"),
        "text": bm.Fixed("bytes"),
        "ids": bm.VarLen("int64"),
        "pair": bm.Fixed("int8", (2,)),
        "tensor": bm.Fixed("float32", (2, 3)),
        "objects/box": bm.Sequence(bm.VarLen("float64")),
        "objects/kind": bm.VarLen("bytes"),
        "price": bm.Fixed("float64"),
    }
    assert source[1]["tensor"].tolist() == [[6, 7, 8], [9, 10, 11]]
    assert source[0]["price"] == 1.1


def test_a_missing_integer_needs_its_flag_or_a_default(written):
    table = {"n": [1, None], "x": [None, 0.5]}
    assert list(written(table).schema) == ["n", "n/valid", "x"]
    assert written(table, columns={"n": bm.Fixed("int8", default=-1)})[:]["n"].tolist() == [1, -1]
    assert np.isnan(written(table, columns={"n": bm.Fixed("float32")})[1]["n"])
    for lone in (lambda: written(table, columns=["n"]), lambda: written(table).select(["n"])):
        with pytest.raises(bm.SchemaError, match=r"row 1, column \"n\".*n/valid"):
            lone()[:]


def test_specs_pad_cut_and_shape_lists(written):
    specs = {"ids": bm.VarLen("int32", max_len=2, pad=-1, lengths="n"), "xy": bm.Fixed("f4", (2,))}
    batch = written({"ids": [[1, 2, 3], [4]], "xy": [[1, 2], [3, 4]]}, columns=specs)[:]
    assert {name: column.tolist() for name, column in batch.items()} == {
        "ids": [[1, 2], [4, -1]],
        "xy": [[1, 2], [3, 4]],
        "n": [2, 1],
    }
    with pytest.raises(bm.SchemaError, match="row 1"):
        written({"xy": [[1, 2], [3]]}, columns={"xy": specs["xy"]})[:]
    with pytest.raises(bm.SchemaError, match="300"):
        written({"n": [300]}, columns={"n": bm.Fixed("int8")})[:]
    with pytest.raises(bm.SchemaError, match="no column 'idz'.*'ids'"):
        written({"ids": [1]}, columns=["idz"])


def test_a_decimal_that_float64_would_round_needs_a_cast(written):
    source = written({"d": [decimal.Decimal("12345678901234567890.12")]})
    with pytest.raises(bm.SchemaError, match="row 0"):
        source[:]
    assert source.select(["d"], "float64")[0]["d"] == 12345678901234567890.12


def test_files_whose_columns_differ_in_order_width_and_number(written):
    seconds = pa.array([1], pa.timestamp("ms"))
    source = written(
        {"a": pa.array([1], pa.int8()), "t": seconds, "s": pa.nulls(1), "l": [[]]},
        {"a": pa.array([], pa.int16())},
        {"t": seconds.cast(pa.timestamp("us")), "a": [2**40], "s": ["x"], "l": [[2]], "new": [7]},
    )
    assert values_of(source[:]) == {
        "a": [1, 2**40],
        "t": [1000, 1000],
        "s": [None, b"x"],
        "l": [[], [2]],
        "new": [None, 7],
    }
    assert [file.rows for file in source.files] == [1, 0, 1]


def test_a_column_that_cannot_be_read_leaves_the_others(written):
    tables = {"a": [1], "b": [1]}, {"a": [2], "b": ["x"]}
    assert written(*tables, columns=["a"])[:]["a"].tolist() == [1, 2]
    assert written(*tables).select(["a"])[:]["a"].tolist() == [1, 2]
    with pytest.raises(bm.UnsupportedError, match=r"1\.\w+: column 'b' is.*bytes.*but.*int64"):
        written(*tables)[:]
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    assert bm.Arrow(pa.table({"u": union, "a": [3]}), ["a"])[0]["a"] == 3


def test_a_pickle_and_a_state_go_on_with_the_same_rows(written):
    table = pa.table({"id": np.arange(5000), "ids": [[n] * (n % 5) for n in range(5000)]})
    source = written(table.slice(0, 3000), table.slice(3000))
    assert_holds(copy := pickle.loads(pickle.dumps(source)), table)
    loader, seen = bm.Loader(source, 64, shuffle=True, even=False), []
    for batch, _ in zip(loader, range(20), strict=False):
        seen += batch["id"].tolist()
        state = saved(loader)
    for rank in range(3):
        loader = bm.Loader(copy, 50, shuffle=True, rank=rank, world_size=3, even=False)
        loader.load_state_dict(state)
        seen += [n for batch in loader for n in batch["id"].tolist()]
    assert sorted(seen) == list(range(5000))


def test_lists_are_packed_and_pooled(written):
    source = written({"tokens": [[n] * (n % 7 + 1) for n in range(1, 99)], "kind": ["a", "b"] * 49})
    packed = source.pack("tokens", 16)[:]
    assert np.bincount(packed["tokens"].ravel())[1:].tolist() == [n % 7 + 1 for n in range(1, 99)]
    assert list(map(len, bm.Pools.by_column(source, "kind").values())) == [49, 49]
    assert list(map(len, bm.Pools.by_length(source, "tokens", [4]).values())) in (
        [42, 56],
        [56, 42],
    )


def test_a_table_in_memory_is_shared_and_kept_alive():
    values = np.arange(9)
    source = bm.Arrow(pa.table({"x": values}))
    values[3] = -1
    del values
    assert source[3]["x"] == -1


@pytest.mark.parametrize("window", [None, "1MB"])
def test_many_narrow_columns_shuffle_row_by_row(window, tmp_path):
    ids = np.arange(60_000)
    kinds = ["i1", "i2", "f4", "i8", "f8", "bool"]
    narrow = {kind: pa.array((ids % 101).astype(kind), mask=ids % 7 == 0) for kind in kinds}
    table = pa.table({"id": ids, "word": (ids % 5).astype(str), **narrow})
    pq.write_table(table, tmp_path / "a.parquet", 25_000, data_page_size=9000)
    source, seen = bm.Parquet(tmp_path / "a.parquet"), []
    for batch in bm.Loader(source, 999, shuffle=True, shuffle_window=window):
        assert values_of(batch) == values_of(source[batch["id"]])
        seen += batch["id"].tolist()
    assert sorted(seen) == ids.tolist()
