"""Cache files whose checksums are right and whose items are mutated. See `make fuzz-cache`."""

import itertools
import os
import random
import struct
import time

import msgpack
import pytest

import batchmill as bm
from batchmill.streams.cache_file import CacheReader, CacheWriter
from batchmill.streams.encoding import encode
from support import cached_items

SECONDS = float(os.environ.get("FUZZ_SECONDS", "0"))
FEWEST_INPUTS = 3000
AWKWARD = [
    *[None, True, 0, 1, -1, 3, 64, 2**31, 2**40, 2**63 - 1, 2**64 - 1, 1.5, b"", [], [[]], {}],
    *["", "O", "T", "V0", "U0", "S999999999", "(2,", "i4,O", "qint8", "bool", "load", "class"],
    *["array", "scalar", "tensor", "namedtuple", "dict", "int", "bytearray", "Ragged", "Bytes"],
]


def mutate_node(node, rng):
    if type(node) is list and node and rng.random() < 0.9:
        place = rng.randrange(len(node))
        copies = rng.choices([1, 0, 2], [10, 1, 1])[0]
        return node[:place] + [mutate_node(node[place], rng)] * copies + node[place + 1 :]
    if rng.random() < 0.02:
        for _ in range(500):
            node = ["list", node]
        return node
    return rng.choice(AWKWARD)


def mutate(payload, rng):
    end = 8 + int.from_bytes(payload[:8], "little")
    if rng.random() < 0.3:
        place = rng.randrange(end)
        return payload[:place] + rng.randbytes(rng.randrange(3)) + payload[place + 1 :]
    node = msgpack.unpackb(payload[8:end], unicode_errors="surrogatepass")
    for _ in range(rng.randint(1, 3)):
        node = mutate_node(node, rng)
    try:
        description = msgpack.packb(node, unicode_errors="surrogatepass")
    except ValueError:  # Nested more deeply than msgpack writes.
        return payload
    head = struct.pack("<Q", len(description)) + description
    return head + bytes(-len(head) % 64) + payload[end + -end % 64 :]


def replay(path, payload):
    writer = CacheWriter(str(path), bytes(32), [])
    writer._write([payload])
    writer.commit()
    writer.close()
    return list(CacheReader(str(path)))


@pytest.mark.filterwarnings("ignore")  # NumPy and torch warn of some dtypes that mutation finds.
def test_a_mutated_item_is_replayed_or_called_corrupt(tmp_path):
    payloads = [b"".join(encode(item)) for item in cached_items.items()]
    stop_at = time.process_time() + SECONDS
    refused = 0
    for seed in itertools.count():
        if seed >= FEWEST_INPUTS and time.process_time() >= stop_at:
            break
        rng = random.Random(seed)
        try:
            replay(tmp_path / "cache", mutate(rng.choice(payloads), rng))
        except bm.CorruptDataError:
            refused += 1
    print(f"cache items: {seed} inputs, {refused} refused")
    assert 0 < refused < seed


@pytest.mark.parametrize(
    "node",
    [
        ["tensor", "float32", [2**20], 0, 0],
        ["tensor", "float32", [3], 0, 8],
        ["tensor", "qint8", [4], 0, 4],
        ["array", "O", [1], 0],
        ["array", "(2,", [1], 0],
        ["array", "u1", [1], 2**64 - 1],
        ["array", "u1", [1], -8],
        ["array", "V0", [-1], 0],
        ["bytearray", 2**40],
    ],
    ids=str,
)
def test_an_item_that_its_bytes_do_not_back_is_corrupt(tmp_path, node):
    description = msgpack.packb(node)
    with pytest.raises(bm.CorruptDataError, match="no cached item"):
        replay(tmp_path / "cache", struct.pack("<Q", len(description)) + description + bytes(128))
