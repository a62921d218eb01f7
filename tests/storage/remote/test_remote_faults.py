"""Whatever a network does, an epoch is whole and right, or ends in a clear error."""

import itertools
import pickle
import socket
import traceback

import h5py
import numpy as np
import pytest

import batchmill as bm
from benchmarks import bucket
from support.numbered import numbers, run_script, write_numbered
from support.passes import saved

ROWS = 3000
QUICK = {"max_retries": 1}

pytestmark = pytest.mark.filterwarnings("ignore:.*shuffle_window")


@pytest.fixture
def shards(tmp_path):
    for shard in range(3):
        write_numbered(tmp_path / f"part-{shard}", 1000, 1000 * shard, filler=3000)
    return tmp_path


def small_steps(source, **options):
    return bm.Loader(source, 50, shuffle_window="256KB", **options)


@pytest.mark.parametrize("kind", ["tfrecord", "hdf5"])
def test_an_epoch_is_whole_with_one_request_in_ten_failing(cloud, shards, kind):
    with h5py.File(shards / "a.h5", "w") as file:
        file["n"] = np.arange(ROWS)
        noise = np.random.default_rng(0).random((ROWS, 400))
        file.create_dataset("x", data=noise, chunks=(10, 400), compression="lzf")
    url = cloud.upload(shards) + ("/a.h5" if kind == "hdf5" else "/part-*")
    faults = itertools.cycle(["503", "reset", "short", "stall", "429", "pause"])
    count = itertools.count()
    cloud.link.fault = lambda _: None if next(count) % 10 else next(faults)
    source = bm.open(url)
    loaders = [small_steps(source), small_steps(source, shuffle=True)]
    assert numbers(loaders[0]) == sorted(numbers(loaders[1])) == list(range(ROWS))
    assert loaders[0].stats()["retries"] >= 3


def test_giving_up_is_an_os_error_after_which_the_state_resumes(cloud, shards):
    source = bm.TFRecord(cloud.upload(shards), storage_options=QUICK, on_error="skip")
    loader, rows = small_steps(source, shuffle=True), []
    with pytest.raises(OSError, match=r"503.*last of 2 tries.*s3://private/test-\d+/part-"):
        for batch in loader:
            rows += batch["n"].tolist()
            cloud.link.fault = lambda _: "503"
    cloud.link.fault = lambda _: None
    resumed = small_steps(source, shuffle=True)
    resumed.load_state_dict(saved(loader))
    assert rows + numbers(resumed) == numbers(small_steps(source, shuffle=True))


def test_a_failing_server_is_never_taken_for_damage(cloud, shards):
    with h5py.File(shards / "a.h5", "w") as file:
        file["n"] = np.arange(ROWS)
    url = cloud.upload(shards)
    cloud.link.fault = lambda request: "reset" if request.target.endswith(("-1", "h5")) else None
    for attempt in (bm.TFRecord, bm.Pools.from_files):
        with pytest.raises(OSError, match="part-1"):
            attempt(f"{url}/part-*", on_error="skip", storage_options=QUICK)
    with pytest.raises(OSError, match=r"a\.h5"):
        bm.HDF5(f"{url}/*.h5", on_error="skip", storage_options=QUICK)


def test_a_failure_at_any_read_of_hdf5_metadata_is_that_failure(cloud, tmp_path):
    """libhdf5 sees it as a failed read, on paths that are seldom taken."""
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        for number in range(20):
            file.create_dataset(f"x{number}", data=np.ones((9, 99)), chunks=(1, 99))
            file["x0"].attrs[f"a{number}"] = "text"
    script = """
        import itertools, sys, batchmill as bm
        from batchmill.storage.remote.file import RemoteFile
        read = RemoteFile.at

        def failing(*arguments, **options):
            if next(reads) >= first_failure:
                raise ConnectionResetError
            return read(*arguments, **options)

        RemoteFile.at = failing
        for first_failure in itertools.count():
            reads = itertools.count()
            try:
                print(first_failure > 50, len(bm.HDF5(sys.argv[1])))
                break
            except ConnectionResetError:
                pass
    """
    assert run_script(script, cloud.upload(tmp_path)) == "True 9\n"


@pytest.mark.parametrize("size", [1, 0.01, 2])
def test_an_object_that_is_replaced_mid_epoch_is_an_error(cloud, shards, size):
    source, rows = bm.TFRecord(cloud.upload(shards)), []
    other = write_numbered(shards / "other", int(1000 * size), 5000, filler=3000).read_bytes()
    with pytest.raises(bm.CorruptDataError, match="part-2: the object was replaced"):
        for batch in small_steps(source):
            rows += batch["n"].tolist()
            if len(rows) == 50:
                cloud.put("part-2", other)
    assert rows == list(range(len(rows)))


def test_a_redirect_is_followed(cloud, shards):
    url = cloud.on_the_web(shards)
    cloud.link.fault = lambda _: "redirect"
    assert numbers(bm.Loader(bm.open(url + "/part-{0..2}"), 500)) == list(range(ROWS))


def test_a_server_that_ignores_range_is_named(cloud, shards):
    url = cloud.on_the_web(shards)
    cloud.link.fault = lambda _: "whole"
    with pytest.raises(OSError, match=r"ignores Range.*part-0"):
        bm.open(url + "/part-0")


def test_wrong_keys_a_missing_bucket_and_a_dead_server_are_named(cloud, shards):
    url = cloud.upload(shards)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = {"endpoint_url": f"http://127.0.0.1:{unused.getsockname()[1]}", **QUICK}
        for name in ("part-0", "part-*"):
            with pytest.raises(PermissionError, match="403 SignatureDoesNotMatch.*credentials"):
                bm.open(f"{url}/{name}", storage_options={"key": bucket.KEY, "secret": "wrong"})
            with pytest.raises(FileNotFoundError, match="NoSuchBucket.*s3://absent/"):
                bm.open(f"s3://absent/{name}")
            with pytest.raises(ConnectionRefusedError, match=url):
                bm.open(f"{url}/{name}", storage_options=dead)
    cloud.link.fault = lambda _: "stall"
    with pytest.raises(TimeoutError, match="does not answer"):
        bm.open(url, storage_options={"max_retries": 0, "read_timeout": "100ms"})


def test_secrets_are_never_shown_or_stored(cloud, shards, tmp_path_factory, monkeypatch):
    cloud.upload(shards)
    signed = [
        cloud.server.client.generate_presigned_url(
            "get_object", {"Bucket": bucket.PRIVATE, "Key": f"{cloud.folder}/part-{shard}"}
        )
        for shard in range(3)
    ]
    kept = tmp_path_factory.mktemp("kept")
    monkeypatch.setenv("BATCHMILL_CACHE", str(kept))
    keys = {"key": bucket.KEY, "secret": bucket.SECRET}
    shown = []
    for paths in (signed, cloud.url()):
        source = bm.open(paths, storage_options=keys, disk_cache=bm.DiskCache(kept))
        loader = bm.Loader(source, 500)
        assert numbers(loader) == list(range(ROWS))
        shown += [source, source.files, loader.state_dict(), list(bm.Pools.from_files(paths))]
    wrong = [(signed[0] + "0", None), (cloud.url(), {"key": bucket.KEY, "secret": "x"})]
    for url, options in [*wrong, (signed[0].replace("http", "ftp"), None)]:
        with pytest.raises((PermissionError, ValueError)) as raised:
            bm.open(url, storage_options=options)
        shown += traceback.format_exception(raised.value, limit=0)
    shown += [(path.name, path.read_bytes()) for path in kept.iterdir()]
    assert "made-up" not in repr(shown) and "X-Amz" not in repr(shown)


@pytest.mark.parametrize(
    "work",
    [
        "bm.open(url + '/*')",
        "bm.HDF5([url + '/a.h5'] * 3)",
        "source[:]",
        "list(bm.Loader(source, 9))",
    ],
)
def test_ctrl_c_ends_a_wait_for_a_silent_server(cloud, shards, work):
    """With the retries that it is allowed, it would wait for minutes."""
    with h5py.File(shards / "a.h5", "w") as file:
        file.create_group("x" * 9000)
        file["n"] = np.arange(ROWS)
    url = cloud.upload(shards)
    script = f"""
        import os, signal, sys, threading, batchmill as bm
        url, flag = sys.argv[1:]
        source = bm.open(url + "/part-*", storage_options={{"max_retries": 99}})
        open(flag, "w").close()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {work}
        except KeyboardInterrupt:
            print("interrupted")
    """
    flag = shards / "flag"
    cloud.link.stall_seconds = 60
    cloud.link.fault = lambda request: (
        "stall" if flag.exists() and "?" not in request.target else None
    )
    assert run_script(script, url, flag, timeout=18) == "interrupted\n"


def test_a_fork_hangs_neither_process(cloud, shards):
    script = """
        import os, pickle, sys, batchmill as bm
        source = bm.open(sys.argv[1])
        batches = iter(bm.Loader(source, 10, shuffle_window="1MB"))
        next(batches)
        if os.fork() == 0:
            for attempt in (
                lambda: source[2999],
                lambda: list(bm.Loader(source, 10)),
                lambda: bm.open(sys.argv[1]),
                lambda: pickle.loads(pickle.dumps(source)),
            ):
                try:
                    attempt()
                except RuntimeError as error:
                    print("spawn" in str(error), flush=True)
            sys.exit()
        print(os.wait()[1], len(list(batches)), source[2999]["n"])
    """
    assert run_script(script, cloud.upload(shards)) == "True\n" * 4 + "0 299 2999\n"


def test_a_child_that_is_forked_before_any_url_is_opened_reads_them(cloud, shards):
    script = """
        import os, sys, batchmill as bm
        if os.fork():
            os.wait()
        print(bm.open(sys.argv[1])[-1]["n"], flush=True)
    """
    assert run_script(script, cloud.upload(shards)) == "2999\n2999\n"


def test_a_program_may_end_with_requests_under_way(cloud, shards):
    script = """
        import pickle, sys, batchmill as bm
        batches = iter(bm.Loader(pickle.load(open(sys.argv[1], "rb")), 10, shuffle_window="2MB"))
        sys.stderr = sys.stdout
        print(next(batches)["n"][0])
    """
    source = bm.open(cloud.upload(shards))
    (shards / "pickled").write_bytes(pickle.dumps(source))
    cloud.link.total_rate = 20e6
    assert run_script(script, shards / "pickled") == "0\n"


def test_the_verdict_tells_storage_from_the_callers_map(cloud, shards):
    loader = small_steps(bm.open(cloud.upload(shards / "part-0", "a")))
    cloud.link.latency = 0.1
    assert len(numbers(loader)) == 1000
    assert "It waits for storage" in str(loader.stats())
