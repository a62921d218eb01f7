"""Keys go only to the service that they were given for, and private data stays private."""

import copy
import http.server
import os
import pickle
import threading
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest

import batchmill as bm
from support.examples import example, write


@pytest.fixture
def listener():
    """A server that has nothing, and the headers of each request that it got."""
    heard = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_error(404)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


def test_given_keys_go_without_the_token_of_the_environment(cloud, listener, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-another-service")
    endpoint, heard = listener
    with pytest.raises(FileNotFoundError):
        bm.Arrays(
            "s3://b/a.npy", storage_options={"key": "mine", "secret": "s", "endpoint_url": endpoint}
        )
    assert heard and all("mine" in each and "another-service" not in each for each in heard)


def test_only_the_pickle_for_a_worker_holds_keys(cloud, tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", np.arange(4))
    keys = {"key": os.environ["AWS_ACCESS_KEY_ID"], "secret": os.environ["AWS_SECRET_ACCESS_KEY"]}
    url = cloud.upload(tmp_path / "a.npy", "a.npy")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    source = bm.Arrays(url, storage_options=keys)
    for holder in (source, bm.Loader(source.with_index(), 2)):
        assert keys["secret"].encode() not in pickle.dumps(holder)
    for twin in (pickle.loads(ForkingPickler.dumps(source)), copy.deepcopy(source)):
        assert twin[:]["data"].tolist() == [0, 1, 2, 3]
    with pytest.raises(PermissionError, match="a pickle holds no credentials"):
        pickle.loads(pickle.dumps(source))[:]


def test_a_pickle_holds_no_signature_of_a_url(cloud, tmp_path):
    np.save(tmp_path / "a.npy", np.arange(4))
    source = bm.Arrays(cloud.on_the_web(tmp_path / "a.npy", "a.npy") + "?token=made-up")
    assert b"made-up" not in pickle.dumps(source)


def test_what_is_derived_from_a_private_file_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("BATCHMILL_CACHE", str(tmp_path / "indexes"))
    rows = [example(x=[np.random.default_rng(n).bytes(4000).hex().encode()]) for n in range(400)]
    (path := write(tmp_path / "a.gz", rows, "gzip")).chmod(0o600)
    bm.TFRecord(path)
    modes = [
        each.stat().st_mode for each in (tmp_path / "indexes").iterdir() if each.stat().st_size
    ]
    assert modes and not any(mode & 0o077 for mode in modes)
