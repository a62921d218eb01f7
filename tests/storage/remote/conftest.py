import itertools
import os
from dataclasses import dataclass

import pytest

from benchmarks import bucket
from benchmarks.link import Link, linked

_numbers = itertools.count()


@pytest.fixture(scope="session")
def server():
    with bucket.serving() as running:
        yield running


@dataclass
class Cloud:
    """A folder of one test's own in each bucket, behind a link that the variables point to."""

    server: bucket.Server
    link: Link
    folder: str

    def url(self, name=""):
        return f"s3://{bucket.PRIVATE}/{self.folder}/{name}".rstrip("/")

    def upload(self, path, name=""):
        return self.server.upload(path, self.url(name))

    def put(self, name, data):
        self.server.client.put_object(Bucket=bucket.PRIVATE, Key=f"{self.folder}/{name}", Body=data)
        return self.url(name)

    def on_the_web(self, path, name=""):
        key = f"{bucket.PUBLIC}/{self.folder}/{name}".rstrip("/")
        self.server.upload(path, f"s3://{key}")
        return f"http://127.0.0.1:{self.link.port}/{key}"

    def sent(self):
        """The bytes that came through the link since this was last asked."""
        requests, self.link.requests = self.link.requests, []
        return sum(request.sent for request in requests)


@pytest.fixture
def cloud(server, monkeypatch, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_"))]:
        monkeypatch.delenv(name)
    with linked(server.port) as link:
        places = {"HOME": str(home), "BATCHMILL_CACHE": str(home), "NO_PROXY": "127.0.0.1"}
        for name, value in (bucket.environment(link.port) | places).items():
            monkeypatch.setenv(name, value)
        yield Cloud(server, link, f"test-{next(_numbers)}")
