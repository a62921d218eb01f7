"""Tar shards, folders of images and TFDS folders in a bucket."""

import json
import pickle
import subprocess

import numpy as np
import pytest

import batchmill as bm
from batchmill import images
from batchmill.cli.main import main
from support.numbered import write_numbered
from support.pictures import encoded, pixels


@pytest.fixture
def photos(tmp_path):
    for n in range(60):
        path = tmp_path / "photos" / f"class {n % 3}" / ("deep+er" * (n % 2)) / f"{n}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(pixels(90, 90, seed=n), "JPEG") * (n != 5))
    return tmp_path / "photos"


def epoch(source, column):
    view = source.images(column, [images.RandomResizedCrop(8)], on_error="zeros")
    loader = bm.Loader(view, 16, shuffle=True, shuffle_window="1GB")
    return np.concatenate([batch[column] for batch in loader])


@pytest.mark.parametrize("ending", ["", "/*/**/*.jpg"])
def test_a_remote_folder_reads_as_a_local_one(cloud, photos, ending):
    url = cloud.upload(photos, "photos")
    local, remote = bm.Files(photos), pickle.loads(pickle.dumps(bm.open(url + ending)))
    assert remote.classes == local.classes
    assert remote[:]["data"].tolist() == local[:]["data"].tolist()
    assert remote[:]["label"].tolist() == local[:]["label"].tolist()
    assert remote[0]["path"].decode() == f"{url}/class 0/0.jpg"
    assert np.array_equal(epoch(remote, "data"), epoch(local, "data"))


def test_a_folder_is_fetched_once_with_a_cache_and_a_replaced_file_is_seen(cloud, photos, tmp_path):
    url = cloud.upload(photos, "photos")
    plain, cached = bm.Files(url), bm.Files(url, disk_cache=bm.DiskCache(tmp_path / "c", "100MB"))
    first = epoch(cached, "data")
    cloud.sent()
    assert np.array_equal(epoch(cached, "data"), first)
    assert cloud.sent() == 0
    cloud.put("photos/class 0/0.jpg", b"other")
    with pytest.raises(bm.CorruptDataError, match="0.jpg: the object was replaced"):
        plain[0]


@pytest.mark.parametrize("publish", [False, True])
@pytest.mark.parametrize("packing", ["-cf", "-czf"])
def test_remote_shards_read_as_local_ones(cloud, photos, tmp_path, packing, publish):
    (shards := tmp_path / "shards").mkdir()
    for n in range(3):
        tar = ["tar", "--sort=name", packing, shards / f"{n}.tar", f"class {n}"]
        subprocess.run(tar, cwd=photos, check=True)
    if publish:
        assert main(["index", str(shards), "--publish"]) == 0
    url = cloud.upload(shards, "shards")
    cloud.sent()
    remote = bm.open(url + "/{0..2}.tar")
    assert (cloud.sent() < 30_000) == publish
    assert list(remote) == list(bm.Tar(shards))
    assert np.array_equal(epoch(remote, "jpg"), epoch(bm.Tar(shards), "jpg"))


def test_a_tfds_folder_in_a_bucket_and_on_the_web(cloud, tmp_path):
    (folder := tmp_path / "set").mkdir()
    write_numbered(folder / "set-train.tfrecord-00000-of-00001", 3)
    info = {"name": "set", "splits": [{"name": "train", "shardLengths": ["3"]}]}
    features = {"featuresDict": {"features": {"n": {"classLabel": {"numClasses": "3"}}}}}
    (folder / "dataset_info.json").write_text(json.dumps(info))
    (folder / "features.json").write_text(json.dumps(features))
    for url in (cloud.upload(folder, "set"), cloud.on_the_web(folder, "set")):
        source = bm.open(url, split="train")
        assert (source[:]["n"].tolist(), source.classes) == ([0, 1, 2], ["0", "1", "2"])
