from pathlib import Path

import numpy as np
import torch

import batchmill as bm


def test_it_prints_the_first_rows(printed, reported, clicks):
    assert printed("head", clicks, "-n", "1") == "row 0\n  ids: [0]\n  label: 0.1\n  who: 'é0'\n"
    assert reported("head", clicks, "-n", "2", "-c", "ids")["rows"] == [
        {"ids": [0]},
        {"ids": [0, 1]},
    ]
    assert len(reported("head", clicks, "-n", "999")["rows"]) == 200


def test_json_holds_every_kind_of_value(reported):
    columns = {
        "odd": np.array([[np.nan, -np.inf]]),
        "big": np.array([2**64 - 1], np.uint64),
        "day": np.array(["2020-02-29"], "M8[D]"),
        "wave": np.array([1 + 2j]),
        "flag": np.array([True]),
        "words": np.array([[b"\xff\0a", b"ok"]]),
    }
    np.savez("a.npz", **columns)
    assert reported("head", "a.npz")["rows"] == [
        {
            "odd": ["nan", "-inf"],
            "big": 2**64 - 1,
            "day": "2020-02-29",
            "wave": "(1+2j)",
            "flag": True,
            "words": [{"base64": "/wBh"}, "ok"],
        }
    ]
    torch.save(torch.tensor([1.5], dtype=torch.bfloat16), "a.pt")
    assert reported("head", "a.pt")["rows"] == [{"data": 1.5}]
    assert reported("inspect", "a.pt")["schema"] == {"data": 'bm.Fixed("bfloat16")'}


def test_long_values_are_cut_only_in_the_text_form(printed, reported):
    with bm.TFRecordWriter("a") as writer:
        writer.write({"ids": np.arange(1000), "jpeg": b"\xff\xd8" * 600})
    text = printed("head", "a")
    assert "... (length 1,000)" in text and r"jpeg: b'\xff\xd8" in text and "(1,200 bytes)" in text
    assert reported("head", "a")["rows"][0]["ids"] == list(range(1000))


def test_an_empty_shard_has_no_rows(printed):
    Path("empty").touch()
    assert printed("head", "empty") == "no rows\n"
