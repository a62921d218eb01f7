import pickle

import h5py
import numpy as np
import pytest
import torch

import batchmill as bm
from support.launch import launch

pytestmark = pytest.mark.integration

ROWS = np.arange(10)
ARRAYS = {
    "int8": ROWS.astype(np.int8),
    "uint64": ROWS.astype(np.uint64) + np.uint64(2**63),
    "float16": ROWS.astype(np.float16) / 4,
    "bool": ROWS % 3 == 0,
    "images": np.arange(60, dtype=np.uint8).reshape(10, 2, 3),
    "masks": np.arange(30).reshape(10, 3) % 4 == 0,
    "one wide": ROWS[:, None].astype(np.float32),
    "none wide": np.zeros((10, 0), np.float32),
    "nanoseconds": ROWS.astype("datetime64[ns]"),
    "days": ROWS.astype("datetime64[D]"),
    "hours": ROWS.astype("timedelta64[h]"),
    "spans": np.arange(20).reshape(10, 2).astype("datetime64[ms]"),
}
RECORDS = [
    {"ids": list(range(row % 4 + 1)), "name": b"\xff\0" * row, "tags": [b"t"] * (row % 3 + 1)}
    for row in range(10)
]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """What one local Ray made of each source."""
    folder = tmp_path_factory.mktemp("ray")
    with h5py.File(folder / "rows.h5", "w") as file:
        file.create_dataset("row", data=np.arange(1000), chunks=(70,), compression="gzip")
    for shard, records in enumerate([RECORDS[:3], [], RECORDS[3:]]):
        with bm.TFRecordWriter(folder / f"{shard}.tfrecord", compression="gzip") as writer:
            for record in records:
                writer.write(record)
    torch.save(
        {"x": torch.arange(10, dtype=torch.bfloat16), "row": torch.arange(10)}, folder / "x.pt"
    )

    chunked, records = bm.HDF5(folder / "rows.h5"), bm.TFRecord(folder / "*.tfrecord")
    sources = {
        "chunked": chunked,
        "view": chunked.subset(np.arange(999, 0, -7)),
        "empty": chunked.subset([]),
        "arrays": bm.Arrays(ARRAYS),
        "complex": bm.Arrays({"z": ROWS + 2j}),
        "bfloat16": bm.Arrays(folder / "x.pt"),
        "records": records,
        "padded": bm.TFRecord(folder / "*.tfrecord", {"ids": bm.VarLen("int32", pad=-1)}),
        "nested": records.select(["ids", "name"]).windows(2),
        "too fine": bm.Arrays({"t": ROWS.astype("datetime64[ps]")}),
        "pools": bm.Pools({"a": chunked}),
    }
    (folder / "sources.pickle").write_bytes(pickle.dumps(sources))
    launch("read_with_ray.py", folder)
    return pickle.loads((folder / "outcomes.pickle").read_bytes())


def plain(value):
    return [plain(each) for each in value] if isinstance(value, np.ndarray | list) else value


def column(outcome, name):
    return [row for batch in outcome["batches"] for row in plain(batch[name])]


def test_tasks_read_disjoint_ranges_of_whole_blocks(outcomes):
    assert column(outcomes["chunked"], "row") == list(range(1000))
    assert outcomes["chunked"]["count"] == 1000
    assert [batch["row"][0] for batch in outcomes["chunked"]["batches"]] == [0, 350, 700]


def test_views_give_their_rows(outcomes):
    assert column(outcomes["view"], "row") == list(range(999, 0, -7))
    assert (outcomes["empty"]["count"], column(outcomes["empty"], "row")) == (0, [])


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_keep_their_values_and_numbers_their_type(outcomes, name):
    assert column(outcomes["arrays"], name) == plain(ARRAYS[name])
    if ARRAYS[name].dtype.kind not in "mM" and ARRAYS[name].size:
        assert outcomes["arrays"]["batches"][0][name].dtype == ARRAYS[name].dtype


def test_numbers_that_arrow_lacks_are_widened_or_split(outcomes):
    assert column(outcomes["complex"], "z") == [[row, 2] for row in range(10)]
    assert column(outcomes["bfloat16"], "x") == list(range(10))
    assert outcomes["bfloat16"]["batches"][0]["row"].dtype == np.int64


@pytest.mark.parametrize("name", RECORDS[0])
def test_lists_and_bytes_keep_their_values(outcomes, name):
    assert column(outcomes["records"], name) == [record[name] for record in RECORDS]


def test_padded_and_nested_lists_keep_their_values(outcomes):
    unpadded = [[n for n in row if n != -1] for row in column(outcomes["padded"], "ids")]
    assert unpadded == [record["ids"] for record in RECORDS]
    for name in ("ids", "name"):
        pairs = [[RECORDS[row][name], RECORDS[row + 1][name]] for row in range(9) if row != 2]
        assert column(outcomes["nested"], name) == pairs


def test_what_ray_cannot_hold_is_refused_before_any_task(outcomes):
    with pytest.raises(bm.UnsupportedError, match="'t' holds datetime64.ps."):
        raise outcomes["too fine"]
    with pytest.raises(TypeError, match="one Dataset for each pool"):
        raise outcomes["pools"]
