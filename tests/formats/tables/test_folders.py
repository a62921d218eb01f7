"""Partitions, the folders of Hugging Face, and those of tables that keep a log."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import batchmill as bm
from batchmill.cli.main import main
from support.pictures import encoded, pixels
from support.tables import values_of


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.fixture
def datasets(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    return datasets


def test_partition_folders_are_columns(tmp_path):
    write(tmp_path / "year=2020/zip=007/a.parquet", x=[1, 2])
    write(tmp_path / "year=-3/zip=a%2Fb/a.parquet", x=[3])
    write(tmp_path / "year=__HIVE_DEFAULT_PARTITION__/zip=8/a.parquet", x=[4])
    for name in ("_SUCCESS", "_metadata", "_common_metadata", ".a.parquet.crc"):
        (tmp_path / name).touch()
    expected = {
        "x": [3, 1, 2, 4],
        "year": [-3, 2020, 2020, None],
        "zip": [b"a/b", *[b"007"] * 2, b"8"],
    }
    for source in (bm.open(tmp_path), bm.open(tmp_path / "**/*.parquet")):
        assert values_of(source[:]) == expected
    assert main(["verify", str(tmp_path)]) == main(["index", str(tmp_path), "--publish"]) == 0
    assert values_of(bm.open(tmp_path)[:]) == expected


def test_a_repository_opens_one_split_at_a_time(tmp_path):
    for split, first in (("train", 0), ("validation", 10), ("test", 20)):
        for shard in range(2):
            write(tmp_path / f"data/{split}-0000{shard}-of-00002.parquet", x=[first + shard])
    (tmp_path / "README.md").write_text("# A card")
    (tmp_path / "banner.png").write_bytes(encoded(pixels(4, 4)))
    assert bm.open(tmp_path, split="validation")[:]["x"].tolist() == [10, 11]
    with pytest.raises(ValueError, match="split="):
        bm.open(tmp_path)
    with pytest.raises(ValueError, match="no file is of the split 'other'"):
        bm.Parquet(tmp_path, split="other")
    (tmp_path / "data/train-00001-of-00002.parquet").unlink()
    with pytest.raises(ValueError, match="missing: .*train-00001"):
        bm.Parquet(tmp_path, split="train")


@pytest.mark.parametrize(
    "log", ["_delta_log/00000000000000000000.json", "metadata/v1.metadata.json"]
)
def test_a_table_with_a_log_is_refused(log, tmp_path):
    write(tmp_path / "part-0.parquet", x=[1])
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).write_text("{}")
    with pytest.raises(bm.UnsupportedError, match="list of the live ones"):
        bm.open(tmp_path)
    assert len(bm.Parquet([tmp_path / "part-0.parquet"])) == 1


def test_saved_sets_have_their_classes_tensors_and_order(datasets, tmp_path):
    features = datasets.Features(
        label=datasets.ClassLabel(names=["cat", "dog"]), grid=datasets.Array2D((2, 2), "int16")
    )
    grids = np.arange(20).reshape(5, 2, 2)
    whole = datasets.Dataset.from_dict({"label": [0, 1, 1, -1, 0], "grid": grids}, features)
    datasets.DatasetDict(train=whole, test=whole.select([1])).save_to_disk(tmp_path / "saved")
    whole.to_parquet(tmp_path / "a.parquet")
    loaded = datasets.load_from_disk(tmp_path / "saved")
    loaded["train"].map(lambda row: {"label": 0})
    assert list(tmp_path.glob("saved/train/cache-*.arrow"))
    for source in (
        bm.open(tmp_path / "saved", split="train"),
        bm.open(tmp_path / "saved/train"),
        bm.open(tmp_path / "a.parquet"),
        bm.Arrow(loaded, split="train"),
    ):
        assert source.classes == ["cat", "dog"]
        assert source[:]["label"].tolist() == [0, 1, 1, -1, 0]
        assert np.array_equal(source[:]["grid"], grids)
    shuffled = whole.shuffle(1).select([0, 2, 3])
    assert bm.Arrow(shuffled)[:]["grid"].tolist() == list(shuffled["grid"])
    with pytest.raises(ValueError, match="split="):
        bm.open(tmp_path / "saved")


def test_classes_are_renumbered_between_files_but_not_minus_one(datasets, tmp_path):
    for number, names in enumerate([["cat", "dog"], ["dog", "cat"]]):
        features = datasets.Features(label=datasets.ClassLabel(names=names))
        datasets.Dataset.from_dict({"label": [0, -1]}, features).to_parquet(
            tmp_path / f"{number}.pq"
        )
    source = bm.Parquet(tmp_path / "*.pq")
    assert (source.classes, source[:]["label"].tolist()) == (["cat", "dog"], [0, -1, 1, -1])


def test_images_are_in_their_struct_or_in_the_file_that_it_names(tmp_path):
    pictures = [pixels(5, 6, seed=seed) for seed in range(3)]
    (tmp_path / "1.png").write_bytes(encoded(pictures[1]))
    rows = [{"bytes": encoded(picture), "path": None} for picture in pictures]
    write(tmp_path / "a.parquet", image=rows)
    rows[1] = {"bytes": None, "path": "1.png"}
    write(tmp_path / "b.parquet", image=rows)
    for name in ("a.parquet", "b.parquet"):
        source = bm.Parquet(tmp_path / name).images("image", layout="HWC")
        assert np.array_equal(source[:]["image"], pictures)
    write(tmp_path / "in/c.parquet", image=[rows[0], {"bytes": None, "path": "../1.png"}])
    with pytest.raises(bm.SchemaError, match="outside that folder"):
        bm.Parquet(tmp_path / "in").images("image")


def test_a_table_beside_images_does_not_hide_them(tmp_path):
    write(tmp_path / "metadata.parquet", file_name=["a.png", "b.png"])
    for name in ("a.png", "b.png"):
        (tmp_path / name).write_bytes(encoded(pixels(4, 4)))
    assert isinstance(bm.open(tmp_path), bm.Files)


def test_csv_is_left_to_a_library(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    with pytest.raises(bm.UnsupportedError, match=r"bm.Arrow\(polars.read_csv"):
        bm.open(tmp_path / "a.csv")
