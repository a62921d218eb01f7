import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import batchmill as bm
from support.pictures import encoded, pixels, source_of


@pytest.fixture
def photos():
    """A folder and a shard of ten images, two of which are bad."""
    Path("photos/cats").mkdir(parents=True)
    for n in range(10):
        data = encoded(np.full((400, 400, 3), 20 * n, np.uint8) + pixels(400, 400) % 2, "JPEG")
        bad = {3: b"<html>", 7: data[:-40] + b"\xff\xd9"}
        Path(f"photos/cats/{n}.jpg").write_bytes(bad.get(n, data))
    subprocess.run(["tar", "-c", "--sort=name", "-f", "photos.tar", "photos"], check=True)


@pytest.mark.parametrize("path", ["photos", "photos.tar"])
def test_verify_lists_every_bad_image(photos, path, reported):
    assert reported("verify", path)["ok"]
    (file,) = reported("verify", path, "--images", status=1)["files"]
    first, second = file["faults"]
    assert "3" in first.partition("no JPEG")[0]
    assert "7" in second.partition("damaged")[0]


@pytest.mark.parametrize(("path", "format"), [("photos", "Files"), ("photos.tar", "Tar")])
def test_head_draws_a_contact_sheet(photos, path, format, printed, reported):
    assert "it is no image" in printed("head", path, "--images", "out.png")
    sheet = np.asarray(Image.open("out.png"))
    assert sheet.shape == (320, 1280, 3)
    tiles = sheet[80::160, 80::160, 0].ravel()[:10]
    assert np.abs(tiles - np.array([0, 20, 40, 0, 80, 100, 120, 0, 160, 180])).max() <= 2
    assert (report := reported("inspect", path))["format"] == format
    assert report["rows"] == 10


def test_a_sheet_needs_images_and_never_replaces_an_input(clicks, printed, tmp_path):
    assert "no images" in printed("head", clicks, "--images", "out.png", status=1)
    ((path, _),) = source_of(tmp_path, image=[encoded(pixels(9, 9))]).files
    assert "another name" in printed("head", path, "--images", path, status=1)
    assert len(bm.open(path)) == 1


def test_tar_shards_are_indexed_and_a_cut_one_is_found(photos, reported):
    assert reported("index", "photos.tar")["rows"] == 10
    Path("cut.tar").write_bytes(Path("photos.tar").read_bytes()[:9000])
    assert "cut" in reported("verify", "cut.tar", status=1)["files"][0]["faults"][0]
