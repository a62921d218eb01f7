"""Threads, forks, interrupts and exits."""

import gc
import gzip
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import batchmill as bm
from support.examples import frames
from support.numbered import numbers, run_script, write_numbered

ROWS = 6000


@pytest.fixture(scope="module", params=[None, "gzip"])
def path(request, tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("data") / "a", ROWS, 0, request.param, 1000)


@pytest.mark.filterwarnings("ignore:Rows are shuffled within")
@pytest.mark.parametrize(
    "options", [{}, {"shuffle": True}, {"shuffle": True, "shuffle_window": "2MB"}]
)
def test_batches_do_not_depend_on_threads_or_read_ahead(path, options):
    source, runs = bm.TFRecord(path), []
    for threads, ahead in [(1, 1), (2, None), (8, 50)]:
        loader = bm.Loader(source, 37, num_threads=threads, read_ahead=ahead, **options)
        batches = [*loader, *loader, loader.batch_at(5, epoch=1)]
        runs.append([(batch["n"].tobytes(), batch["filler"].values.tobytes()) for batch in batches])
    assert runs[0] == runs[1] == runs[2]
    assert runs[0][-1] == runs[0][len(loader) + 5]


def test_a_batch_belongs_to_the_caller(path):
    source = bm.TFRecord(path)
    kept = list(bm.Loader(source, 50))
    copies = [batch["filler"].tolist() for batch in kept]
    for batch in bm.Loader(source, 50):
        batch["n"][:] = -1
        batch["filler"].values[:] = 255
    source.close()
    del source
    gc.collect()
    assert numbers(kept) == list(range(ROWS))
    assert [batch["filler"].tolist() for batch in kept] == copies


def test_one_source_is_read_from_many_threads(path):
    source = bm.TFRecord(path)

    def read(seed):
        rows = np.random.default_rng(seed).integers(0, ROWS, 200)
        assert source[rows]["n"].tolist() == rows.tolist()
        return sorted(numbers(bm.Loader(source, 64, shuffle=True, seed=seed)))

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(read, range(16))) == [list(range(ROWS))] * 16


def test_two_iterators_over_one_loader_each_have_a_whole_epoch(path):
    loader = bm.Loader(bm.TFRecord(path), 64, shuffle=True)
    first, second = zip(*zip(loader, loader, strict=True), strict=True)
    assert sorted(numbers(first)) == sorted(numbers(second)) == list(range(ROWS))


def test_closing_during_a_pass_ends_it_with_an_error(path):
    source = bm.TFRecord(path)
    batches = iter(bm.Loader(source.select(["n"]), 10))
    first = next(batches)
    closer = threading.Thread(target=source.close)
    closer.start()
    closer.join()
    with pytest.raises(ValueError, match="closed"):
        next(batches)
    assert first["n"].tolist() == list(range(10))


def test_an_abandoned_pass_lets_go_of_its_data():
    values = np.arange(100_000)
    alive = weakref.ref(values)
    next(iter(bm.Loader(bm.Arrays({"n": values}), 10)))
    del values
    gc.collect()
    assert alive() is None


def test_a_child_forked_while_workers_run_reads_anew(path):
    script = """
        import os, sys, warnings, batchmill as bm
        warnings.simplefilter("ignore")
        source = bm.TFRecord(sys.argv[1])
        loader = bm.Loader(source, 20, shuffle=True, shuffle_window="2MB", num_threads=4)
        running = iter(loader)
        for _ in range(15):
            next(running)
            if os.fork() == 0:
                try:
                    next(running)
                except RuntimeError as error:
                    whole = sorted(n for batch in loader for n in batch["n"].tolist())
                    sys.exit(whole != list(range(len(source))) or "fork" not in str(error))
                sys.exit(2)
            assert os.wait()[1] == 0
        print(15 + len(list(running)))
    """
    assert run_script(script, path) == f"{ROWS // 20}\n"


def test_exit_with_live_iterators_and_busy_daemon_threads(path):
    script = """
        import sys, threading, batchmill as bm
        source = bm.TFRecord(sys.argv[1])
        started = threading.Barrier(5)

        def forever(work):
            work()
            started.wait()
            while True:
                work()

        for work in [lambda: list(bm.Loader(source, 500)), lambda: source[::7]] * 2:
            threading.Thread(target=forever, args=[work], daemon=True).start()
        live = iter(bm.Loader(source, 10, shuffle=True))
        next(live)
        started.wait()
        print("done")
    """
    assert [run_script(script, path) for _ in range(3)] == ["done\n"] * 3


def test_ctrl_c_stops_an_indexing_pass(tmp_path):
    """The file holds 400 GB, so a scan that went on to its end would run into the time limit."""
    member = gzip.compress(frames(bytes(10_000)) * 10_000)
    with open(tmp_path / "vast.gz", "wb") as file:
        file.writelines([member] * 1000)
    script = """
        import os, signal, sys, threading, batchmill as bm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            bm.TFRecord([sys.argv[1]] * 4, raw=True)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_script(script, tmp_path / "vast.gz", timeout=20) == "interrupted\n"
    os.unlink(tmp_path / "vast.gz")


def test_ctrl_c_stops_a_wait_for_a_batch():
    """The batch converts 8 billion long doubles, which would run into the time limit."""
    script = """
        import os, signal, threading, numpy as np, batchmill as bm
        slow = bm.Arrays({"x": np.zeros(2**20, np.longdouble)}).windows(2**18)
        loader = bm.Loader(slow.select(["x"], "int8"), 2**15, num_threads=1)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            next(iter(loader))
        except KeyboardInterrupt:
            print("interrupted", loader.stats()["batches"], flush=True)
    """
    assert run_script(script, timeout=20) == "interrupted 0\n"
