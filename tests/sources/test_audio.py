"""Samples are those that `soundfile` reads."""

import io
import pickle
import struct

import numpy as np
import pyarrow as pa
import pytest
import soundfile

import batchmill as bm
from batchmill.cli.main import main
from support.passes import saved

LOSSLESS = [("WAV", kind) for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
LOSSLESS += [("WAV", "ULAW"), ("WAV", "ALAW"), ("WAVEX", "PCM_24"), ("WAVEX", "FLOAT")]
LOSSLESS += [("RF64", "PCM_16"), ("FLAC", "PCM_S8"), ("FLAC", "PCM_16"), ("FLAC", "PCM_24")]
LOSSY = [("MP3", "MPEG_LAYER_III"), ("OGG", "VORBIS"), ("OGG", "OPUS")]
USUAL = [("WAV", "PCM_16"), ("FLAC", "PCM_16"), *LOSSY]


def sound(frames, channels=1, seed=0):
    waves = np.sin(np.arange(frames)[:, None] * (0.05 + 0.03 * np.arange(channels)))
    return 0.5 * waves + np.random.default_rng(seed).uniform(-0.1, 0.1, waves.shape)


def clip(samples, rate=16_000, kind=("WAV", "PCM_16")):
    soundfile.write(out := io.BytesIO(), samples, rate, kind[1], format=kind[0])
    return out.getvalue()


def clips(*encoded):
    return bm.Arrow(pa.table({"a": pa.array(encoded, pa.binary())}))


def as_soundfile(data):
    return soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)[0]


@pytest.mark.parametrize("kind", LOSSLESS + LOSSY, ids="-".join)
@pytest.mark.parametrize(("channels", "rate"), [(1, 16_000), (2, 48_000)])
def test_samples_equal_soundfiles(kind, channels, rate):
    data = clip(sound(30_011, channels), rate, kind)
    expected, error = as_soundfile(data), 2e-3 if kind in LOSSY else 0
    source = pickle.loads(pickle.dumps(clips(data).audio("a", mono=False)))
    assert (source.rate, source[0]["a"].shape) == (rate, expected.shape)
    assert np.abs(source[0]["a"] - expected).max() <= error
    assert np.abs(clips(data).audio("a")[0]["a"] - expected.mean(1)).max() <= error


def test_floats_are_not_clipped_and_a_clip_may_be_empty():
    loud = clip(np.array([3.0, -2.5]), kind=("WAV", "FLOAT"))
    assert clips(loud, clip(np.zeros(0))).audio("a")[:]["a"].tolist() == [[3, -2.5], []]


def test_wav_with_more_chunks_or_no_length():
    data = clip(sound(999))
    odd = b"LIST" + struct.pack("<I", 5) + b"INFOx\0"
    body = data[8:36] + odd + data[36:] + odd
    files = [b"RIFF" + struct.pack("<I", len(body)) + body]
    for size in map(struct.Struct("<I").pack, (0, 2**32 - 1, 0x7FFFF000)):
        files.append(b"RIFF" + size + data[8:40] + size + data[44:])
    for samples in clips(*files).audio("a")[:]["a"]:
        assert np.array_equal(samples, as_soundfile(data)[:, 0])


def test_flac_with_a_tag_before_it_or_no_length():
    data = clip(sound(9999), kind=("FLAC", "PCM_16"))
    source = clips(b"ID3\3\0\0\0\0\0\2ab" + data, data[:22] + bytes(4) + data[26:])
    for samples in source.audio("a")[:]["a"]:
        assert np.array_equal(samples, as_soundfile(data)[:, 0])


@pytest.mark.parametrize("kind", USUAL, ids="-".join)
@pytest.mark.parametrize("rate", [None, 11_025, 50_000])
def test_a_crop_equals_that_part_of_the_whole(kind, rate):
    source = clips(*[clip(sound(40_000, 2), 24_000, kind)] * 12)
    whole = source.audio("a", rate=rate)[0]["a"]
    batch = source.audio("a", rate=rate, seconds=0.2, random=True)[:]
    size = round(0.2 * (rate or 24_000))
    assert batch["a"].shape == (12, size) and (batch["a/length"] == size).all()
    assert len(set(batch["a"][:, 0])) > 6
    for crop in batch["a"]:
        starts = np.flatnonzero(whole == crop[0])
        assert any(np.array_equal(whole[at : at + size], crop) for at in starts)
    padded = source.audio("a", rate=rate, seconds=2)[0]
    assert padded["a/length"] == len(whole) and not padded["a"][len(whole) :].any()
    assert np.array_equal(padded["a"][: len(whole)], whole)


@pytest.mark.parametrize(("before", "after"), [(44_100, 16_000), (48_000, 8000), (8000, 22_050)])
def test_resampling_keeps_low_tones_and_lets_nothing_else_through(before, after):
    def tone(hertz, rate):
        return np.sin(2 * np.pi * hertz * np.arange(rate) / rate)

    nyquist = min(before, after) / 2
    for hertz in [100, 0.88 * nyquist, *[1.002 * nyquist, 1.5 * nyquist] * (after < before)]:
        stereo = np.stack([tone(hertz, before), np.zeros(before)], 1)
        found = clips(clip(stereo, before, ("WAV", "FLOAT"))).audio("a", rate=after, mono=False)[0]
        assert found["a"].shape == (after, 2) and not found["a"][:, 1].any()
        assert (
            np.abs(found["a"][:, 0] - tone(hertz, after) * (hertz < nyquist))[400:-400].max() < 1e-4
        )


def test_clips_must_agree_unless_they_are_made_to():
    source = clips(clip(sound(99)), clip(sound(99, 2), 8000))
    with pytest.raises(bm.SchemaError, match="row 1.*rate of 8000, but the first has 16000"):
        source.audio("a")[:]
    with pytest.raises(bm.SchemaError, match="row 1.*2 channel"):
        source.audio("a", rate=8000, mono=False)[:]
    assert source.audio("a", rate=8000)[:]["a"].lengths.tolist() == [50, 99]
    with pytest.raises(bm.SchemaError, match="rate"):
        bm.concat([source.audio("a", rate=8000), source.audio("a", rate=9000)])[:]


def bad_clips():
    for kind in USUAL:
        data = clip(sound(60_000), kind=kind)
        yield data[: len(data) // 2]
        if kind[0] in ("FLAC", "OGG"):
            yield data[:5000] + bytes([data[5000] ^ 1]) + data[5001:]
    wav, flac = (clip(sound(99), kind=kind) for kind in USUAL[:2])
    yield wav[:40] + struct.pack("<I", 0xF0000000) + wav[44:]
    yield flac[:22] + b"\x7f\xff\xff\xff" + flac[26:]
    yield flac[:21] + bytes([flac[21] | 15]) + flac[22:]
    yield from (b"", b"no audio at all", wav[:30])


@pytest.mark.parametrize("seconds", [None, 3])
def test_a_bad_clip_is_named_or_blank_and_nothing_is_printed(seconds, capfd):
    good = clip(sound(9))
    for bad in bad_clips():
        with pytest.raises(bm.CorruptDataError, match='row 1: "a": '):
            clips(good, bad).audio("a", seconds=seconds)[:]
        batch = clips(bad, good).audio("a", seconds=seconds, on_error="zeros")[:]
        assert batch["a/valid"].tolist() == [False, True]
        assert not batch["a"][0].any() and batch["a"][1].any()
    assert capfd.readouterr() == ("", "")


def test_a_folder_is_batched_by_duration_and_verified(tmp_path, capsys):
    for number in range(12):
        kind = USUAL[number % 5]
        (tmp_path / f"{number:02}.{kind[0]}").write_bytes(
            clip(sound(2000 * number + 900), kind=kind)
        )
    source = bm.open(tmp_path).audio("data")
    pools = bm.Pools.by_length(source, "data", [8000, 16_000])
    assert [len(pool) for pool in pools.values()] == [4, 4, 4]
    for key, batch in bm.Loader(pools, 4, shuffle=True):
        assert (batch["data"].lengths // 8000 == key).all()
    assert main(["verify", str(tmp_path), "--audio"]) == 0
    (path := tmp_path / "06.FLAC").write_bytes(path.read_bytes()[:-99])
    assert main(["verify", str(tmp_path), "--audio"]) == 1
    assert "06.FLAC" in capsys.readouterr().out


def test_a_struct_of_hugging_face_is_found_and_a_missing_clip_is_not_valid():
    rows = [{"bytes": clip(sound(9)), "path": "a.wav"}, None]
    batch = bm.Arrow(pa.table({"audio": rows})).audio("audio", on_error="zeros")[:]
    assert (batch["audio"].lengths.tolist(), batch["audio/valid"].tolist()) == (
        [9, 0],
        [True, False],
    )


def test_batches_are_the_same_on_any_threads_and_after_a_resume():
    source = clips(*(clip(sound(9000, seed=n), kind=USUAL[n % 5]) for n in range(20)))

    def loader(threads):
        crops = source.audio("a", rate=11_025, seconds=0.1, random=True)
        return bm.Loader(crops, 5, shuffle=True, num_threads=threads)

    one, *others = ([batch["a"] for batch in loader(threads)] for threads in (1, 2, 8))
    assert all(np.array_equal(one, other) for other in others)
    next(iter(first := loader(2)))
    (resumed := loader(1)).load_state_dict(saved(first))
    assert np.array_equal([batch["a"] for batch in resumed], one[1:])
