"""gzip and zstd under every framing."""

import io
import struct
import tarfile

import numpy as np
import pytest

import batchmill as bm
from support.examples import frames
from support.passes import saved
from support.texts import PACKINGS, write_lines

RECORDS = [b"%06d" % n + (b"%06x" % (n * 2654435761 % 2**24)) * 249 for n in range(4000)]


def archive(records):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        for number, record in enumerate(records):
            (member := tarfile.TarInfo(f"{number}.record")).size = len(record)
            tar.addfile(member, io.BytesIO(record))
    return out.getvalue()


def lines(records):
    return b"\n".join(records)


FRAMINGS = {
    "fixed": (b"".join, lambda path, **o: bm.Records(path, bm.FixedSize(1500), **o)),
    "prefixed": (
        lambda records: b"head" + b"".join(struct.pack("<I", len(r)) + r for r in records),
        lambda path, **o: bm.Records(path, bm.LengthPrefixed(header=4), **o),
    ),
    "delimited": (lines, lambda path, **o: bm.Records(path, bm.Delimited(), **o)),
    "text": (lines, lambda path, **o: bm.Records(path, bm.Delimited(text=True), **o)),
    "json": (lambda records: lines(b'{"record": "%s"}' % r for r in records), bm.open),
    "tar": (archive, bm.open),
    "tfrecord": (lambda records: frames(*records), lambda path, **o: bm.open(path, raw=True, **o)),
}


@pytest.fixture(scope="module", params=FRAMINGS)
def framed(request):
    write, read = FRAMINGS[request.param]
    return write(RECORDS), read


@pytest.mark.parametrize("packing", list(PACKINGS)[1:])
def test_every_framing_reads_through_every_layer(framed, packing, tmp_path):
    data, read = framed
    (path := tmp_path / f"a{packing}").write_bytes(packed := PACKINGS[packing](data))
    source = read(path)
    assert source[:]["record"].tolist() == RECORDS
    assert source[[3999, 5, 2000]]["record"].tolist() == [RECORDS[n] for n in (3999, 5, 2000)]
    loader = bm.Loader(source, 100, shuffle=True, shuffle_window="4MB", num_threads=3)
    assert sorted(record for batch in loader for record in batch["record"]) == RECORDS

    (path := tmp_path / f"cut{packing}").write_bytes(packed[: len(packed) * 2 // 3])
    with pytest.raises(bm.CorruptDataError, match=r"cut\..*cut"):
        read(path)
    with pytest.warns(UserWarning, match="Left out"):
        kept = read(path, on_error="skip")[:]["record"].tolist()
    assert len(kept) > 1500 and kept == RECORDS[: len(kept)]


def test_a_checksum_that_fails_costs_the_file_as_any_line_may_be_wrong(tmp_path):
    path = write_lines(tmp_path / "a.jsonl.zst", [{"n": 1}] * 9, ".zst")
    path.write_bytes(path.read_bytes()[:-1] + b"\0")
    with pytest.raises(bm.CorruptDataError, match="checksum"):
        bm.open(path)
    with pytest.warns(UserWarning, match="all of the file left out"):
        assert len(bm.open(path, on_error="skip")) == 0


def test_a_flat_array_is_read_through_its_layer(tmp_path):
    (tmp_path / "a.bin.zst").write_bytes(PACKINGS[".zst"](np.arange(999, dtype="<u2").tobytes()))
    source = bm.Records(tmp_path / "a.bin.zst", bm.FixedSize(2), [("t", "<u2")])
    assert source[:]["t"].tolist() == list(range(999))


@pytest.fixture(scope="module")
def long_frames(tmp_path_factory):
    """Three files of 30 MB, each one frame."""
    folder = tmp_path_factory.mktemp("frames")
    for file in range(3):
        rows = ({"n": n, "text": f"{n} " * 1000} for n in range(5000 * file, 5000 * file + 5000))
        write_lines(folder / f"{file}.jsonl.zst", rows, ".zst")
    return bm.JSONLines(folder, ["n"])


def test_long_frames_give_each_row_once_over_four_ranks_and_a_resume(long_frames):
    def loader(rank, world_size):
        options = {"shuffle": True, "shuffle_window": "9MB", "even": False, "num_threads": 4}
        return bm.Loader(long_frames, 50, rank=rank, world_size=world_size, **options)

    seen = []
    for rank in range(4):
        first = loader(rank, 4)
        seen += [n for batch in first.take(30) for n in batch["n"]]
    for rank in range(3):
        (second := loader(rank, 3)).load_state_dict(saved(first))
        seen += [n for batch in second for n in batch["n"]]
    assert sorted(seen) == list(range(15_000))


@pytest.mark.parametrize("view", ["whole", "filter", "mix", "weighted"])
def test_long_frames_are_read_forwards_and_side_by_side(long_frames, view):
    source = long_frames.filter(lambda b: b["n"] % 3 > 0, "n") if view == "filter" else long_frames
    options = {"sampler": bm.Weighted(np.ones(15_000))} if view == "weighted" else {}
    data = bm.Mix({"a": source}, {"a": 1}) if view == "mix" else source
    loader = bm.Loader(data, 100, shuffle=True, shuffle_window="14MB", **options)
    batches = [batch["n"] for batch in loader]
    assert len(set(batches[1] // 5000)) == 3
    for file in range(3):
        own = np.concatenate([batch[batch // 5000 == file] for batch in batches])
        assert (np.maximum.accumulate(own) - own).max() < 3000
