"""What the specs mean, how they are inferred, and what is said when a record does not fit."""

import re

import numpy as np
import pytest

import batchmill as bm
from support.examples import example, frames, write

NO_KIND = bytes.fromhex("0a070a050a01611200")


@pytest.fixture
def source_of(tmp_path):
    return lambda records, features=None: bm.TFRecord(write(tmp_path / "data", records), features)


def advised_features(error):
    return eval(re.search(r"features=(\{.*\})$", str(error.value))[1], {"bm": bm})


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (bm.VarLen("int64"), [[1, 2, 3], [], [4], []]),
        (bm.VarLen("uint8", max_len=2), [[1, 2], [], [4], []]),
        (bm.VarLen("int16", pad=-1), [[1, 2, 3], [-1] * 3, [4, -1, -1], [-1] * 3]),
        (bm.VarLen("int64", pad=9, max_len=2), [[1, 2], [9, 9], [4, 9], [9, 9]]),
        (bm.VarLen("int32", pad=0, max_len=4), [[1, 2, 3, 0], [0] * 4, [4, 0, 0, 0], [0] * 4]),
    ],
)
def test_lists_are_cut_padded_and_narrowed(source_of, spec, expected):
    column = source_of([example(a=[1, 2, 3]), example(a=[]), example(a=[4]), b""], {"a": spec})[:][
        "a"
    ]
    assert column.tolist() == expected
    assert (column.values if spec.pad is None else column).dtype == spec.dtype


def test_padding_follows_the_longest_row_of_the_whole_batch(source_of):
    source = source_of([example(a=[1] * n) for n in [1] * 300 + [5, 2]], {"a": bm.VarLen("i8", 0)})
    both = bm.concat([source.subset([301]), source]).select(["a"], "float32")
    assert both[:]["a"].sum(axis=1).tolist() == [2] + [1] * 300 + [5, 2]
    assert [batch["a"].shape for batch in bm.Loader(both, 301)] == [(301, 2), (2, 5)]


def test_a_default_stands_in_for_an_absent_feature_and_for_one_with_no_kind(source_of):
    features = {
        "a": bm.Fixed("float64", (2,), default=0.25),
        "s": bm.Fixed("bytes", default="né"),
        "t": bm.Fixed("bytes", (2,), default=[b"x", b""]),
    }
    batch = source_of([NO_KIND, example(a=[1.0, 2.0], s=[b"s"], t=[b"t", b"u"])], features)[:]
    assert batch["a"].tolist() == [[0.25, 0.25], [1, 2]]
    assert batch["s"].decode() == ["né", "s"]
    assert batch["t"].tolist() == [[b"x", b""], [b"t", b"u"]]


def test_feature_lists_give_a_step_for_each_feature(source_of):
    first = example({"f": [[1, 2], [3, 4]], "p": [[1], [1, 0, 2]], "w": [[b"a", b"bc"], [b""]]})
    features = {
        "f": bm.Sequence(bm.Fixed("int32", (2,), default=0)),
        "p": bm.Sequence(bm.VarLen("int64", pad=7)),
        "w": bm.Sequence(bm.VarLen("bytes")),
    }
    batch = source_of([first, b""], features)[:]
    assert batch["f"].tolist() == [[[1, 2], [3, 4]], []]
    assert batch["f"].values.shape == (2, 2)
    assert batch["p"].tolist() == [[[1, 7, 7], [1, 0, 2]], []]
    assert batch["w"].tolist() == [[[b"a", b"bc"], [b""]], []]


@pytest.mark.parametrize(
    ("record", "spec", "says"),
    [
        (example(a=[1, 2]), bm.Fixed("int64", (1,)), "has 2 values, but the schema expects 1"),
        (example(a=[]), bm.Fixed("int64", default=1), "has 0 values, but the schema expects 1"),
        (example(a=[1.5]), bm.Fixed("int64"), "is a list of float32, but the schema expects int64"),
        (example(a=[]), bm.VarLen("bytes"), "is a list of int64, but the schema expects bytes"),
        (example({"a": [[1]]}), bm.Fixed("int64"), 'is missing, .* no default. The record has "a"'),
        (NO_KIND, bm.Fixed("int64"), r'is missing.*has "a" \(with no kind\)'),
        (example(a=[1, 256]), bm.VarLen("uint8"), "has the value 256, which uint8 cannot hold"),
        (example(a=[-1]), bm.Fixed("uint64"), "has the value -1, which uint64 cannot hold"),
        (example(a=[b"abc"]), bm.Fixed("int16", 2, encoding="raw"), "holds 3 bytes, .* expects 4"),
        (example(a=[b"abc"]), bm.Fixed("int16", encoding="tensor"), "does not hold a serialized"),
        (example(a=[1]), bm.Sequence(bm.Fixed("int64")), "is missing"),
        (
            example({"a": [[1, 2], [1, 0, 2]]}),
            bm.Sequence(bm.Fixed("int64", (2,))),
            "has 3 values in step 1, but the schema expects 2",
        ),
    ],
)
def test_a_misfit_names_place_and_cause_and_prints_features_that_read_it(
    source_of, record, spec, says
):
    with pytest.raises(bm.SchemaError, match=f'data, record 0 at offset 0: "a" {says}') as error:
        source_of([record], {"a": spec})[:]
    assert len(source_of([record], advised_features(error))[:]["a"]) == 1


def test_inference_tells_fixed_from_variable(source_of):
    first = example({"f": [[1.0, 2.0]], "g": [[1], [2, 3]]}, one=[1], two=[b"x", b"y"], any=[1])
    second = example({"f": [], "g": []}, one=[2], two=[b"", b""], any=[1, 2], rare=[1.0], a=[])
    schema = source_of([first + NO_KIND, second]).schema
    assert schema == {
        "a": bm.VarLen("int64"),
        "any": bm.VarLen("int64"),
        "f": bm.Sequence(bm.Fixed("float32", (2,))),
        "g": bm.Sequence(bm.VarLen("int64")),
        "one": bm.Fixed("int64"),
        "rare": bm.VarLen("float32"),
        "two": bm.Fixed("bytes", (2,)),
    }
    assert source_of([first, second], eval(repr(schema), {"bm": bm})).schema == schema


def test_features_may_be_named_and_left_to_inference(source_of):
    records = [example(a=[1], b=[2.0], c=[b""])]
    assert source_of(records, ["c", "a"]).schema == {"c": bm.Fixed("bytes"), "a": bm.Fixed("int64")}
    assert source_of(records, {"b": None, "a": bm.VarLen("int8")})[0]["a"].dtype == np.int8
    with pytest.raises(bm.SchemaError, match=r"data: none .* has a feature 'aa'; there are 'a'"):
        source_of(records, ["aa"])


def test_an_empty_shard_opens_like_its_neighbours(source_of):
    empty = source_of([], {"a": None, "b": bm.VarLen("int64")})
    assert empty.schema == {"b": bm.VarLen("int64")}
    assert list(bm.Loader(source_of([], ["a"]).select({"x": ["a"]}, "float32"), 4)) == []


def test_inference_refuses_a_feature_of_two_types(source_of):
    with pytest.raises(
        bm.SchemaError, match=r"record \d.* 'a' is a list of .* but of .* record \d"
    ):
        source_of([example(a=[1]), example(a=[1.0])])
    with pytest.raises(bm.SchemaError, match="both a context feature and a feature list"):
        source_of([example({"a": [[1]]}, a=[1])])


@pytest.mark.parametrize(
    ("late", "says"),
    [
        (example(ids=[1, 2, 3], pad=[b""]), r'"ids" has 3 values, .* \(inferred from a sample\)'),
        (example(ids=[1, 2], pad=[b""], new=[1.0]), 'has a feature "new" that the schema'),
    ],
)
def test_a_record_that_the_sample_missed_is_not_misread(tmp_path, late, says):
    usual = frames(example(ids=[1, 2], pad=[bytes(1000)]))
    path = tmp_path / "large"
    path.write_bytes(usual * 300 + frames(late) + usual * 9000)
    source = bm.TFRecord(path)
    with pytest.raises(bm.SchemaError, match=f"large, record 300 .*{says}") as error:
        list(bm.Loader(source, 128))
    assert len(bm.TFRecord(path, advised_features(error))[:]["ids"]) == 9301
    assert len(source.select(["pad"])[:]["pad"]) == 9301


def test_the_sample_reaches_every_file(tmp_path):
    usual = frames(example(ids=[1], pad=[bytes(1000)])) * 300
    for shard in range(40):
        other = frames(example(ids=[1, 2], pad=[b""])) * 300
        (tmp_path / f"{shard:02}").write_bytes(other if shard == 23 else usual)
    assert bm.TFRecord(tmp_path).schema["ids"] == bm.VarLen("int64")


@pytest.mark.parametrize(
    "make",
    [
        lambda: bm.Fixed("int8", default=300),
        lambda: bm.Fixed("int64", (3,), default=[1, 2]),
        lambda: bm.Fixed("int64", (-1,)),
        lambda: bm.Fixed("bytes", encoding="raw"),
        lambda: bm.Fixed("int64", encoding="png"),
        lambda: bm.Fixed("U3"),
        lambda: bm.VarLen("bytes", pad=b""),
        lambda: bm.VarLen("uint8", pad=-1),
        lambda: bm.Sequence("int64"),
        lambda: bm.TFRecord(__file__, {"a": "int64"}),
        lambda: bm.TFRecord(__file__, ["a"], raw=True),
        lambda: bm.TFRecord(__file__, compression="snappy"),
        lambda: bm.TFRecord(__file__, on_error="ignore"),
    ],
)
def test_a_bad_argument_is_refused_at_once(make):
    with pytest.raises((ValueError, TypeError)):
        make()


def test_a_spec_can_be_pasted_back():
    specs = [
        bm.Fixed("float32", (1,), default=float("inf")),
        bm.Fixed("bytes", default='é"\n'),
        bm.Fixed("datetime64[us]"),
        bm.Fixed("bfloat16", (2, 2), encoding="raw"),
        bm.Sequence(bm.VarLen("float16", pad=-1.5, max_len=3)),
    ]
    assert eval(repr(specs), {"bm": bm}) == specs


def test_lists_of_items_with_a_shape(tmp_path):
    with bm.TFRecordWriter(tmp_path / "a") as writer:
        writer.write_batch({"x": [[1, 2, 3, 4, 5, 6], [7, 8], [1, 2, 3]]})

    def read(rows, **options):
        spec = bm.VarLen("int32", shape=2, **options)
        assert eval(repr(spec)) == spec
        return bm.TFRecord(tmp_path / "a", {"x": spec})[rows]["x"].tolist()

    assert read([0, 1]) == [[[1, 2], [3, 4], [5, 6]], [[7, 8]]]
    assert read([0, 1], max_len=2) == [[[1, 2], [3, 4]], [[7, 8]]]
    assert read([0, 1], max_len=2, pad=9) == [[[1, 2], [3, 4]], [[7, 8], [9, 9]]]
    assert read([0, 1], pad=9)[1] == [[7, 8], [9, 9], [9, 9]]
    with pytest.raises(bm.SchemaError, match="record 2.*3 values.*multiple of 2"):
        read([2])


@pytest.mark.parametrize(("max_len", "lengths"), [(None, [3, 0, 1]), (2, [2, 0, 1])])
@pytest.mark.parametrize("encoding", [None, "raw"])
def test_true_lengths_stand_beside_padded_and_raw_values(tmp_path, encoding, max_len, lengths):
    rows = [np.arange(2 * count, dtype="i2") - 3 for count in (3, 0, 1)]
    with bm.TFRecordWriter(tmp_path / "a") as writer:
        for row in rows:
            writer.write({"pcm": row.tobytes() if encoding else row, "id": 5})
    spec = bm.VarLen("int16", 9, max_len, shape=2, lengths="n", encoding=encoding)
    source = bm.TFRecord(tmp_path / "a", {"pcm": spec, "id": None})
    for each in (source, bm.TFRecord(tmp_path / "a", eval(repr(source.schema)))):
        batch = each[:]
        assert batch["n"].tolist() == each.select(["n"])[:]["n"].tolist() == lengths
        for found, row, length in zip(batch["pcm"], rows, lengths, strict=True):
            assert found.ravel().tolist() == [*row[: 2 * length], *[9, 9] * (lengths[0] - length)]
    with pytest.raises(ValueError, match="lengths='n' is the name of another column"):
        bm.TFRecord(tmp_path / "a", {"pcm": spec, "n": None})


def test_raw_values_that_end_inside_a_number_are_refused(tmp_path):
    with bm.TFRecordWriter(tmp_path / "a") as writer:
        writer.write({"pcm": b"abc"})
    with pytest.raises(bm.SchemaError, match="record 0.*holds 3 bytes.*a multiple of 2"):
        bm.TFRecord(tmp_path / "a", {"pcm": bm.VarLen("int16", encoding="raw")})[:]


@pytest.mark.parametrize("defaults", [(7, 7), (7, 8)])
def test_sources_in_one_batch_keep_their_own_specs_and_files(tmp_path, defaults):
    sources = {
        name: bm.TFRecord(
            write(tmp_path / name, [example(a=[number]), example(b=[0]), example(a=[1, 2])]),
            {"a": bm.Fixed("int64", default=default)},
        )
        for number, (name, default) in enumerate(zip("xy", defaults, strict=True))
    }
    joined = bm.concat(sources.values())
    assert joined[[4, 0, 3, 1]]["a"].tolist() == [defaults[1], 0, 1, defaults[0]]
    with pytest.raises(bm.SchemaError, match="y, record 2"):
        joined[[0, 5]]
    (batch,) = bm.Loader(bm.Mix(sources, [1, 1], rows=4), 4)
    assert sorted(zip(batch["source"], batch["a"], strict=True)) == [
        (0, 0),
        (0, defaults[0]),
        (1, 1),
        (1, defaults[1]),
    ]
