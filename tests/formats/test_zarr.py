"""Stores that zarr-python and tensorstore wrote. Their axes and views are tested with HDF5's."""

import json
import os
import pickle
import random
import shutil
import zipfile

import numpy as np
import pytest
import tensorstore
import zarr

import batchmill as bm
from support.arrays import NUMERIC, assert_reads, objects, random_values
from support.fields import write_zarr

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
VALUES = np.arange(240, dtype="i4").reshape(12, 20)


@pytest.mark.parametrize("dtype", NUMERIC)
def test_every_type_reads_as_zarr_reads_it(tmp_path, dtype):
    rng = np.random.default_rng(NUMERIC.index(dtype))
    path = write_zarr(rng, tmp_path / "a", {"g/x": random_values(rng, dtype, (11, 3, 4))})
    source = pickle.loads(pickle.dumps(bm.open(path)))
    assert isinstance(source, bm.Zarr)
    assert_reads(source, {"g/x": zarr.open_array(path / "g/x")[:]})


@pytest.mark.parametrize("version", [2, 3])
def test_text_times_scalars_attributes_and_missing_chunks(tmp_path, version):
    root = zarr.open_group(tmp_path / "a", mode="w", zarr_format=version, attributes={"n": [1, 2]})
    words, times = ["é", "", "three"], np.array([0, 5, 9], "M8[s]")
    root.create_array("words", shape=3, chunks=2, dtype=str)[:] = words
    root.create_array("times", data=times)
    root.create_array("one", shape=(), dtype="f4")[()] = 1.5
    root.create_array("holes", shape=3, chunks=1, dtype="f4", fill_value=np.nan)[1] = 2
    expected = {"words": objects(words), "times": times, "one": np.full(3, 1.5, "f4")}
    expected |= {"holes": np.array([np.nan, 2, np.nan], "f4"), "@n": np.array([[1, 2]] * 3)}
    assert_reads(bm.Zarr(tmp_path / "a", list(expected)), expected)


@pytest.mark.parametrize("location", ["start", "end"])
def test_shards_of_tensorstore_and_a_store_that_is_one_array(tmp_path, location):
    inner = {"chunk_shape": [2, 5], "codecs": [{"name": "gzip"}], "index_location": location}
    metadata = {
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [8, 10]}},
        "codecs": [{"name": "sharding_indexed", "configuration": inner}],
    }
    spec = {"driver": "zarr3", "kvstore": f"file://{tmp_path}/a/", "metadata": metadata}
    array = tensorstore.open(spec, create=True, dtype="int32", shape=VALUES.shape).result()
    array[2:] = VALUES[2:]
    assert_reads(bm.Zarr(tmp_path / "a"), {"data": array.read().result()})


def test_zipped_stores_and_globs(tmp_path):
    for n in range(2):
        with zarr.storage.ZipStore(tmp_path / f"{n}.zarr.zip", mode="w") as store:
            zarr.create_array(store, name="x", data=VALUES + n, chunks=(5, 7))
    source = bm.open(tmp_path / "*.zip")
    assert_reads(source, {"x": np.concatenate([VALUES, VALUES + 1])})
    assert [file.rows for file in source.files] == [12, 12]


@pytest.fixture
def sharded(tmp_path):
    zarr.create_array(tmp_path / "a", name="x", data=VALUES, chunks=(2, 10), shards=(6, 20))
    return tmp_path / "a"


def test_a_cut_shard_or_chunk_and_bad_json_are_named(sharded, tmp_path):
    os.truncate(shard := sharded / "x/c/1/0", shard.stat().st_size - 9)
    with pytest.raises(bm.CorruptDataError, match="a, array 'x', shard 'c/1/0': it is cut"):
        bm.Zarr(sharded)
    (sharded / "x/zarr.json").write_text('{"shape": [')
    with pytest.raises(bm.CorruptDataError, match="a/x: its Zarr metadata is damaged"):
        bm.Zarr(sharded)
    zarr.create_array(tmp_path / "b", name="x", data=VALUES, chunks=(2, 10))
    for size in (20, 0):
        os.truncate(tmp_path / "b/x/c/3/1", size)
        with pytest.raises(bm.CorruptDataError, match=r"b, array 'x'.*chunk \[3, 1\]"):
            bm.Zarr(tmp_path / "b")[6]


def test_a_chunk_that_goes_or_cannot_be_read_is_never_the_fill_value(sharded):
    source = bm.Zarr(sharded)
    (sharded / "x/c/1/0").unlink()
    with pytest.raises((OSError, bm.CorruptDataError), match="c/1/0"):
        source[:]
    (sharded / "x/c/1/0").symlink_to("nowhere")
    with pytest.raises(OSError, match="c/1/0"):
        bm.Zarr(sharded)[:]


def test_a_codec_that_is_not_read_is_named(tmp_path):
    zarr.create_array(tmp_path / "a", data=VALUES, zarr_format=2, compressors={"id": "bz2"})
    with pytest.raises(bm.UnsupportedError, match="the codec 'bz2'"):
        bm.Zarr(tmp_path / "a")


ODD = [None, True, -1, 0, 3, 2**63, 1.5, "", "x", "<U0", "|O", [], [0], [1, 1, 1], [2**40] * 2, {}]


def mutate(choose, node):
    key = choose.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if node[key] and isinstance(node[key], dict | list) and choose.random() < 0.8:
        mutate(choose, node[key])
    elif choose.random() < 0.2:
        del node[key]
    else:
        node[key] = choose.choice(ODD)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(6))
def test_mutated_metadata_and_objects_give_our_errors_or_rows(tmp_path, seed):
    choose = random.Random(seed)
    good = write_zarr(np.random.default_rng(seed), tmp_path / "good", {"x": VALUES}) / "x"
    files = sorted(
        path for path in shutil.copytree(good, tmp_path / "a").rglob("*") if path.is_file()
    )
    document = next(path for path in files if path.name in ("zarr.json", ".zarray"))
    refused = 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 150))):
        path = document if choose.random() < 0.7 else choose.choice(files)
        data = bytearray(before := path.read_bytes())
        if path == document:
            mutate(choose, meta := json.loads(before))
            data = json.dumps(meta).encode()
        else:
            data[choose.randrange(len(data))] ^= 1 << choose.randrange(8)
        path.write_bytes(data)
        try:
            bm.Zarr(tmp_path / "a")[:3]
        except bm.Error as error:
            assert str(tmp_path / "a") in str(error)
            refused += 1
        path.write_bytes(before)
    assert refused > 20


def test_fills_of_times_and_of_bytes_are_those_of_zarr(tmp_path):
    root = zarr.open_group(tmp_path / "a", mode="w", zarr_format=2)
    root.create_array("t", shape=2, chunks=1, dtype="M8[s]", fill_value=None)[0] = "2020-01-01"
    root.create_array("b", shape=2, chunks=1, dtype="S3", fill_value=b"abc")[0] = b"x"
    batch = bm.Zarr(tmp_path / "a")[:]
    np.testing.assert_array_equal(batch["t"], np.array(["2020-01-01", "NaT"], "M8[s]"))
    assert batch["b"].tolist() == root["b"][:].tolist() == [b"x", b"abc"]


@pytest.mark.filterwarnings("ignore:Numcodecs")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("codec", ["zstd", "numcodecs.zlib", "gzip"])
def test_strings_under_a_checksum(tmp_path, codec, order):
    codecs = [{"name": codec, "configuration": {"level": 1}}, zarr.codecs.Crc32cCodec()][::order]
    words = ["é", "", "three" * 99]
    zarr.create_array(tmp_path / "a", shape=3, chunks=2, dtype=str, compressors=codecs)[:] = words
    assert_reads(bm.Zarr(tmp_path / "a"), {"data": objects(words)})


def test_a_store_in_a_zip_that_deflates_its_chunks_once_more(tmp_path):
    root = zarr.open_group(tmp_path / "a", mode="w")
    root.create_array("packed", data=VALUES, chunks=(5, 8))
    root.create_array("plain", data=VALUES, chunks=(5, 8), compressors=None)
    root.create_array("words", shape=12, chunks=5, dtype=str)[:] = words = [*"abcdefghijkl"]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number, path in enumerate(sorted((tmp_path / "a").rglob("*"))):
            archive.write(path, path.relative_to(tmp_path / "a"), 8 if number % 3 else 0)
    expected = {"packed": VALUES, "plain": VALUES, "words": objects(words)}
    assert_reads(bm.open(tmp_path / "a.zip"), expected)


def test_stores_and_groups_of_several_splits_are_read_only_as_a_list(tmp_path):
    for split in ("train", "test"):
        zarr.create_array(tmp_path / f"{split}.zarr", data=VALUES)
        zarr.open_group(tmp_path / "both", mode="a").create_array(f"{split}/x", data=VALUES)
    with pytest.raises(ValueError, match="several splits"):
        bm.Zarr(tmp_path / "*.zarr")
    with pytest.raises(ValueError, match="several splits"):
        bm.Zarr(tmp_path / "both", groups="*")
    assert len(bm.Zarr(tmp_path / "both", groups=["train", "test"])) == 24
