"""Drives the bindings from several Python threads at once.

`make test-tsan` runs it, and so does `make test-versions`, also with no GIL. Only the extension
modules are instrumented, so it uses nothing but NumPy beside them.
"""

import os
import pickle
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import batchmill as bm
from batchmill import images

ROWS = 6000
EVERY_ROW = list(range(ROWS))


def write(folder):
    numbers = np.arange(ROWS)
    for shard, rows in enumerate(np.split(numbers, 3)):
        with bm.TFRecordWriter(f"{folder}/{shard}.tfrecord", "gzip" if shard else None) as writer:
            writer.write_batch({"n": rows, "text": [b"x" * (n % 900) for n in rows]})
        np.savez_compressed(f"{folder}/{shard}.npz", n=rows, x=np.ones((len(rows), 50)))
    numbers.tofile(f"{folder}/n.bin")


def parse(records):
    return {"n": records.values.view(np.int64)}


def sources(folder):
    return {
        "records": bm.TFRecord(f"{folder}/*.tfrecord"),
        "arrays": bm.Arrays(f"{folder}/*.npz").select(["n", "x"], dtype="float32"),
        "callback": bm.Records(f"{folder}/n.bin", bm.FixedSize(8), parse),
    }


def numbers(batches):
    return sorted(int(n) for batch in batches for n in batch["n"])


def read_epochs(shared, folder):
    for source in shared.values():
        loader = bm.Loader(source, 64, shuffle=True, num_threads=3)
        assert numbers(loader) == numbers(loader.prefetch()) == EVERY_ROW
        assert loader.stats()["rows"] == 2 * ROWS


def read_pools(shared, folder):
    loader = bm.Loader(bm.Pools(shared), 100, shuffle=True, num_threads=3)
    stream = loader.map(lambda item: item[1], num_threads=2)
    assert numbers(stream) == sorted(EVERY_ROW * len(shared))
    time.sleep(2.5)  # Its reader gives up what it has read ahead.
    assert numbers(stream) == sorted(EVERY_ROW * len(shared))


def read_views(shared, folder):
    pixels = bm.Arrays({"n": np.arange(ROWS), "image": np.ones((ROWS, 8, 8, 3), np.uint8)})
    for data in [
        pixels.images("image", [images.RandomResizedCrop(16), images.RandomHorizontalFlip()]),
        shared["arrays"].windows({"n": 0, "x": [-1, 0]}, pad="edge"),
        bm.Mix({"only": shared["records"]}, [1]),
    ]:
        assert numbers(bm.Loader(data, 500, shuffle=True, num_threads=3)) == EVERY_ROW
    drawn = bm.Loader(shared["records"], 64, sampler=bm.Weighted(np.arange(ROWS) == 7))
    assert numbers(drawn) == [7] * ROWS


def share_an_iterator(shared, folder):
    """A thread may be told that another is inside, as by a generator. No row is lost for that."""

    def take(iterator):
        rows = []
        while True:
            try:
                rows += np.ravel(next(iterator)["n"]).tolist()
            except StopIteration:
                return rows
            except (RuntimeError, ValueError) as error:
                assert "already" in str(error) or "another thread" in str(error), error
                time.sleep(1e-4)

    with ThreadPoolExecutor(3) as threads:
        for rows in (False, True):
            loader = bm.Loader(shared["records"], 16, shuffle=True, num_threads=2)
            taken = threads.map(take, [iter(loader.rows() if rows else loader)] * 3)
            assert sorted(sum(taken, [])) == EVERY_ROW  # noqa: RUF017


def read_directly(shared, folder):
    rng = np.random.default_rng(0)
    for _ in range(30):
        for source in shared.values():
            rows = rng.integers(0, ROWS, 50)
            assert source[rows]["n"].tolist() == rows.tolist()


def abandon_iterators(shared, folder):
    for _ in range(15):
        for source in shared.values():
            assert len(next(iter(bm.Loader(source, 32, shuffle=True, num_threads=2)))["n"]) == 32


def open_and_close(shared, folder):
    for _ in range(4):
        for source in [*sources(folder).values(), *pickle.loads(pickle.dumps(shared)).values()]:
            with source:
                assert source[-1]["n"] == ROWS - 1
        for source in shared.values():
            source.with_index().close()  # Unmaps the files under the other threads.


if __name__ == "__main__":
    assert bm._core.__file__.startswith(os.path.abspath(sys.argv[1])), "these are other modules"
    sys.setswitchinterval(1e-4)
    works = [read_epochs, read_pools, read_directly, abandon_iterators, open_and_close] * 2
    works += [read_views, share_an_iterator]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(works)) as threads:
        os.environ["BATCHMILL_CACHE"] = f"{folder}/cache"
        write(folder)
        shared = sources(folder)
        for done in [threads.submit(work, shared, folder) for work in works]:
            done.result()
    assert not (sysconfig.get_config_var("Py_GIL_DISABLED") and sys._is_gil_enabled())
    print(f"{len(works)} passed, 0 failed")
