"""The parser against protobuf, on every way to encode an Example."""

import os
import random
import struct

import numpy as np
import pytest
from google.protobuf.message import DecodeError

import batchmill as bm
from support.examples import Example, as_protobuf_reads, write
from support.numbered import run_script

pytestmark = pytest.mark.filterwarnings("ignore:.*has a feature 'a'")

KINDS = {"bytes": 1, "float32": 2, "int64": 3}
KEYS = {
    "": "int64",
    "a": "int64",
    "eight___": "float32",
    "nine_____": "bytes",
    "größe": "float32",
    "image/object/bbox/xmin/normalised": "int64",
    "image/object/bbox/ymin/normalised": "int64",
    "k" * 200: "bytes",
}
LIST_KEYS = {"steps": "int64", "frames": "float32", "words": "bytes"}
FEATURES = {key: bm.VarLen(dtype) for key, dtype in KEYS.items()} | {
    key: bm.Sequence(bm.VarLen(dtype)) for key, dtype in LIST_KEYS.items()
}


def varint(value, padding=0):
    value %= 2**64
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    groups += [0] * min(padding, 10 - len(groups))
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


class Encoder:
    """Writes valid messages. `odd` is how often it makes a choice that no usual writer does."""

    def __init__(self, seed, odd):
        self.rng, self.odd = random.Random(seed), odd

    def oddly(self):
        return self.rng.random() < self.odd

    def field(self, number, content):
        return varint(number << 3 | 2) + varint(len(content), self.oddly()) + content

    def unknown(self):
        choices = [b"\x20\x05", b"\x29" + bytes(8), b"\x35abcd", b"\x3a\x01x", b"\x43\x08\x01\x44"]
        return self.rng.choice([*choices, b"\xf8\x07\x01"]) if self.oddly() else b""

    def integer(self, widths):
        value = self.rng.getrandbits(self.rng.choice(widths))
        return varint(value, self.oddly() * 2)

    def values(self, dtype):
        count = self.rng.choice([0, 1, 1, 2, 7, 40, 150, 6000 * (self.rng.random() < 0.02)])
        if dtype == "bytes":
            sizes = self.rng.choices([0, 1, 20, 130], k=min(count, 150))
            return b"".join(self.field(1, self.rng.randbytes(n)) + self.unknown() for n in sizes)
        if dtype == "float32":
            choices = [0.0, -0.0, 1.5, float("nan"), float("inf"), 1e-42, self.rng.random()]
            items, tag = [struct.pack("<f", v) for v in self.rng.choices(choices, k=count)], b"\x0d"
        else:
            widths = self.rng.choice([[6], [7, 14, 24], [49, 56], range(1, 65), [64]])
            items, tag = [self.integer(widths) for _ in range(count)], b"\x08"
        if not self.oddly():
            return self.field(1, b"".join(items)) if items else b""
        pieces = []
        while items:
            size = self.rng.randint(0, len(items))
            chunk, items = items[:size], items[size:]
            packed = self.field(1, b"".join(chunk))
            pieces += [self.rng.choice([packed, b"".join(tag + i for i in chunk)]), self.unknown()]
        return b"".join(pieces)

    def feature(self, dtype):
        if self.rng.random() < 0.1:
            return self.unknown()
        earlier = [self.rng.choice(list(KINDS))] if self.oddly() else []
        lists = [self.field(KINDS[kind], self.values(kind)) for kind in [*earlier, dtype]]
        return self.unknown().join(lists)

    def steps(self, dtype):
        count = self.rng.randint(0, 4)
        return b"".join(self.field(1, self.feature(dtype)) + self.unknown() for _ in range(count))

    def entry(self, key, value):
        parts = [
            self.field(2, value()) for _ in range(self.rng.randint(0, 2) if self.oddly() else 1)
        ]
        if key or not self.oddly():
            parts.insert(len(parts) * self.oddly(), self.field(1, key.encode()))
        return self.field(1, b"".join(parts))

    def map(self, keys, value):
        keys = {**keys, f"unwanted{len(keys)}": "int64"}
        chosen = self.rng.choices(list(keys), k=self.rng.randint(0, len(keys) + 2))
        entries = [self.entry(key, lambda key=key: value(keys[key])) for key in chosen]
        return self.unknown().join(entries)

    def record(self):
        maps = [(1, KEYS, self.feature), (2, LIST_KEYS, self.steps)]
        chosen = self.rng.choices(maps, k=self.rng.randint(0, 3))
        return self.unknown().join(self.field(n, self.map(keys, make)) for n, keys, make in chosen)


@pytest.mark.parametrize("odd", [0, 0.03, 0.4])
@pytest.mark.parametrize("seed", range(4))
def test_any_valid_encoding_reads_as_in_protobuf(tmp_path, seed, odd):
    encoder = Encoder(seed, odd)
    records = [encoder.record() for _ in range(120)]
    empty = write(tmp_path / "empty", [])
    files = [empty, write(tmp_path / "a", records[:70]), empty, write(tmp_path / "b", records[70:])]
    batch = bm.TFRecord(files, FEATURES)[:]
    expected = [as_protobuf_reads(record) for record in records]
    for key in FEATURES:
        assert repr(batch[key].tolist()) == repr([row.get(key, []) for row in expected]), key


@pytest.mark.parametrize("seed", range(4))
def test_a_record_that_differs_in_one_bit_from_its_neighbours_reads_as_it_does_alone(
    tmp_path, seed
):
    encoder, keys = Encoder(seed, 0), ["", "a", "b", "c" * 11, "d" * 12, "e" * 27]
    features = dict.fromkeys(keys, bm.VarLen("int64"))

    def record():
        def value():
            return encoder.field(3, encoder.field(1, varint(encoder.rng.getrandbits(20))))

        return encoder.field(1, b"".join(encoder.entry(key, value) for key in [*keys, "unwanted"]))

    alike = [record() for _ in range(9)]
    for at in range(len(alike[5])):
        changed = bytearray(alike[5])
        changed[at] ^= 1 << encoder.rng.choice([0, 1, 4])
        outcomes = []
        for records, row in ([bytes(changed)], 0), ([*alike[:5], bytes(changed), *alike[6:]], 5):
            source = bm.TFRecord(write(tmp_path / f"{at}-{row}", records), features, optional=keys)
            try:
                outcomes.append({key: lists[row].tolist() for key, lists in source[:].items()})
            except bm.Error as error:
                outcomes.append(type(error))
        assert outcomes[0] == outcomes[1], at
    batch = bm.TFRecord(write(tmp_path / "alike", alike), features)[:]
    assert all(batch[k].tolist() == [as_protobuf_reads(r)[k] for r in alike] for k in keys)


@pytest.mark.parametrize("odd", [0, 0.3])
def test_single_integers_of_every_width_read_as_in_protobuf(tmp_path, odd):
    encoder = Encoder(0, odd)
    values = [sign * (2**bits - less) for bits in range(63) for less in (0, 1) for sign in (1, -1)]
    lists = [encoder.field(3, encoder.field(1, varint(v, encoder.oddly()))) for v in values]
    entries = [encoder.field(1, encoder.field(1, b"a") + encoder.field(2, one)) for one in lists]
    records = [encoder.field(1, entry) for entry in entries]
    assert [as_protobuf_reads(record)["a"] for record in records] == [[v] for v in values]
    assert bm.TFRecord(write(tmp_path / "a", records))[:]["a"].tolist() == values


@pytest.mark.parametrize("choice", ["portable", "avx2"])
def test_other_kernels_give_the_same_values(tmp_path, choice):
    encoder = Encoder(9, 0)
    path = write(tmp_path / "a", [encoder.record() for _ in range(100)])
    script = """
        import sys, batchmill as bm
        print(bm._core.kernels())
        print(bm.TFRecord(sys.argv[1], {"a": bm.VarLen("int64")})[:]["a"].tolist())
    """
    environment = os.environ | {"BATCHMILL_KERNELS": choice}
    kernels, values = run_script(script, path, env=environment).splitlines()
    assert "avx512" not in kernels
    assert choice == "avx2" or kernels.count("portable") == 3
    assert values == str(bm.TFRecord(path, FEATURES)[:]["a"].tolist())


WHERE_TENSORFLOW_MAY_DIFFER = {
    "packed": ("0a0d0a0b0a016112061a040a020102", [1, 2]),
    "unpacked": ("0a0d0a0b0a016112061a0408010802", [1, 2]),
    "two packed chunks": ("0a0f0a0d0a016112081a060a01010a0102", [1, 2]),
    "packed then unpacked": ("0a0e0a0c0a016112071a050a01010802", [1, 2]),
    "unpacked then packed": ("0a0e0a0c0a016112071a0508010a0102", [1, 2]),
    "duplicate key": ("0a180a0a0a016112051a030a01010a0a0a016112051a030a0102", [2]),
    "concatenated": ("0a0c0a0a0a016112051a030a01010a0c0a0a0a016112051a030a0102", [2]),
    "duplicate with no kind": ("0a130a0a0a016112051a030a01010a050a01611200", []),
    "no kind": ("0a070a050a01611200", []),
    "empty list": ("0a090a070a016112021a00", []),
    "empty packed list": ("0a0b0a090a016112041a020a00", []),
    "value before key": ("0a0c0a0a12051a030a01010a0161", [1]),
    "no value": ("0a050a030a0161", []),
    "no key": ("0a090a0712051a030a0101", []),
    "two kinds": ("0a110a0f0a0161120a1a030a01010a030a0178", [b"x"]),
    "same kind twice": ("0a110a0f0a0161120a1a030a01011a030a0102", [1, 2]),
    "unknown field": ("18010a0c0a0a0a016112051a030a0101", [1]),
    "unknown field in features": ("0a0e0a0a0a016112051a030a01011801", [1]),
    "empty record": ("", []),
}


@pytest.mark.parametrize("case", WHERE_TENSORFLOW_MAY_DIFFER)
def test_known_encodings_read_as_in_protobuf(tmp_path, case):
    encoded, values = WHERE_TENSORFLOW_MAY_DIFFER[case]
    record = bytes.fromhex(encoded)
    spec = bm.VarLen("bytes" if case == "two kinds" else "int64")
    assert as_protobuf_reads(record).get("a", []) == values
    assert bm.TFRecord(write(tmp_path / "a", [record]), {"a": spec}, optional="a")[:][
        "a"
    ].tolist() == [values]


@pytest.mark.parametrize(
    ("encoded", "dtype"),
    [
        ("0a100a0e0a0161120912070a050000803f00", "float32"),  # Five bytes of floats.
        ("0a0c0a0a0a016112051a030a0181", "int64"),  # A varint that does not end.
        ("0a160a140a0161120f1a0d0a0b" + "80" * 10 + "01", "int64"),  # One of eleven bytes.
        ("0a0d0a0a0a016112051a030a0101", "int64"),  # A length past the end.
        ("0affffffffffffffff7f", "int64"),
        ("00", "int64"),
        ("0f", "int64"),
        ("23" * 200 + "24" * 200, "int64"),  # Groups nested past the limit.
        ("232c", "int64"),
    ],
)
@pytest.mark.parametrize("spec", [bm.VarLen, lambda dtype: bm.Fixed(dtype, default=0)])
def test_what_protobuf_rejects_is_an_error(tmp_path, encoded, dtype, spec):
    record = bytes.fromhex(encoded)
    with pytest.raises(DecodeError):
        Example.FromString(record)
    source = bm.TFRecord(write(tmp_path / "bad", [b"", record]), {"a": spec(dtype)})
    with pytest.raises(bm.CorruptDataError, match=r"bad, record 1 at offset 16: .*raw=True"):
        source[:]


def test_a_key_that_is_not_utf8_can_be_read(tmp_path):
    source = bm.TFRecord(write(tmp_path / "a", [bytes.fromhex("0a0c0a0a0a01ff12051a030a0101")]))
    assert source[0] == {"\udcff": np.int64(1)}
