import contextlib
import ctypes
import threading

import numpy as np
import pytest
import torch

import batchmill as bm
import batchmill.torch as bt
from batchmill.columns import bytes_column
from batchmill.torch import device
from support.passes import PATIENCE, Watched, numbers, read


def test_to_moves_tensors_and_arrays_and_leaves_the_rest():
    text = bytes_column([b"a"])
    batch = {
        "tensor": torch.ones(1),
        "array": np.arange(4, dtype=">i4")[::-1],
        "ids": bm.Ragged(torch.ones(2), torch.tensor([0, 2])),
        "words": bm.Ragged(text, torch.tensor([0, 1])),
        "text": text,
    }
    ((key, moved),) = bt.Stream([("pool", batch)]).to("meta")
    tensors = [moved["tensor"], moved["array"], moved["ids"].values, moved["ids"].offsets]
    assert all(tensor.is_meta for tensor in tensors)
    assert (key, moved["text"], moved["words"].tolist()) == ("pool", text, [[b"a"]])
    assert not batch["tensor"].is_meta


def test_device_is_short_for_to():
    loader = bt.Loader(numbers(8), 4, device="meta")
    assert next(iter(loader))["x"].is_meta
    assert loader.batch_at(0)["x"].is_meta
    assert (len(loader), loader.state_dict()["progress"]) == (2, [[1, 4, 1]])


def is_lent(tensor):
    return any(0 <= tensor.data_ptr() - slab.data_ptr() < len(slab) for slab in device._lent)


class FakeCuda:
    """Stands in for a GPU, and logs the calls whose order makes asynchronous copies safe."""

    def __init__(self, monkeypatch):
        self.log = []
        self.local = threading.local()
        self.copies = threading.Semaphore(0)
        self.running, self.direct = [], 0
        empty, empty_like = torch.empty, torch.empty_like

        def pinned_like(tensor, pin_memory):
            staging = empty_like(tensor)
            staging.pinned = pin_memory
            return staging

        def copy(tensor, device, non_blocking):
            assert tensor.is_pinned() or tensor.pinned
            assert (non_blocking, device) == (True, torch.device("cuda:3"))
            if tensor.is_pinned():  # The memory, without a claim on it, and what it should hold.
                self.running.append((tensor.data_ptr(), tensor.numpy().tobytes()))
            assert self.local.stream is self
            self.log.append(("copy", tensor.tolist()))
            self.copies.release()
            return tensor.clone()

        monkeypatch.setattr(torch, "empty_like", pinned_like)
        monkeypatch.setattr(torch.Tensor, "to", copy)
        monkeypatch.setattr(torch.Tensor, "record_stream", self.record_stream_function())
        monkeypatch.setattr(torch, "empty", lambda *args, pin_memory=0, **kw: empty(*args, **kw))
        monkeypatch.setattr(torch.Tensor, "is_pinned", is_lent)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: getattr(self.local, "gpu", 0))
        monkeypatch.setattr(torch.cuda, "set_device", lambda gpu: setattr(self.local, "gpu", gpu))
        self.local.gpu = 3
        monkeypatch.setattr(torch.cuda, "Stream", lambda device: self)
        monkeypatch.setattr(torch.cuda, "current_stream", lambda device: self)
        monkeypatch.setattr(torch.cuda, "stream", self.on_stream)

    def record_stream_function(self):
        return lambda tensor, stream: self.log.append(("record", tensor.tolist()))

    @contextlib.contextmanager
    def on_stream(self, stream):
        self.local.stream = stream
        yield
        self.local.stream = None

    def synchronize(self):
        for address, expected in self.running:
            assert ctypes.string_at(address, len(expected)) == expected
            self.direct += 1
        self.running.clear()

    def record_event(self):
        return [rows for call, rows in self.log if call == "copy"][-1]

    def wait_event(self, event):
        self.log.append(("wait", event))


def test_a_gpu_copy_runs_a_batch_ahead_and_is_awaited_before_use(monkeypatch):
    cuda = FakeCuda(monkeypatch)
    loader = bt.Loader(numbers(6), 2, device="cuda")
    iterator = iter(loader)
    assert read(iterator, 1) == [[0, 1]]
    assert all(cuda.copies.acquire(timeout=PATIENCE) for _ in range(2))
    assert [call for call, rows in cuda.log if rows == [0, 1]] == ["copy", "wait", "record"]
    assert [call for call, rows in cuda.log if rows != [0, 1]] == ["copy"]
    assert loader.state_dict()["progress"] == [[1, 2, 1]]
    assert read(iterator) == [[2, 3], [4, 5]]


def test_the_gpu_is_the_callers_also_behind_other_threads(monkeypatch):
    FakeCuda(monkeypatch)  # It refuses a copy to any but the third.
    loader = bt.Loader(numbers(4), 2, device="cuda")
    for stream in (loader.prefetch(), loader.map(dict, num_threads=2).prefetch()):
        assert read(stream) == [[0, 1], [2, 3]]
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    assert read(bm.from_generator(loader.__iter__).prefetch()) == [[0, 1], [2, 3]]


def test_batches_for_a_gpu_are_filled_into_pinned_memory_and_kept_until_copied(monkeypatch):
    cuda, values = FakeCuda(monkeypatch), np.arange(200 * 4096).reshape(-1, 512)
    loader = bt.Loader(bm.Arrays({"x": values}), 8, device="cuda", read_ahead=3)
    assert np.array_equal(torch.cat([batch["x"] for batch in loader]), values)
    assert cuda.direct > 180 and len(device._lent) < 20


def test_tensors_are_made_without_torchs_private_entry(monkeypatch):
    public = torch._C._from_dlpack
    monkeypatch.delattr(torch._C, "_from_dlpack")
    monkeypatch.setattr("batchmill.torch.tensors.from_dlpack", public)
    assert read(bt.Loader(numbers(2), 2)) == [[0, 1]]


def test_an_error_does_not_overtake_the_batch_on_its_way_to_the_gpu(monkeypatch):
    FakeCuda(monkeypatch)
    source = Watched(lambda number: torch.tensor(1 / (1 - number)))
    iterator = iter(bt.Stream(source).to("cuda"))
    assert next(iterator) == 1
    with pytest.raises(ZeroDivisionError):
        next(iterator)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_batches_arrive_intact_on_a_busy_gpu_though_their_host_buffer_is_reused():
    def reusing():
        buffer = torch.empty(1 << 20, pin_memory=True)
        for number in range(100):
            yield buffer.fill_(number)

    work, means = torch.ones(2048, 2048, device="cuda"), []
    for tensor in bt.from_generator(reusing).to("cuda"):
        work @ work
        means.append(tensor.double().mean())
    assert torch.stack(means).tolist() == list(range(100))
