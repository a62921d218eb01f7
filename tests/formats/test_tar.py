import gzip
import io
import itertools
import pickle
import subprocess
import tarfile

import numpy as np
import pytest
import webdataset

import batchmill as bm
from support.pictures import decoded, encoded, pixels


def npy(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


def write(path, members, format=tarfile.USTAR_FORMAT):
    with tarfile.open(path, "w", format=format) as archive:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def numbered(path, rows):
    members = [(f"{n}.{field}", b"%d" % n) for n in range(rows) for field in ("cls", "txt")]
    return write(path, members)


def as_webdataset_reads(path):
    with open(path, "rb") as stream:
        files = webdataset.tariterators.tar_file_expander([{"url": "", "stream": stream}])
        samples = list(webdataset.tariterators.group_by_keys(files))
    return [
        {name: value for name, value in sample.items() if not name.startswith("__")}
        | {"__key__": sample["__key__"].encode(errors="surrogateescape")}
        for sample in samples
    ]


@pytest.mark.parametrize("name", ["shard.tar", "shard.tar.gz"])
def test_shards_that_webdataset_wrote(name, tmp_path):
    packs = name.endswith("gz")
    with open(tmp_path / name, "wb") as out, webdataset.TarWriter(out, compress=packs) as writer:
        for n in range(40):
            sample = {"jpg": pixels(9, 9, seed=n), "cls": n - 3, "npy": np.full((2, 3), n / 2)}
            writer.write({"__key__": f"é/{n:03}"} | sample | ({"json": {"n": n}} if n % 2 else {}))
    source, expected = bm.open(tmp_path / name), as_webdataset_reads(tmp_path / name)
    assert type(source) is bm.Tar
    assert source.schema == {
        "__key__": bm.Fixed("bytes"),
        "cls": bm.Fixed("int64"),
        "jpg": bm.Fixed("bytes"),
        "json": bm.Fixed("bytes"),
        "json/valid": bm.Fixed("bool"),
        "npy": bm.Fixed("float64", (2, 3)),
    }
    for row, sample in zip(pickle.loads(pickle.dumps(source)), expected, strict=True):
        assert (row["__key__"], row["jpg"]) == (sample["__key__"], sample["jpg"])
        assert (row["cls"], row["json"]) == (int(sample["cls"]), sample.get("json", b""))
        assert row["json/valid"] == ("json" in sample)
        assert np.array_equal(row["npy"], np.load(io.BytesIO(sample["npy"])))
    assert np.array_equal(source.images("jpg", layout="HWC")[7]["jpg"], decoded(expected[7]["jpg"]))


@pytest.mark.parametrize("format", ["gnu", "oldgnu", "posix", "ustar", "v7"])
def test_archives_that_gnu_tar_wrote(format, tmp_path):
    folder = tmp_path / "in" / ("short.d" if format == "v7" else "long." * 18) / ("x" * 30)
    folder.mkdir(parents=True)
    for n in range(5):
        (folder / f"ü {n}.seg.PNG").write_bytes(bytes([n]) * 512 * n)
        (folder / f"ü {n}.txt").write_text(str(n))
    (folder / "README").write_text("no dot, so no row")
    tar = ["tar", "-c", f"--format={format}", "--sort=name", "-f", "a.tar", "-C", "in", "."]
    subprocess.run(tar, cwd=tmp_path, check=True)
    rows = list(bm.Tar(tmp_path / "a.tar"))
    assert len(rows) == 5
    assert rows == as_webdataset_reads(tmp_path / "a.tar")


def test_shards_get_a_full_shuffle_a_length_and_an_exact_resume(tmp_path):
    for shard in range(4):
        members = [(f"{n}.cls", b"%d" % n) for n in range(50 * shard, 50 * shard + 50)]
        write(tmp_path / f"s-{shard:02}.tar", members)
    write(tmp_path / "s-04.tar", [])
    (tmp_path / "s-05.tar").touch()
    source = bm.Tar(tmp_path / "s-{00..05}.tar", ["cls"])
    loader, resumed = (bm.Loader(source, size, shuffle=True) for size in (20, 7))
    first = [n for batch in itertools.islice(loader, 1) for n in batch["cls"]]
    assert len(loader) == 10
    assert {n // 50 for n in first} == {0, 1, 2, 3}
    resumed.load_state_dict(loader.state_dict())
    assert sorted(first + [n for batch in resumed for n in batch["cls"]]) == list(range(200))


def test_arrays_in_any_order_and_of_varying_length(tmp_path):
    arrays = [np.arange(6 * n).reshape(n, 2, 3).astype(np.int16) for n in (2, 0, 3)]
    stored = [np.asfortranarray(arrays[0]), arrays[1], arrays[2].astype(">i2")]
    path = write(tmp_path / "a.tar", [(f"{n}.x.npy", npy(a)) for n, a in enumerate(stored)])
    assert bm.Tar(path).schema["x.npy"] == bm.VarLen("int16", shape=(2, 3))
    assert bm.Tar(path)[:]["x.npy"].tolist() == [array.tolist() for array in arrays]
    padded = bm.Tar(path, {"x.npy": bm.VarLen("float32", pad=-1, shape=(2, 3))})[:]["x.npy"]
    assert padded.shape == (3, 3, 2, 3)
    assert (padded[1] == -1).all()
    with pytest.raises(bm.SchemaError, match=r"record 1.*1.x.npy.*int16 \[0, 2, 3\]"):
        bm.Tar(path, {"x.npy": bm.Fixed("int16", (2, 2, 3))})[:]


def test_members_that_do_not_fit_are_named(tmp_path):
    members = [("a.cls", b"1\n"), ("b.txt", b"x"), ("c.cls", b"cat")]
    source = bm.Tar(write(tmp_path / "a.tar", members), ["cls"])
    assert source[0] == {"cls": 1}
    with pytest.raises(bm.SchemaError, match="a.tar, record 1.*b.cls.*no such member"):
        source[1]
    with pytest.raises(bm.SchemaError, match="record 2.*cat.*no integer"):
        source[2]
    assert bm.Tar(tmp_path / "a.tar", {"cls": bm.Fixed("bytes")})[2] == {"cls": b"cat"}
    with pytest.raises(bm.SchemaError, match="no member is 'text'.*'txt'"):
        bm.Tar(tmp_path / "a.tar", ["text"])
    with pytest.raises(bm.SchemaError, match="b.tar.*two members"):
        bm.Tar(write(tmp_path / "b.tar", [("a.txt", b""), ("a.TXT", b"")]))


def test_a_missing_member_is_flagged_or_nan_or_the_default(tmp_path):
    first = write(tmp_path / "a.tar", [("a.txt", b"x"), ("a.cls", b"7"), ("a.npy", npy([1.0]))])
    paths = [first, write(tmp_path / "b.tar", [("b.bin", b"")])]
    row = bm.Tar(paths)[1]
    assert (row["txt"], row["cls"], row["txt/valid"], row["bin/valid"]) == (b"", 0, False, True)
    assert np.isnan(bm.Tar(paths, ["npy"])[1]["npy"]).all()
    defaults = {"txt": bm.Fixed("bytes", default="-"), "cls": bm.Fixed("int8", default=-1)}
    assert list(bm.Tar(paths, defaults)) == [{"txt": b"x", "cls": 7}, {"txt": b"-", "cls": -1}]
    with pytest.raises(bm.SchemaError, match="b.tar, record 0.*txt/valid"):
        bm.Tar(paths).select(["txt"])[:]


def test_a_missing_image_is_one_that_is_not_valid(tmp_path):
    path = write(tmp_path / "a.tar", [("a.png", encoded(pixels(4, 4))), ("b.txt", b"")])
    view = bm.Tar(path).images("png", [bm.images.Resize((2, 2))], on_error="zeros")
    assert view[:]["png/valid"].tolist() == [True, False]


def test_what_would_lose_or_mispair_rows_is_refused(tmp_path):
    def archive(names):
        return write(tmp_path / f"{len(names)}.tar", [(name, b"") for name in names.split()])

    with pytest.raises(bm.SchemaError, match="lie apart.*--sort=name"):
        bm.Tar(archive("a.x b.x a.y b.y"))
    assert len(bm.Tar(archive("a.x a.y b.x a.x a.y"))) == 3
    with pytest.raises(bm.SchemaError, match="'05.png'.*'png'.*first dot"):
        bm.Tar(archive("22.05.png 22.06.png 23.png"))
    assert len(bm.Tar(archive("a.png a.seg.png b.png"))) == 2
    (tmp_path / "1.txt").write_text("one")
    (tmp_path / "2.txt").hardlink_to(tmp_path / "1.txt")
    subprocess.run(["tar", "-cf", "b.tar", "1.txt", "2.txt"], cwd=tmp_path, check=True)
    with pytest.raises(bm.UnsupportedError, match="b.tar.*links.*--hard-dereference"):
        bm.Tar(tmp_path / "b.tar")
    with pytest.warns(UserWarning, match="Left out.*b.tar.*links"):
        assert len(bm.Tar(tmp_path / "b.tar", on_error="skip")) == 1


def test_archives_that_were_joined_read_as_one(tmp_path):
    first = numbered(tmp_path / "a", 3).read_bytes()
    second = write(tmp_path / "b", [("9.cls", b"9")]).read_bytes()
    (tmp_path / "a").write_bytes(first + second)
    (tmp_path / "b").write_bytes(gzip.compress(first) + gzip.compress(second))
    assert bm.Tar(tmp_path / "[ab]")[:]["cls"].tolist() == [0, 1, 2, 9] * 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_anywhere_is_an_error_and_skipping_keeps_whole_rows(pack, tmp_path):
    whole = numbered(tmp_path / "a", 3).read_bytes()
    for size in range(512, 3 * 2048 + 1, 256):
        (path := tmp_path / f"{size}.tar").write_bytes(pack(whole[:size]))
        with pytest.raises(bm.CorruptDataError, match=rf"{size}.tar: record \d at offset.*cut"):
            bm.Tar(path)
        with pytest.warns(UserWarning, match="Left out"):
            rows = list(bm.Tar(path, on_error="skip"))
        assert [(r["cls"], r["txt"]) for r in rows] == [(n, b"%d" % n) for n in range(len(rows))]
        assert len(rows) == (size - 512) // 2048


def test_a_damaged_header_costs_only_the_rows_that_touch_it(tmp_path):
    data = bytearray(numbered(tmp_path / "a", 6).read_bytes())
    data[2 * 2048 + 1024 + 3] ^= 1
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(bm.CorruptDataError, match="offset 5120.*checksum"):
        bm.Tar(tmp_path / "a")
    with pytest.warns(UserWarning, match="checksum"):
        assert bm.Tar(tmp_path / "a", on_error="skip")[:]["cls"].tolist() == [0, 1, 4, 5]


def test_other_files_are_named(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(pixels(30, 30)))
    with pytest.raises(bm.UnsupportedError, match="PNG image.*bm.Files"):
        bm.Tar(tmp_path / "a.png")
    subprocess.run(["tar", "-cJf", "a.tar.xz", "a.png"], cwd=tmp_path, check=True)
    with pytest.raises(bm.UnsupportedError, match="compressed with xz"):
        bm.Tar(tmp_path / "a.tar.xz")
    with pytest.raises(bm.UnsupportedError, match="tar archive.*bm.Tar"):
        bm.TFRecord(numbered(tmp_path / "a.tar", 1))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("size", [5, 512, 1300])
def test_bytes_after_the_end_are_passed_over_unless_an_archive_follows(tmp_path, pack, size):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        (member := tarfile.TarInfo("a.txt")).size = 1
        tar.addfile(member, io.BytesIO(b"x"))
    (path := tmp_path / "a.tar").write_bytes(pack(archive.getvalue() + b"j" * size))
    assert bm.Tar(path)[:]["txt"].decode() == ["x"]
    path.write_bytes(pack(archive.getvalue() + b"j" * size + archive.getvalue()))
    with pytest.raises(bm.CorruptDataError, match="header"):
        bm.Tar(path)
