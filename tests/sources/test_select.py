"""Stacking and casting, against NumPy and torch."""

import numpy as np
import pytest
import torch

import batchmill as bm
from batchmill.torch import Loader
from support.examples import example, write

REAL = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "g"]
EDGES = [0, 1, -1, 127, 128, 255, 256, -129, 2**15, 2**31, -(2**31), 2**32, 2**63, -(2**63), 2**64]


def cast(values, dtype):
    return bm.Arrays({"x": values}).select(["x"], dtype)[:]["x"]


def holds(dtype, value):
    limits = np.iinfo(dtype)
    return np.isfinite(value) and value % 1 == 0 and limits.min <= int(value) <= limits.max


@pytest.mark.parametrize("source", REAL)
@pytest.mark.parametrize("target", [*REAL, "c8", "c16"])
def test_a_cast_is_numpys_or_an_error_if_an_integer_cannot_hold_the_value(source, target):
    kind = np.dtype(source).kind
    edges = [edge + step for edge in EDGES for step in (-1, 0)]
    with np.errstate(all="ignore"):
        if kind == "f":
            values = np.array([*map(float, edges), 0.5, np.nan, np.inf, 1e-7, 65520]).astype(source)
        else:
            values = np.array([e for e in edges if kind == "b" or holds(source, float(e))], object)
            values = np.array(
                [v for v in values if kind == "b" or v >= np.iinfo(source).min], source
            )
        fits = np.array([np.dtype(target).kind not in "iu" or holds(target, v) for v in values])
        expected = values[fits].astype(target)
    np.testing.assert_array_equal(cast(values[fits], target), expected, strict=True)
    for value in values[~fits]:
        with pytest.raises(bm.SchemaError, match=f'row 1: "x" .* {np.dtype(target)} cannot hold'):
            cast(np.array([0, value], source), target)


def test_half_precision_rounds_as_numpy_does():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    np.testing.assert_array_equal(cast(halves, "float32"), halves.astype(np.float32))
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float64)
    ties = (finite[1:] + finite[:-1]) / 2
    values = np.concatenate([finite, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    assert cast(values, "float16").tobytes() == values.astype(np.float16).tobytes()


def test_bfloat16_rounds_as_torch_does():
    bits = np.random.default_rng(0).integers(0, 2**32, 100_000, np.uint32)
    values = np.concatenate([bits, bits & 0xFFFF8000]).view(np.float32)
    narrowed = bm.Arrays({"x": values}).select(["x"], torch.bfloat16)
    expected = torch.from_numpy(values).bfloat16()
    (batch,) = Loader(narrowed, len(values))
    torch.testing.assert_close(batch["x"], expected, rtol=0, atol=0, equal_nan=True)
    np.testing.assert_array_equal(narrowed.select(["x"], "float32")[:]["x"], expected.float())
    with pytest.raises(bm.UnsupportedError, match="bfloat16, which NumPy lacks"):
        narrowed[0]


def test_columns_are_stacked_on_a_new_last_axis():
    rng = np.random.default_rng(0)
    a, b, y = rng.random((30_000, 2)), rng.integers(0, 9, (30_000, 2), np.int8), np.arange(30_000)
    source = bm.Arrays({"a": a, "b": b, "y": y})
    columns = {"x": ["b", "a", "b"], "labels": ["y"], "id": "y", "mixed": ["a", "b"]}
    rows = np.concatenate([np.arange(20_000), rng.permutation(30_000)])
    batch = source.select(columns, {"x": "float32", "labels": "int32"})[rows]
    expected = {
        "x": np.stack([b, a, b], -1).astype(np.float32),
        "labels": y[:, None].astype(np.int32),
        "id": y,
        "mixed": np.stack([a, b], -1),
    }
    assert list(batch) == list(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(batch[name], values[rows], strict=True)


def test_lists_are_cast_and_a_misfit_names_its_record(tmp_path):
    records = [example(ids=ids, text=[b"t"]) for ids in ([1, 2], [], [3, 999], [4])]
    narrowed = bm.TFRecord(write(tmp_path / "a", records)).select(["ids", "text"], "uint8")
    batch = narrowed[[3, 1, 0]]
    assert (batch["ids"].tolist(), batch["ids"].values.dtype) == ([[4], [], [1, 2]], np.uint8)
    assert batch["text"].tolist() == [b"t"] * 3
    with pytest.raises(bm.SchemaError, match=r'a, record 2 at offset \d+: "ids" has the value 999'):
        narrowed[[0, 1, 3, 2]]


@pytest.mark.parametrize(
    ("columns", "dtype", "says"),
    [
        (["lable"], None, "no column 'lable'; there are 'label'"),
        ({"x": ["label", "pair"]}, None, "shapes differ"),
        ({"x": ["text"]}, None, "only numbers"),
        (["text"], {"text": "int8"}, "cannot be cast"),
        (["wave"], "float32", "cannot be cast"),
        (["when"], "datetime64[ns]", "cannot be cast"),
    ],
)
def test_what_cannot_be_selected_is_refused_at_once(columns, dtype, says):
    source = bm.Arrays(
        {
            "label": np.zeros(1),
            "pair": np.zeros((1, 2)),
            "text": np.array(["a"]),
            "wave": np.zeros(1, complex),
            "when": np.zeros(1, "datetime64[s]"),
        }
    )
    with pytest.raises(bm.SchemaError, match=says):
        source.select(columns, dtype)
