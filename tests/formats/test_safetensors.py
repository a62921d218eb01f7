import os
import random

import numpy as np
import pytest
import torch
from safetensors.numpy import save, save_file
from safetensors.torch import save_file as save_tensors

import batchmill as bm
import batchmill.torch
from support.arrays import NUMERIC, assert_reads, random_values


def test_every_type_reads_as_it_was_saved(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {dtype: random_values(rng, dtype, (9, 2, 3)) for dtype in sorted(NUMERIC[:-1])}
    save_file(arrays, tmp_path / "a", metadata={"by": "a test"})
    assert_reads(bm.open(tmp_path / "a"), arrays)


def test_bfloat16_reaches_torch(tmp_path):
    values = torch.randn(5, 3).bfloat16()
    save_tensors({"x": values}, tmp_path / "a.safetensors")
    (batch,) = batchmill.torch.Loader(bm.Arrays(tmp_path / "a.safetensors"), 5)
    assert torch.equal(batch["x"], values)


@pytest.mark.filterwarnings("ignore")
def test_a_cut_or_mutated_file_gives_our_errors_or_rows(tmp_path):
    whole, choose = save({"x": np.ones((4, 3), "f4"), "y": np.arange(4)}), random.Random(0)
    for size in range(10, len(whole), 7):
        (tmp_path / "a").write_bytes(whole[:size])
        with pytest.raises(bm.CorruptDataError, match="a: its safetensors header.*cut"):
            bm.Arrays(tmp_path / "a")
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 500))):
        data = bytearray(whole)
        data[choose.randrange(len(whole) - 80)] = choose.choice(b'0189-.e[]{}",: \xff')
        (tmp_path / "a").write_bytes(data)
        try:
            assert len(bm.Arrays(tmp_path / "a")[:]) <= 2
        except bm.Error as error:
            assert str(tmp_path / "a") in str(error)
