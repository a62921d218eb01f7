"""What is asked for and absent is pointed out, and the `features=` of an error reads everything."""

import random

import numpy as np
import pytest

import batchmill as bm
from support.examples import as_protobuf_reads, example, frames, write

VALUES = {"int64": [0, 1, 300, -5], "float32": [0.5, -2.0], "bytes": [b"", b"ab", b"abcd"]}


def advice_of(error):
    _, found, code = str(error).rpartition("features=")
    return eval(code, {"bm": bm}) if found else None


def random_values(rng, dtype, is_list, lengths):
    def values():
        return rng.choices(VALUES[dtype], k=rng.choice(lengths))

    return [values() for _ in range(rng.randint(1, 3))] if is_list else values()


def random_spec(rng):
    number = rng.choice(["int64", "int8", "uint16", "float32", "float64"])
    step = rng.choice(
        [
            bm.Fixed(number, rng.choice([(), (2,)]), rng.choice([None, 9])),
            bm.Fixed("bytes", rng.choice([(), (2,)])),
            bm.Fixed("uint8", 2, encoding=rng.choice(["raw", "tensor"])),
            bm.VarLen(number, rng.choice([None, 9]), rng.choice([None, 1, 4])),
            bm.VarLen("bytes", max_len=rng.choice([None, 1])),
        ]
    )
    return rng.choice([step, bm.Sequence(step)])


def test_the_advice_reads_every_value(tmp_path):
    rng, advised = random.Random(1), 0
    for trial in range(400):
        plan = {
            name: (rng.choice(list(VALUES)), rng.random() < 0.5, rng.choice([[1], [2], [1, 2, 3]]))
            for name in ("a", 'b "é"', "c" * 300)
        }
        records = []
        for row in range(5):
            have = {n: random_values(rng, *plan[n]) for n in plan if row == 3 or rng.random() < 0.9}
            lists = {name: have.pop(name) for name in list(have) if plan[name][1]}
            records.append(example(lists, **have))
        path = write(tmp_path / str(trial), records, rng.choice([None, "gzip"]))
        asked = {name: random_spec(rng) for name in plan}
        try:
            bm.TFRecord(path, asked, optional=plan).select([rng.choice(list(plan))])[:]
            continue
        except bm.SchemaError as error:
            advice = advice_of(error)
        advised += 1
        batch = bm.TFRecord(path, advice, optional=plan)[:]
        assert list(batch) == list(plan)
        for name in plan:
            if advice[name] != asked[name]:
                expected = [as_protobuf_reads(record).get(name, []) for record in records]
                assert batch[name].tolist() == expected
    assert advised > 200


def test_the_advice_takes_in_every_feature_that_the_sample_missed(tmp_path):
    usual = frames(example(pad=[bytes(1000)]))
    late = [frames(example(pad=[b""], x=[1])), frames(example({"y": [[2.0]]}, pad=[b"", b""]))]
    path = tmp_path / "a"
    path.write_bytes(usual * 300 + late[0] + usual * 100 + late[1] + usual * 9000)
    with pytest.raises(bm.SchemaError) as error:
        bm.TFRecord(path)[300]
    assert advice_of(error.value) == {
        "pad": bm.VarLen("bytes"),
        "x": bm.VarLen("int64"),
        "y": bm.Sequence(bm.VarLen("float32")),
    }


@pytest.mark.parametrize(
    ("records", "says"),
    [
        ([example(a=[1]), example(a=[1.0])], "holds both float32 and int64"),
        ([example(a=[1]), example({"a": [[1]]})], "is both a context feature and a feature list"),
        ([example(b=[1])], "is in no record"),
    ],
)
def test_no_advice_is_given_where_no_spec_reads_everything(tmp_path, records, says):
    with pytest.raises(bm.SchemaError, match=f'"a" {says}') as error:
        bm.TFRecord(write(tmp_path / "a", records), {"a": bm.Fixed("int64")})[:]
    assert advice_of(error.value) is None


@pytest.mark.parametrize(
    ("name", "spec", "says"),
    [
        ("tokns", bm.VarLen("int64", 0, 2), "a feature 'tokns'; there are 'tokens', 'steps'"),
        ("tokns", bm.Fixed("int64", default=0), "a feature 'tokns'; there are 'tokens'"),
        ("step", bm.Sequence(bm.VarLen("int64")), "a feature list 'step'; there are 'steps'"),
        ("steps", bm.VarLen("int64"), r'Read it as bm.Sequence\(bm.VarLen\("float32"\)\)'),
        ("tokens", bm.Sequence(bm.Fixed("int64", default=0)), r'Read it as bm.VarLen\("int64"\)'),
    ],
)
def test_a_feature_that_no_record_has_is_refused_unless_it_is_optional(tmp_path, name, spec, says):
    path = write(tmp_path / "a", [example({"steps": [[1.0]]}, tokens=[1, 2])])
    with pytest.raises(bm.SchemaError, match=f"a: no record has .*{says}"):
        bm.TFRecord(path, {name: spec})
    assert len(bm.TFRecord(path, {name: spec}, optional=name)[:][name]) == 1
    assert bm.TFRecord(path, {"label": bm.Fixed("int64", default=-1)})[0] == {"label": -1}


def test_a_rare_or_always_empty_feature_does_not_warn(tmp_path):
    usual = frames(example({"none": []}, pad=[bytes(1000)]))
    (tmp_path / "a").write_bytes(usual * 300 + frames(example(rare=[4])) + usual * 9000)
    features = {"rare": bm.VarLen("int64"), "none": bm.Sequence(bm.VarLen("int64"))}
    assert bm.TFRecord(tmp_path / "a", features)[:]["rare"].values.tolist() == [4]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64", "m8[s]"])
@pytest.mark.parametrize("stored", [[1, 0], [1.0, 0.0]])
def test_a_cast_is_made_or_refused(tmp_path, dtype, stored):
    path = write(tmp_path / "a", [example({"b": [stored]}, a=stored)])
    for step in (bm.Fixed(dtype, 2), bm.VarLen(dtype), bm.VarLen(dtype, 0, 2)):
        for name, spec in ("a", step), ("b", bm.Sequence(step)):
            source = bm.TFRecord(path, {name: spec})
            if isinstance(stored[0], float) != (np.dtype(dtype).kind == "f"):
                with pytest.raises(bm.SchemaError, match="is a list of"):
                    source[0]
                continue
            values = source[0][name] if name == "a" else source[0][name][0]
            assert (values.dtype, values.astype(int).tolist()) == (dtype, [1, 0])


def test_raw_bytes_of_the_other_byte_order_are_refused():
    with pytest.raises(ValueError, match="byte order"):
        bm.Fixed(">i4", encoding="raw")
