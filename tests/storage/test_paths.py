import os

import pytest

import batchmill as bm
from support.numbered import write_numbered


def names(paths):
    return [os.path.basename(file.path) for file in bm.TFRecord(paths).files]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "données [v2] @3"
    folder.mkdir()
    for name in ["b *.rec", "a[1].rec", "日本.rec"]:
        write_numbered(folder / name, 2)
    for side in ["_SUCCESS", ".b.rec.crc", "a.rec.idx", "a.tfindex", "README.md", "info.json"]:
        (folder / side).write_text("0 30\n")
    (folder / "_temporary").mkdir()
    return folder


@pytest.mark.parametrize("ending", ["", "/", "/*", "/*.rec*", "/**/*.rec"])
def test_folders_and_globs_give_sorted_data_files(folder, ending):
    assert names(f"{folder}{ending}") == ["a[1].rec", "b *.rec", "日本.rec"]


def test_a_list_keeps_its_order_and_a_name_that_exists_is_no_pattern(folder):
    given = [folder / "日本.rec", str(folder / "a[1].rec"), folder / "日本.rec"]
    assert names(given) == ["日本.rec", "a[1].rec", "日本.rec"]


def test_a_shard_spec_needs_every_shard(tmp_path):
    for shard in range(3):
        write_numbered(tmp_path / f"train-0000{shard}-of-00003.gz", 1, shard, "gzip")
    assert bm.TFRecord(tmp_path / "train@3.gz")[:]["n"].tolist() == [0, 1, 2]
    (tmp_path / "train-00001-of-00003.gz").unlink()
    with pytest.raises(FileNotFoundError, match="train-00001-of-00003"):
        bm.TFRecord(tmp_path / "train@3.gz")


@pytest.mark.parametrize("name", ["missing", "missing-*", ""])
def test_no_file_is_an_error_even_when_skipping(tmp_path, name):
    with pytest.raises(FileNotFoundError, match=tmp_path.name):
        bm.TFRecord(tmp_path / name, on_error="skip")


def test_a_url_of_an_unknown_kind_is_told_the_known_ones():
    with pytest.raises(ValueError, match=r"hdfs://127.0.0.1/a-\*: .* s3://, gs://"):
        bm.TFRecord("hdfs://127.0.0.1/a-*")


def test_braces_stand_for_names_unless_a_file_has_them(tmp_path):
    for name in ("a8", "a9", "a10", "b08", "b09", "c{1,2}", "c1", "c2"):
        write_numbered(tmp_path / name, 1)
    assert names(tmp_path / "a{8..10}") == ["a8", "a9", "a10"]
    assert names(tmp_path / "{b0,a}{9..8}") == ["b09", "b08", "a9", "a8"]
    assert names(tmp_path / "c{1,2}") == ["c{1,2}"]
    with pytest.raises(FileNotFoundError, match="b10"):
        names(tmp_path / "b{08..10}")
    with pytest.raises(ValueError, match="at most"):
        names(tmp_path / "a{0..99999999999999}")


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="regular files"):
        bm.TFRecord(tmp_path / "pipe")


def test_a_relative_path_survives_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = bm.TFRecord(write_numbered("a", 3))
    source.select(["n"]).close()
    monkeypatch.chdir("/")
    assert source[2]["n"] == 2
