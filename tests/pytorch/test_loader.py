import copy

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset

import batchmill as bm
import batchmill.torch as bt
from support.passes import numbers, read, saved


def test_the_order_and_the_state_are_the_numpy_loaders():
    arrays, tensors = (kind(numbers(30), 4, shuffle=True) for kind in (bm.Loader, bt.Loader))
    assert [read(tensors), read(tensors, 3)] == [read(arrays), read(arrays, 3)]
    assert saved(tensors) == saved(arrays)
    assert isinstance(next(iter(tensors))["x"], torch.Tensor)
    assert isinstance(tensors.batch_at(0)["x"], torch.Tensor)


def test_loaders_and_their_streams_are_iterable_datasets_and_no_dataloaders():
    loader = bt.Loader(numbers(8), 4)
    streams = [loader.map(len).prefetch(), loader.rows().batch(2), loader.to("cpu").cache()]
    for stream in [loader, *streams, bt.Stream([1]).take(1), bt.from_generator(range, (2,))]:
        assert isinstance(stream, IterableDataset)
        assert isinstance(stream, bm.Stream)
        assert not isinstance(stream, DataLoader)
        assert not hasattr(stream, "_iterator")


@pytest.mark.parametrize("chain", [lambda x: x, lambda x: x.map(dict).to("cpu")])
def test_the_samplers_that_lightning_looks_for_set_the_epoch(chain):
    reference = bm.Loader(numbers(30), 4, shuffle=True)
    stream = chain(bt.Loader(numbers(30), 4, shuffle=True))
    assert stream.batch_sampler.batch_size == 4
    for epoch, sampler in [(3, stream.sampler), (6, stream.batch_sampler.sampler)]:
        iterator = iter(stream)
        sampler.set_epoch(epoch)
        reference.set_epoch(epoch)
        assert read(iterator) == read(reference)


def test_a_batch_sized_tensor_comes_first_and_bytes_stay_arrays(tmp_path):
    with bm.TFRecordWriter(tmp_path / "a.tfrecord") as writer:
        for i in range(3):
            writer.write({"ids": [7] * (i + 1), "label": i, "a_name": b"n"})
    source = bm.TFRecord(tmp_path / "a.tfrecord").select(["a_name", "ids", "label"])
    (batch,) = bt.Loader(source, 3)
    ((_, pooled),) = bt.Loader(bm.Pools({"a": source}), 3)
    assert list(batch) == list(pooled) == ["label", "a_name", "ids"]
    assert batch["ids"].offsets.equal(torch.tensor([0, 1, 3, 6]))
    assert isinstance(batch["ids"].values, torch.Tensor)
    assert isinstance(batch["a_name"].values, np.ndarray)


@pytest.mark.parametrize("dtype", [*"?bhilBHILefdFD", "M8[ns]", "m8[s]"])
@pytest.mark.parametrize("shape", [(5,), (5, 3, 2), (5, 0, 2)], ids=str)
def test_a_tensor_is_what_torch_makes_of_the_array(dtype, shape):
    array = np.random.default_rng(0).integers(100, size=shape).astype(dtype)
    expected = torch.from_numpy(array.view("i8") if array.dtype.kind in "mM" else array)
    (batch,) = bt.Loader(bm.Arrays({"x": array}), 5)
    tensor = batch["x"]
    assert (tensor.dtype, tensor.shape, tensor.is_contiguous()) == (expected.dtype, shape, True)
    assert tensor.tolist() == expected.tolist()


def test_a_view_of_a_tensor_is_writable_and_outlives_its_loader():
    view = next(iter(bt.Loader(numbers(4096), 64)))["x"][1:]
    view += 1
    assert read(bt.Loader(numbers(4096), 64))[0] == list(range(64))
    assert view.tolist() == list(range(2, 65))


@pytest.mark.parametrize("dtype", ["longdouble", "clongdouble"])
def test_a_type_that_torch_lacks_is_refused_with_a_way_round(dtype):
    array = np.zeros(2, dtype)
    for stream in (bt.Loader(bm.Arrays({"x": array}), 2), bt.Stream([array]).to("cpu")):
        with pytest.raises(bm.UnsupportedError, match="batchmill.Loader"):
            next(iter(stream))


def test_rows_of_tensors_can_be_batched_again():
    (batch,) = bt.Loader(numbers(5), 2).rows().batch(5)
    assert batch["x"].equal(torch.arange(5))


def test_a_copy_has_its_own_epoch():
    loader = bt.Loader(numbers(30), 4, shuffle=True)
    read(DataLoader(loader, batch_size=None, num_workers=1))
    twin = copy.deepcopy(loader)
    assert [read(twin), read(twin)] == [read(loader), read(loader)]
