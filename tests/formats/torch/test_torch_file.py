import collections
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch

import batchmill as bm
from batchmill.torch import Loader
from support.arrays import NUMERIC, assert_reads, objects, random_values, slow_paths

WRITERS = {
    "zip": {},
    "protocol-4": {"pickle_protocol": 4},
    "legacy": {"_use_new_zipfile_serialization": False},
}


@pytest.fixture(params=WRITERS)
def save(request, tmp_path):
    def save(value, name="data.pt"):
        torch.save(value, tmp_path / name, **WRITERS[request.param])
        return tmp_path / name

    return save


def random_view(rng, rows):
    """Sliced, permuted and broadcast."""
    rank = int(rng.integers(1, 5))
    base = torch.from_numpy(random_values(rng, rng.choice(NUMERIC), (2 * rows + 3, 5, 6, 4)[:rank]))
    view = base[3::2, ...] if rng.random() < 0.5 else base[1 : rows + 1]
    view = view.permute(0, *(1 + rng.permutation(rank - 1)).tolist())
    if rank > 1 and rng.random() < 0.5:
        view = view[..., 1::2]
    if rng.random() < 0.2:
        view = view.transpose(0, -1).contiguous().transpose(0, -1)
    return view[:1].expand_as(view) if rng.random() < 0.1 else view


@pytest.mark.parametrize("seed", range(10))
def test_views_read_as_in_torch(save, seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(1, 40))
    saved = {name: random_view(rng, rows) for name in "abcde"}
    saved["shared"] = saved["a"]
    source = bm.Arrays(save(saved))
    expected = {name: tensor.numpy() for name, tensor in saved.items()}
    assert_reads(source, expected)
    assert_reads(pickle.loads(pickle.dumps(source)), expected)


def test_containers_name_the_columns(save):
    x, y = torch.arange(6.0).reshape(3, 2), torch.arange(3)
    assert_reads(bm.Arrays(save(torch.nn.Parameter(x))), {"data": x.numpy()})
    assert_reads(bm.Arrays(save((x, y))), {"0": x.numpy(), "1": y.numpy()})
    dataset = torch.utils.data.TensorDataset(x, y)
    assert_reads(bm.Arrays(save(dataset)), {"0": x.numpy(), "1": y.numpy()})
    nested = collections.OrderedDict(
        a={"x": x, 7: (y,)}, epoch=3, note="hi", loss=torch.tensor(1.0)
    )
    assert_reads(bm.Arrays(save(nested)), {"a/x": x.numpy(), "a/7/0": y.numpy()})


def test_numpy_arrays_and_lists_beside_tensors(save):
    plain = {
        "array": np.asfortranarray(np.arange(6, dtype=">i2").reshape(3, 2)),
        "times": np.arange(3).astype("M8[ms]"),
        "names": ["a", "é", ""],
        "numbers": [1, 2.5, np.float32(3)],
        "tokens": [[1, 2], [], [3]],
    }
    expected = {**plain, **{name: objects(plain[name]) for name in ("names", "tokens")}}
    assert_reads(bm.Arrays(save(plain)), expected | {"numbers": np.array([1, 2.5, 3])})


def test_a_list_is_rows(save):
    images, labels = torch.rand(9, 4, 5, 3), torch.arange(9)
    chw = images.permute(0, 3, 1, 2)
    assert_reads(bm.Arrays(save([x.clone() for x in images])), {"data": images.numpy()})
    pairs = [(x, int(y)) for x, y in zip(chw, labels, strict=True)]
    assert_reads(bm.Arrays(save(pairs)), {"0": chw.numpy(), "1": labels.numpy()})
    mixed = [
        {"x": x.contiguous() if y % 2 else x, "y": y} for x, y in zip(chw, labels, strict=True)
    ]
    source = bm.Arrays(save(mixed))
    assert_reads(source, {"x": chw.numpy(), "y": labels.numpy()})
    assert not slow_paths(source)


def test_rows_of_different_lengths_are_ragged(save):
    rows = [{"ids": torch.arange(n), "mel": torch.rand(3, n).T} for n in (2, 2, 0, 5, 1)]
    expected = {name: objects([row[name].numpy() for row in rows]) for name in rows[0]}
    source = bm.Arrays([save(rows[:2], "a.pt"), save([], "b.pt"), save(rows[2:], "c.pt")])
    assert source.schema == {"ids": bm.VarLen("int64"), "mel": bm.Sequence(bm.Fixed("float32", 3))}
    assert_reads(source, expected)


def test_rows_that_differ_otherwise_are_an_error(save):
    with pytest.raises(bm.SchemaError, match=r"data\.pt.*row 1 is int64 \(4,\).*use a tuple"):
        bm.Arrays(save([torch.zeros(4, 2), torch.arange(4)]))
    with pytest.raises(bm.SchemaError, match=r"data\.pt.*row 1 has the columns \['b'\]"):
        bm.Arrays(save([{"a": 1}, {"b": 1}]))


def test_bfloat16_goes_to_the_torch_loader_or_through_a_cast(save):
    values = torch.rand(5, 3).bfloat16()
    for saved in (values, list(values)):
        source = bm.Arrays(save(saved))
        assert torch.equal(next(iter(Loader(source, 5)))["data"], values)
        assert_reads(source.select(["data"], dtype="float32"), {"data": values.float().numpy()})
        with pytest.raises(bm.UnsupportedError, match="bfloat16"):
            source[0]


def test_what_cannot_be_read_is_an_error_only_if_selected(save):
    z = torch.ones(2, dtype=torch.complex64)
    odd = {"conj": z.conj(), "sparse": z.to_sparse(), "f8": torch.ones(2).to(torch.float8_e5m2)}
    source = bm.Arrays(save({"z": z, **odd}))
    assert_reads(source.select(["z"]), {"z": z.numpy()})
    for name in odd:
        with pytest.raises(bm.UnsupportedError, match=rf"data\.pt.*'{name}'"):
            source.select([name])


def test_no_pickle_is_run(save, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(bm.UnsupportedError, match="mkdir"):
        bm.Arrays(save(MakesFolder()))
    assert not (tmp_path / "ran").exists()


def test_nesting_and_repetition_have_limits(save):
    loop, doubled = {}, (torch.zeros(1),)
    loop["self"] = loop
    for _ in range(30):
        doubled = (doubled, doubled)
    for value in (loop, doubled):
        with pytest.raises(bm.UnsupportedError, match="nests over 32 deep, or repeats"):
            bm.Arrays(save(value))


def rezip(path, change, compression):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, change(name, data))


def test_a_file_that_was_deflated_afterwards(tmp_path):
    values = torch.arange(600).reshape(20, 30)[2:].T
    torch.save(values, tmp_path / "a.pt")
    rezip(tmp_path / "a.pt", lambda _, data: data, zipfile.ZIP_DEFLATED)
    assert_reads(bm.Arrays(tmp_path / "a.pt"), {"data": values.numpy()})


def test_a_file_from_a_big_endian_machine(tmp_path):
    def to_big_endian(name, data):
        if "/data/" in name:
            return np.frombuffer(data, "<f4").astype(">f4").tobytes()
        return b"big" if name.endswith("byteorder") else data

    torch.save({"a": torch.rand(3, 2), "b": list(torch.rand(3, 2))}, tmp_path / "a.pt")
    rezip(tmp_path / "a.pt", to_big_endian, zipfile.ZIP_STORED)
    loaded = torch.load(tmp_path / "a.pt")
    expected = {"a": loaded["a"].numpy(), "b": torch.stack(loaded["b"]).numpy()}
    assert_reads(bm.Arrays(tmp_path / "a.pt"), expected)


def test_opening_reads_no_data_and_does_not_import_torch(save):
    path = save({"x": torch.ones(2**21)})
    script = """if True:
        import os, sys, batchmill as bm
        sizes, pread = [], os.pread
        os.pread = lambda file, size, offset: sizes.append(size) or pread(file, size, offset)
        source = bm.Arrays(sys.argv[1])
        assert len(source) == 2**21 and 0 < sum(sizes) < 2**16
        assert source[5] == {"x": 1} and "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, path], check=True)


def views():
    data = torch.utils.data
    tensors = data.TensorDataset(torch.arange(12.0).reshape(2, 6).T, torch.arange(6))
    pairs = [(torch.full((2,), -1.0 * n), torch.tensor(n)) for n in range(3)]
    split = data.random_split(tensors, [4, 2], torch.Generator().manual_seed(0))[0]
    return {
        "split": split,
        "nested": data.Subset(split, [3, -4, 3]),
        "list": data.Subset(pairs, (2, 0)),
        "range": data.Subset(tensors, range(5, 0, -2)),
        "array": data.Subset(tensors, np.array([4, 1], "u1")),
        "scalars": data.Subset(tensors, [*np.array([4, 1]), torch.tensor(2)]),
        "tensor": data.Subset(tensors, torch.tensor([0, 5, 2])[1:]),
        "concat": data.ConcatDataset([split, [], pairs]),
        "of-concat": data.Subset(data.ConcatDataset([tensors, pairs]), [8, 0, 6, 5]),
        "stack": data.Subset(data.StackDataset(*tensors.tensors), [1, 0]),
    }


@pytest.mark.parametrize("name", views())
def test_a_saved_view_of_a_dataset_has_the_rows_that_torch_gives(save, name):
    view = views()[name]
    rows = [view[i] for i in range(len(view))]
    expected = {str(n): torch.stack([row[n] for row in rows]).numpy() for n in range(2)}
    assert_reads(bm.Arrays(save(view)), expected)


def test_the_subsets_of_a_split_are_read_by_name(save):
    train, test = split = torch.utils.data.random_split(torch.arange(9), [6, 3])
    assert bm.Arrays(save(split), columns=["1"])[:]["1"].tolist() == test.indices
    path = save({"train": train, "mean": torch.zeros(2)})
    assert list(bm.Arrays(path).schema) == ["mean"]
    assert bm.Arrays(path, columns=["train"])[:]["train"].tolist() == train.indices


@pytest.mark.parametrize("indices", [[2], [-3], [0.0], torch.tensor([True, False])])
def test_a_subset_with_bad_indices_is_refused(save, indices):
    with pytest.raises(bm.UnsupportedError, match="Subset"):
        bm.Arrays(save(torch.utils.data.Subset([1, 2], indices)))


def test_a_limit_or_an_odd_key_costs_only_its_own_column(save):
    loop = {}
    loop["self"] = loop
    huge = torch.zeros(1).expand(2, 2**41)
    saved = {"loop": loop, "huge": huge, "wide": huge[:, : 2**33], torch.int8: 1, "y": [4, 5]}
    source = bm.Arrays(save(saved))
    with pytest.raises(bm.UnsupportedError, match="lack 'loop', 'huge', 'wide', '<key 3>'"):
        source[:]
    assert source.select(["y"])[:]["y"].tolist() == [4, 5]


def test_arrays_pickled_in_any_axis_order(tmp_path):
    values = np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2)
    torch.save({"x": values, "y": torch.arange(3)}, tmp_path / "a.pt", pickle_protocol=5)
    assert_reads(bm.Arrays(tmp_path / "a.pt").select(["x"]), {"x": values})


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchscript_is_not_damage(tmp_path):
    torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)).save(tmp_path / "a.pt")
    with pytest.raises(bm.UnsupportedError, match="TorchScript"):
        bm.Arrays(tmp_path / "a.pt", on_error="skip")
