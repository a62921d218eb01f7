"""Zarr stores, groups and cells in a bucket."""

import pickle
import zipfile

import numpy as np
import pytest
import zarr

import batchmill as bm
from support.arrays import assert_reads, random_values
from support.fields import write_hdf5, write_zarr

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")


@pytest.mark.parametrize("seed", range(6))
def test_groups_windows_and_patches_read_as_local_ones(cloud, tmp_path, seed):
    rng = np.random.default_rng(seed)
    arrays = {f"g{n}/x": random_values(rng, "f4", (6 + n, 4, 5)) for n in range(2)}
    path = (write_zarr if seed else write_hdf5)(rng, tmp_path / "a", arrays)
    remote = pickle.loads(pickle.dumps(bm.open(cloud.upload(path, "a"), groups="g*")))
    for view in (lambda s: s.windows({"x": [-1, 2]}, pad=0), lambda s: s.patches((2, 3))):
        assert_reads(view(remote), view(bm.open(path, groups="g*"))[:])


@pytest.mark.parametrize("version", [2, 3])
def test_a_web_server_gives_a_consolidated_store_with_holes(cloud, tmp_path, version):
    root = zarr.open_group(tmp_path / "a", mode="w", zarr_format=version)
    root.create_array("x", shape=6, chunks=2, dtype="i4", fill_value=7)[2:4] = [1, 2]
    zarr.consolidate_metadata(tmp_path / "a")
    source = bm.Zarr(cloud.on_the_web(tmp_path / "a", "a"))
    assert source[:]["x"].tolist() == [7, 7, 1, 2, 7, 7]


def test_a_patch_fetches_only_its_chunks_of_a_shard(cloud, tmp_path):
    values = np.random.default_rng(0).integers(0, 256, (1, 2048, 2048), "u1")
    zarr.create_array(tmp_path / "a", data=values, chunks=(1, 256, 256), shards=values.shape)
    patches = bm.Zarr(cloud.upload(tmp_path / "a", "a")).patches((256, 256))
    cloud.sent()
    assert np.array_equal(patches[9]["data"], values[0, 256:512, 256:512])
    assert cloud.sent() < 2 * 256 * 256


def test_a_read_that_fails_is_never_the_fill_value(cloud, tmp_path):
    zarr.create_array(tmp_path / "a", data=np.arange(1, 7), chunks=(2,))
    url, once = cloud.on_the_web(tmp_path / "a", "a"), {"max_retries": 0}
    source = bm.Zarr(url, storage_options=once)
    cloud.link.fault = lambda request: "503" if request.target.endswith("c/1") else None
    with pytest.raises(OSError, match="c/1"):
        source[:]
    with pytest.raises(OSError, match="c/1"):
        bm.Zarr(url, storage_options=once, on_error="skip")
    private = cloud.upload(tmp_path / "a", "a").replace(
        "s3:/", f"http://127.0.0.1:{cloud.link.port}"
    )
    with pytest.raises(PermissionError):
        bm.Zarr(private)


@pytest.mark.parametrize("query", [None, "", "?version=1"])
def test_marks_in_the_names_of_a_store_and_its_groups_are_only_letters(cloud, tmp_path, query):
    root, names = zarr.open_group(tmp_path / "a", mode="w"), ["a[0]/x", "b#1/x", "c d/x"]
    for name in names:
        root.create_array(name, data=np.arange(4), chunks=(2,))
    zarr.consolidate_metadata(tmp_path / "a")
    if query is None:
        url = cloud.upload(tmp_path / "a", "run[1]#.zarr")
    else:
        url = cloud.on_the_web(tmp_path / "a", "a b").replace(" ", "%20") + query
    assert_reads(bm.Zarr(url), dict.fromkeys(names, np.arange(4)))


def test_damage_in_a_large_npz_member_is_found_from_the_pieces(cloud, tmp_path):
    np.savez(path := tmp_path / "a.npz", x=np.zeros((17 << 10, 1024), np.uint8))
    with path.open("r+b") as file:
        file.seek(9 << 20)
        file.write(b"\1")
    with pytest.raises(bm.CorruptDataError, match="a.npz.*CRC-32"):
        list(bm.Loader(bm.Arrays(cloud.upload(path, "a.npz")), 4096, shuffle=True))


def test_a_deflated_zip_has_its_checksums_compared(cloud, tmp_path):
    values = np.arange(64, dtype="u1")
    zarr.create_array(store := tmp_path / "a.zarr", data=values, chunks=(32,), compressors=None)
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, False, 0) as file:
        for name in ("zarr.json", "c/0", "c/1"):
            file.write(store / name, name)
    assert_reads(bm.Zarr(cloud.upload(path, "sound.zip")), {"data": values})
    path.write_bytes(path.read_bytes().replace(values[40:48].tobytes(), bytes(8)))
    for damaged in (path, cloud.upload(path, "damaged.zip")):
        with pytest.raises(bm.CorruptDataError, match="zip.*CRC-32"):
            bm.Zarr(damaged)[:]
