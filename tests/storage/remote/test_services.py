"""S3's settings are found as boto3 finds them, and servers that are a little different work."""

import contextlib
import gzip
import http.server
import os
import pathlib
import re
import threading
import time

import boto3
import numpy as np
import pytest
import zarr

import batchmill as bm
from benchmarks import bucket


def write_aws(name, text):
    (folder := pathlib.Path.home() / ".aws").mkdir(exist_ok=True)
    (folder / name).write_text(text)


@pytest.fixture
def numbers(cloud, tmp_path):
    np.save(tmp_path / "a.npy", np.arange(9000))
    return cloud.upload(tmp_path / "a.npy", "a.npy")


@pytest.mark.parametrize("place", ["variable", "services", "profile"])
def test_the_endpoint_is_the_one_that_boto3_takes(numbers, monkeypatch, place):
    right = os.environ["AWS_ENDPOINT_URL"]
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    config = f"[default]\nendpoint_url = {right if place == 'profile' else right + '/wrong'}\n"
    if place == "variable":
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", right)
    if place == "services":
        config += f"services = lab\n[services lab]\ns3 =\n  endpoint_url = {right}\n"
    write_aws("config", config)
    assert boto3.Session().client("s3").meta.endpoint_url == right
    assert len(bm.Arrays(numbers)) == 9000


def test_keys_that_are_renewed_in_their_file_are_taken_up(numbers, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    keys = f"[default]\naws_access_key_id = {bucket.KEY}\naws_secret_access_key = "
    write_aws("credentials", keys + "expired")
    with pytest.raises(PermissionError):
        bm.Arrays(numbers)
    time.sleep(0.2)
    write_aws("credentials", keys + bucket.SECRET)
    assert len(bm.Arrays(numbers)) == 9000


def test_files_in_a_bucket_are_those_of_the_same_local_folder(cloud, tmp_path):
    for name in ["cat/0.bin", "cat/in/1.bin", "dog/2.bin", "dog/empty.bin", "eel/3.bin"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"" if "empty" in name else name.encode())
    url = cloud.upload(tmp_path)
    cloud.server.client.put_object(Bucket=bucket.PRIVATE, Key=f"{cloud.folder}/dog/hollow/")
    for names in [[""], ["/{cat,dog}"], ["/cat/0.bin", "/dog/2.bin"], ["/dog/{2,empty}.bin"]]:
        local, remote = (bm.Files([f"{top}{n}" for n in names])[:] for top in (tmp_path, url))
        assert remote.keys() == local.keys() and remote["data"].decode() == local["data"].decode()
        assert np.array_equal(remote.get("label"), local.get("label"))


def test_a_key_may_look_like_a_query(cloud):
    cloud.put("1.bin?w=300", b"one")
    cloud.put("2.bin", b"two")
    assert bm.Files(cloud.url())[:]["data"].decode() == ["one", "two"]


@contextlib.contextmanager
def odd_server(folder):
    """A bucket and a web server over this folder. It lists no ETags, denies what is missing, has a
    marker for each folder if asked to, sends JSON in gzip, and ignores a range that covers all."""
    heard = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers)
            name, _, query = self.path.removeprefix("/b").partition("?")
            if "list-type" in query:
                return self.answer(200, listing(re.search(r"prefix=([\w-]*)", query)[1]))
            path = folder / name.lstrip("/")
            if not path.is_file():
                return self.answer(
                    200 if path.name == "marked" else 403 if "." not in name else 404
                )
            data, span = path.read_bytes(), re.findall(r"\d+", self.headers["Range"] or "")
            if path.suffix == ".json" and not span:
                return self.answer(200, gzip.compress(data), {"Content-Encoding": "gzip"})
            first, last = map(int, span or (0, len(data)))
            if first == 0 and last >= len(data) - 1:
                return self.answer(200, data)
            last = min(last, len(data) - 1)
            self.answer(
                206, data[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
            )

        def answer(self, status, body=b"", more=None):
            self.send_response(status)
            known = {"ETag": '"e"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
            for header, value in (known | {"Content-Length": len(body)} | (more or {})).items():
                self.send_header(header, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def listing(top):
        entries = (
            f"<Contents><Key>{top}/{path.name}</Key><Size>{path.stat().st_size}</Size>"
            "<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
            for path in (folder / top).iterdir()
        )
        return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


@pytest.mark.parametrize("name", ["plain", "marked"])
def test_a_folder_without_its_slash_on_an_odd_service(cloud, tmp_path, name):
    (tmp_path / name).mkdir()
    np.save(tmp_path / name / "a.npy", np.arange(5))
    np.save(tmp_path / name / "b.npy", np.arange(5, 3000))
    with odd_server(tmp_path) as (url, _):
        source = bm.Arrays(f"s3://b/{name}", storage_options={"endpoint_url": url})
        assert next(iter(source[:].values())).tolist() == list(range(3000))


def test_headers_in_any_case_are_sent_but_a_buckets_keys_are_not(cloud, tmp_path):
    (tmp_path / "a.bin").write_bytes(b"a")
    headers = {"authorization": "Bearer t", "x-api-key": "k", "PRIVATE-TOKEN": "p"}
    with odd_server(tmp_path) as (url, heard):
        source = bm.Files(f"{url}/a.bin", storage_options=headers | {"secret": "hidden"})
        assert source[:]["data"].decode() == ["a"]
    assert heard and all(each[name] == headers[name] for each in heard for name in headers)
    assert not any("hidden" in str(each) for each in heard)


@pytest.mark.parametrize("query", ["", "?token=t"])
def test_zarr_whose_json_comes_in_gzip(cloud, tmp_path, query):
    zarr.create_array(tmp_path / "a.zarr", data=np.arange(50), chunks=(8,))
    with odd_server(tmp_path) as (url, _):
        assert bm.Zarr(f"{url}/a.zarr{query}")[:]["data"].tolist() == list(range(50))
