"""Run by test_examples.py where batchmill's wheel and the two example packages are installed."""

import json
import multiprocessing
import struct
from pathlib import Path

import numpy as np
import pytest
import ticks
import tracks

import batchmill as bm

ROWS = 1000


def make_ticks(path, first):
    array = np.zeros(ROWS, ticks.DTYPE)
    array["time"] = range(first, first + ROWS)
    array["symbol"] = array["time"] % 7
    array["prices"] = np.random.default_rng(first).random((ROWS, 13))
    array.tofile(path)
    rows = list(zip(*(array[name].tolist() for name in array.dtype.names), strict=True))
    return bm.Records(path, bm.FixedSize(64), ticks.parser), rows


def make_numbers(path, first):
    rows = [([n, *range(n % 5), 2**31 - 1],) for n in range(first, first + ROWS)]
    path.write_text("".join(" ".join(map(str, row)) + "\r\n" for (row,) in rows))
    return bm.Records(path, bm.Delimited(), ticks.numbers), rows


def make_tracks(path, first):
    rows = [(n, b"ride" * (n % 3), [[n, -0.5]] * (n % 4)) for n in range(first, first + ROWS)]
    with open(path, "wb") as out:
        for n, name, points in rows:
            millionths = (np.array(points) * 1e6).astype("<i4").tobytes()
            record = struct.pack("<IB", n, len(name)) + name + millionths
            out.write(struct.pack("<I", len(record)) + record)
    return tracks.open(path), rows


def rows_of(batch):
    return list(zip(*(column.tolist() for column in batch.values()), strict=True))


def check_pools(make):
    made = {key: make(Path(f"{make.__name__}-{key}"), key * ROWS) for key in (0, 1)}
    pools = bm.Pools({key: source for key, (source, _) in made.items()})
    whole, stopped, resumed = (
        bm.Loader(pools, 96, shuffle=True, num_threads=threads) for threads in (1, 3, 4)
    )
    epoch = [(key, rows_of(batch)) for key, batch in whole]
    for key, (_, expected) in made.items():
        found = [row for pool, rows in epoch if pool == key for row in rows]
        assert found != expected and sorted(found) == expected

    batches = iter(stopped)
    start = [next(batches) for _ in range(5)]
    resumed.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
    assert [(key, rows_of(batch)) for key, batch in [*start, *resumed]] == epoch
    assert resumed.stats()["slow_paths"] == []

    source, expected = made[1]
    with multiprocessing.get_context("spawn").Pool(1) as worker:
        assert rows_of(worker.apply(source.read, ([7, 3],))) == [expected[7], expected[3]]


def check_failures():
    Path("bad").write_bytes(b"1 2\n3 2147483648\n4 x")
    source = bm.Records("bad", bm.Delimited(), ticks.numbers)
    for row in (1, 2):
        with pytest.raises(bm.CorruptDataError, match=f"bad, record {row} .* at byte 2"):
            source[[0, row]]
    with pytest.raises(bm.CorruptDataError, match="a tick has 64 bytes, not 3"):
        bm.Records("bad", bm.Delimited(), ticks.parser)[0]
    Path("short").write_bytes(b"\6\0\0\0" + b"\0\0\0\0\7x")
    with pytest.raises(bm.CorruptDataError, match="short, record 0 at offset 0: 6 bytes are not"):
        tracks.open("short")[0]


if __name__ == "__main__":
    for make in (make_ticks, make_numbers, make_tracks):
        check_pools(make)
    check_failures()
    print(bm.get_include())
