import pickle

import numpy as np
import pytest
import torch

import batchmill as bm

OFFSETS = np.array([0, 2, 2, 3])


@pytest.mark.parametrize("convert", [np.asarray, torch.as_tensor])
def test_a_ragged_column_is_its_rows(convert):
    column = pickle.loads(pickle.dumps(bm.Ragged(convert(np.array([1, 2, 3])), convert(OFFSETS))))
    assert (len(column), column.lengths.tolist()) == (3, [2, 0, 1])
    assert column.tolist() == [row.tolist() for row in column] == [[1, 2], [], [3]]
    assert (column[-1].tolist(), column[1:].tolist(), column[2:1].tolist()) == ([3], [[], [3]], [])
    assert column.to_padded(-1).tolist() == [[1, 2], [-1, -1], [3, -1]]
    assert type(column.to_padded()) is type(column.values)
    nested = bm.Ragged(column, convert(np.array([0, 1, 3])))
    assert nested.to_padded().tolist() == [[[1, 2], [0, 0]], [[0, 0], [3, 0]]]
    with pytest.raises(IndexError):
        column[3]


def test_to_converts_values_and_keeps_offsets_and_bytes():
    moved = bm.Ragged(np.array([1, 2, 3]), OFFSETS).to("meta", torch.float16)
    assert (moved.values.dtype, moved.offsets.dtype) == (torch.float16, torch.int64)
    assert moved.values.is_meta and moved.offsets.is_meta
    words = bm.Ragged(bm.Bytes(np.frombuffer("é\0".encode(), np.uint8), OFFSETS), np.array([0, 3]))
    assert words.to("meta")[0].decode() == ["é", "", "\0"]
    assert words.tolist() == [["é".encode(), b"", b"\0"]]
