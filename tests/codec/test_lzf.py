import h5py
import numpy as np
import pytest
from batchmill_probes import decode_lzf


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    """What h5py's compressor makes of every short period, of noise, and of mixtures."""
    rng = np.random.default_rng(0)
    texts = [rng.bytes(period) * (3000 // period) for period in range(1, 40)]
    words = [rng.bytes(size) for size in rng.integers(1, 60, 30)]
    texts += [b"".join(words[i] for i in rng.integers(0, 30, 400)) for _ in range(5)]
    texts += [rng.integers(0, top, 20_000, np.uint8).tobytes() for top in (2, 4)]
    with h5py.File(tmp_path_factory.mktemp("lzf") / "a.h5", "w") as file:
        pairs = []
        for number, text in enumerate(texts):
            data = np.frombuffer(text, np.uint8)
            dataset = file.create_dataset(
                str(number), data=data, chunks=data.shape, compression="lzf"
            )
            skipped, stream = dataset.id.read_direct_chunk((0,))
            assert not skipped
            pairs.append((stream, text))
        return pairs


@pytest.mark.parametrize("plain", [False, True])
def test_decodes_what_h5py_compressed_to_its_exact_size(streams, plain):
    for stream, text in streams:
        assert decode_lzf(stream, len(text), plain) == text
        assert decode_lzf(stream, len(text) - 1, plain) is None
        assert decode_lzf(stream, len(text) + 1, plain) is None


def test_both_decoders_agree_on_damaged_streams(streams):
    rng = np.random.default_rng(1)
    accepted = 0
    for stream, text in streams:
        for at in rng.integers(0, len(stream), 100):
            damaged = stream[:at] + rng.bytes(1) + stream[at + 1 :]
            fast = decode_lzf(damaged, len(text), False)
            assert fast == decode_lzf(damaged, len(text), True)
            accepted += fast is not None
    assert 0 < accepted < 100 * len(streams)
