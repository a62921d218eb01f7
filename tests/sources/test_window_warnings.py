"""Windows that are not what they seem warn, and those that are stay silent."""

import numpy as np
import pytest

import batchmill as bm
from support.numbered import numbered, write_numbered

ROWS = numbered(20)
GAPPED = ROWS.subset([0, 1, 2, 3, 10, 11, 12, 13])


@pytest.mark.parametrize(
    "source",
    [
        ROWS.split([0.5, 0.5])[0],
        ROWS.subset(np.arange(20) != 7).select(["n"]).with_index(),
        ROWS.subset(slice(None, None, -1)),
        ROWS.subset(slice(None, None, 2)),
        GAPPED.subset(slice(2, 7)),
        bm.concat([ROWS, GAPPED]),
        bm.zip(numbered(8).select({"m": "n"}), GAPPED),
        ROWS.windows(2).subset([0, 1, 5, 6]),
    ],
)
def test_windows_over_rows_that_are_not_neighbours_warn(source):
    with pytest.warns(UserWarning, match="not neighbours"):
        source.windows(3)
    assert len(source.windows(1)) == len(source)


@pytest.mark.parametrize(
    "source",
    [
        ROWS.subset(slice(5, 15)),
        GAPPED.subset(slice(4, 8)),
        bm.concat([ROWS.subset(slice(9, 15)), ROWS.subset([1, 5])]),
        bm.concat([ROWS, numbered(20, 20)]).subset([*range(3, 9), *range(30, 36)]),
    ],
)
def test_windows_over_neighbours_are_silent(source):
    assert (np.diff(source.windows(3)[:]["n"]) == 1).all()


def test_a_window_longer_than_every_file_warns():
    with pytest.warns(UserWarning, match="no window: each needs 21 rows"):
        assert len(bm.concat([ROWS, ROWS]).windows(21)) == 0
    assert len(numbered(0).windows(2)) == 0


def test_windows_over_a_file_whose_damage_was_skipped_warn(tmp_path):
    data = bytearray(write_numbered(tmp_path / "a", 20).read_bytes())
    data[len(data) // 2 + 14] ^= 1
    (tmp_path / "a").write_bytes(data)
    with pytest.warns(UserWarning, match="Left out"):
        source = bm.TFRecord(tmp_path / "a", on_error="skip")
    with pytest.warns(UserWarning, match="a: damaged records were left out"):
        source.windows(3)
