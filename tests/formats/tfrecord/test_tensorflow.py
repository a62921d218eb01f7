"""TensorFlow as the writer and the reader. It runs once, in a process of its own."""

import pickle

import numpy as np
import pytest

import batchmill as bm
from support.numbered import run_script

SCRIPT = """
import os, pickle, sys
import numpy as np
import tensorflow as tf

os.chdir(sys.argv[1])
rng = np.random.default_rng(0)
io, train = tf.io, tf.train
ints = lambda v: train.Feature(int64_list=train.Int64List(value=v))
floats = lambda v: train.Feature(float_list=train.FloatList(value=v))
strings = lambda v: train.Feature(bytes_list=train.BytesList(value=v))
TENSORS = "bool int8 uint16 int32 uint64 float16 float32 float64 complex64".split()

def make(i):
    context = {
        "label": floats([rng.random()]),
        "grid": ints(rng.integers(-2**63, 2**63, 6)),
        "ids": ints(rng.integers(0, 2**24, i % 5)),
        "name": strings([rng.bytes(i % 7)]),
        "tags": strings([rng.bytes(2) for _ in range(i % 3)]),
        "raw": strings([rng.random(4).astype("float16").tobytes()]),
    }
    if i % 2:
        context["sometimes"] = ints([i, i])
    for name in TENSORS:
        value = (rng.random((2, 3)) * 99 * (i % 4)).astype(name)
        listed = tf.make_tensor_proto(value[0, 0], shape=(2, 3)).SerializeToString()
        context[name] = strings([io.serialize_tensor(value).numpy() if i % 3 else listed])
    lists = {
        "frames": [floats(rng.random(2)) for _ in range(i % 4)],
        "words": [ints(rng.integers(0, 300, step)) for step in range(i % 3)],
    }
    lists = {name: train.FeatureList(feature=steps) for name, steps in lists.items()}
    return train.SequenceExample(
        context=train.Features(feature=context),
        feature_lists=train.FeatureLists(feature_list=lists)
    ).SerializeToString()

records = [make(i) for i in range(40)]
for name, options in {
    "plain": "", "gzip": "GZIP", "zlib": "ZLIB",
    "small-window": io.TFRecordOptions("ZLIB", window_bits=9, flush_mode=2),
}.items():
    with io.TFRecordWriter("theirs-" + name, options) as writer:
        for record in records:
            writer.write(record)

plain = lambda value: value.to_list() if hasattr(value, "to_list") else value.numpy().tolist()
parsed = io.parse_example(records, {
    "label": io.FixedLenFeature([], tf.float32),
    "grid": io.FixedLenFeature([2, 3], tf.int64),
    "ids": io.RaggedFeature(tf.int64),
    "name": io.FixedLenFeature([], tf.string),
    "tags": io.RaggedFeature(tf.string),
    "sometimes": io.FixedLenFeature([2], tf.int64, [-1, -2]),
    **{name: io.FixedLenFeature([], tf.string) for name in ["raw", *TENSORS]},
})
parsed["raw"] = io.decode_raw(parsed["raw"], tf.float16)
for name in TENSORS:
    parsed[name] = tf.stack([io.parse_tensor(one, name) for one in parsed[name]])
padded = {"ids": io.FixedLenSequenceFeature([], tf.int64, True, -1)}
parsed["padded"] = io.parse_example(records, padded)["ids"]
_, lists, lengths = io.parse_sequence_example(records, sequence_features={
    "frames": io.FixedLenSequenceFeature([2], tf.float32), "words": io.RaggedFeature(tf.int64)})
lists["frames"] = tf.RaggedTensor.from_tensor(lists["frames"], lengths["frames"])
found = {"theirs": {name: plain(value) for name, value in {**parsed, **lists}.items()}}

for compression in ["", "GZIP", "ZLIB"]:
    ours = list(tf.data.TFRecordDataset("ours-" + compression, compression, buffer_size=4096))
    context, lists, _ = io.parse_sequence_example(
        ours,
        {"n": io.FixedLenFeature([], tf.int64), "x": io.FixedLenFeature([2], tf.float32),
         "ids": io.RaggedFeature(tf.int64), "text": io.FixedLenFeature([], tf.string)},
        {"steps": io.RaggedFeature(tf.int64)})
    found[compression] = {name: plain(value) for name, value in {**context, **lists}.items()}
with open("found.pickle", "wb") as out:
    pickle.dump(found, out)
"""

TENSORS = [
    "bool",
    "int8",
    "uint16",
    "int32",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
]
FEATURES = {
    "label": bm.Fixed("float32"),
    "grid": bm.Fixed("int64", (2, 3)),
    "ids": bm.VarLen("int64"),
    "name": bm.Fixed("bytes"),
    "tags": bm.VarLen("bytes"),
    "sometimes": bm.Fixed("int64", (2,), default=[-1, -2]),
    "raw": bm.Fixed("float16", (4,), encoding="raw"),
    "frames": bm.Sequence(bm.Fixed("float32", (2,))),
    "words": bm.Sequence(bm.VarLen("int64")),
} | {name: bm.Fixed(name, (2, 3), encoding="tensor") for name in TENSORS}

OURS = {
    "n": [-(2**63), 0, 2**63 - 1],
    "x": [[0.5, -1.0], [2.0, float("inf")], [0.0, 3.25]],
    "ids": [[1, 2], [], list(range(9000))],
    "text": ["größe".encode(), b"", b"\0\xff"],
    "steps": [[[1], [2, 3]], [], [[], [4]]],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorflow")
    for compression in ["", "GZIP", "ZLIB"]:
        with bm.TFRecordWriter(folder / f"ours-{compression}", compression) as writer:
            writer.write({name: values[0] for name, values in OURS.items()})
            writer.write_batch({name: values[1:] for name, values in OURS.items()})
    run_script(SCRIPT, folder, timeout=300)
    return folder


@pytest.fixture(scope="module")
def found(folder):
    return pickle.loads((folder / "found.pickle").read_bytes())


@pytest.mark.parametrize("name", ["plain", "gzip", "zlib", "small-window"])
def test_files_of_tensorflow_give_the_values_of_its_parser(folder, found, name):
    batch = bm.TFRecord(folder / f"theirs-{name}", FEATURES)[:]
    for key in FEATURES:
        assert batch[key].tolist() == found["theirs"][key], key


def test_padding_is_as_in_a_fixed_len_sequence_feature(folder, found):
    padded = bm.TFRecord(folder / "theirs-plain", {"ids": bm.VarLen("int64", pad=-1)})[:]["ids"]
    np.testing.assert_array_equal(padded, np.array(found["theirs"]["padded"]), strict=True)


@pytest.mark.parametrize("spec", [("float64", (2, 3)), ("float32", (3, 2)), ("float32", (6,))])
def test_a_tensor_of_another_dtype_or_shape_is_an_error(folder, spec):
    source = bm.TFRecord(folder / "theirs-plain", {"float32": bm.Fixed(*spec, encoding="tensor")})
    with pytest.raises(
        bm.SchemaError, match=r'record 1 .*"float32" holds float32 of shape \[2, 3\]'
    ):
        source[1]


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_tensorflow_reads_what_we_write(found, compression):
    assert found[compression] == OURS
