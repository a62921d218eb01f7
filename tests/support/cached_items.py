"""One item of each kind that a cache file holds. The version 1 fixture holds exactly these."""

import collections

import numpy as np
import torch

import batchmill as bm

Point = collections.namedtuple("Point", "x y")


def items():
    text = bm.Bytes(np.frombuffer(b"ab\0c", np.uint8), np.array([0, 3, 3, 4]))
    return [
        None,
        [True, -(2**63), 2**64 - 1, -(10**30), float("inf"), 1 - 2j],
        ("naïve \udc80", b"\xff\0", bytearray(b"x"), [], ()),
        {"a": {1: (2,)}, (3, "b"): ["tuple"], None: collections.OrderedDict(z=1, a=2)},
        Point(1, [Point(2, 3)]),
        np.arange(12, dtype="<f4").reshape(3, 4).T,
        [np.arange(5, dtype=">i2")[::-2], np.zeros((0, 3), "u1"), np.array(7), np.array([True])],
        [np.array(["é", "abc"]), np.array(["2024-02-29"], "M8[D]"), np.arange(8)[::2]],
        np.array([(1, [2.0, 3.0])], np.dtype([("n", "u1"), ("v", "<f8", 2)], align=True)),
        [np.float32(1.5), np.float64(2.5), np.int8(-3), np.True_, np.str_("s"), np.str_("")],
        {"ids": bm.Ragged(np.arange(3), np.array([0, 1, 3])), "text": text},
        bm.Ragged(text, np.array([0, 2, 3])),
        [torch.arange(6).reshape(2, 3).T, torch.tensor(1.5, dtype=torch.bfloat16)],
        [torch.zeros(0, 2), torch.tensor([True, False]), torch.arange(9)[4::9]],
        bm.Ragged(torch.ones(2), torch.tensor([0, 2])),
    ]


def spelled_out(value):
    """Plain data that is equal only if types, dtypes, shapes, order and values are."""
    if isinstance(value, np.ndarray):
        fields = [spelled_out(value[name]) for name in value.dtype.names or ()]
        detail = (value.dtype, value.shape, fields or value.tolist())
    elif isinstance(value, torch.Tensor):
        detail = (value.dtype, value.shape, value.tolist())
    elif isinstance(value, bm.Ragged | bm.Bytes):
        detail = (spelled_out(value.values), spelled_out(value.offsets))
    elif isinstance(value, dict):
        detail = [spelled_out(pair) for pair in value.items()]
    elif isinstance(value, list | tuple):
        detail = (getattr(value, "_fields", ()), [spelled_out(part) for part in value])
    else:
        detail = value
    return type(value).__name__, detail
