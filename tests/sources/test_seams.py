"""No window crosses a seam, and no stored row is in two parts of a split."""

import numpy as np
import pytest

import batchmill as bm
from support.numbered import numbered, write_numbered

ROWS = numbered(20)
GAPPED = ROWS.subset([0, 1, 2, 3, 10, 11, 12, 13])


@pytest.mark.parametrize(
    "source",
    [
        ROWS.split([0.7, 0.3])[0],
        ROWS.subset(np.arange(20) != 7).select(["n"]).with_index(),
        ROWS.subset(slice(5, 15)),
        GAPPED.subset(slice(1, 7)),
        bm.concat([ROWS, GAPPED]),
        bm.zip(numbered(8).select({"m": "n"}), GAPPED),
    ],
)
def test_windows_are_all_the_runs_of_neighbours(source):
    runs = np.lib.stride_tricks.sliding_window_view(source[:]["n"], 3)
    assert source.windows(3)[:]["n"].tolist() == runs[(np.diff(runs) == 1).all(1)].tolist()


def test_a_slice_with_a_step_has_no_gaps():
    assert ROWS.subset(slice(0, 6, 2)).windows(2)[:]["n"].tolist() == [[0, 2], [2, 4]]


def test_a_skipped_record_is_a_seam(tmp_path):
    data = bytearray(write_numbered(tmp_path / "a", 20).read_bytes())
    data[len(data) // 2 + 14] ^= 1
    (tmp_path / "a").write_bytes(data)
    with pytest.warns(UserWarning, match="Left out"):
        windows = bm.TFRecord(tmp_path / "a", on_error="skip").windows(3)[:]["n"]
    assert len(windows) == 15 and (np.diff(windows) == 1).all()


def test_no_window_at_all_is_an_error_unless_other_pools_have_some():
    short = ROWS.windows(21)
    with pytest.raises(ValueError, match="21 rows.*pad="):
        bm.Loader(short, 2)
    pools = bm.Pools({"short": short, "long": numbered(21).windows(21)})
    assert [key for key, _ in bm.Loader(pools, 2)] == ["long"]
    assert len(numbered(0).windows(2)[:]["n"]) == 0


def test_overlapping_windows_are_split_by_their_files():
    files = bm.concat([numbered(10, 10 * n) for n in range(10)])
    train, test = (part[:]["n"] for part in files.windows(4).split([0.8, 0.2]))
    assert (len(train), len(test)) == (56, 14)
    assert not np.isin(train, test).any()
    with pytest.raises(ValueError, match="overlap.*Split first"):
        ROWS.windows(4).split([0.8, 0.2])


def test_the_pieces_of_a_document_stay_in_one_part_of_packs():
    documents = bm.Arrays({"t": [np.full(8 * (1 + n % 3), n) for n in range(60)]})
    train, test = (part[:]["t"] for part in documents.pack("t", 8).split([0.8, 0.2]))
    assert train.size + test.size == 960 and test.size
    assert not np.isin(train, test).any()


@pytest.mark.parametrize("patient", [np.arange(90) % 30, (np.arange(90) % 30).astype(str)])
def test_rows_with_one_value_stay_in_one_part(patient):
    source = bm.Arrays({"patient": patient, "n": np.arange(90)})
    parts = [part[:]["n"] for part in source.split([0.6, 0.2, 0.2], by="patient")]
    assert sorted(np.concatenate(parts)) == list(range(90))
    assert [len(set(part % 30)) for part in parts] == [18, 6, 6]
