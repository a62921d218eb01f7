"""A real S3 server (SeaweedFS) on loopback, for the tests, the benchmarks and the demo."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KEY, SECRET = "made-up-key", "made-up-secret"
# Anyone may read the second, which is how it serves as a plain web server too.
BUCKETS = PRIVATE, PUBLIC = "private", "public"

_INSTALLED = Path(__file__).parents[1] / "build" / "seaweedfs" / "bin"
_IDENTITIES = [
    {
        "name": "owner",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    },
    {"name": "anonymous", "actions": [f"Read:{PUBLIC}"]},
]


def environment(port: int) -> dict[str, str]:
    """What points any S3 client at this port, and keeps it from looking for other credentials."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@dataclass
class Server:
    port: int
    client: Any  # boto3's

    def upload(self, path: str | os.PathLike[str], url: str) -> str:
        """Copies a file to `url`, or a folder's files to below it."""
        bucket, _, key = url.removeprefix("s3://").partition("/")
        root = Path(path)
        for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if file.is_file():
                name = key if file == root else f"{key}/{file.relative_to(root)}"
                self.client.upload_file(str(file), bucket, name)
        return url


def program() -> str | None:
    return shutil.which("weed", path=f"{_INSTALLED}{os.pathsep}{os.environ['PATH']}")


@contextlib.contextmanager
def serving() -> Iterator[Server]:
    import boto3
    import botocore.config

    weed = program()
    if weed is None:
        raise FileNotFoundError("SeaweedFS is not installed. Run: make build/seaweedfs")
    ports = _free_ports(8)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s3.json").write_text(json.dumps({"identities": _IDENTITIES}))
        flags: dict[str, object] = {"dir": ".", "ip": "127.0.0.1", "ip.bind": "127.0.0.1"}
        for at, service in enumerate(["s3", "master", "volume", "filer"]):
            flags |= {f"{service}.port": ports[at], f"{service}.port.grpc": ports[at + 4]}
        flags |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 1024, "volume.max": 64}
        flags |= {"filer.localSocket": f"{folder}/f", "s3.localSocket": f"{folder}/s"}
        flags |= {"s3": "true", "s3.port.iceberg": 0, "s3.config": "s3.json"}
        command = [weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
        log = Path(folder, "log")
        client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{ports[0]}",
            region_name="us-east-1",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=botocore.config.Config(signature_version="s3v4"),
        )
        with (
            log.open("wb") as out,
            subprocess.Popen(command, cwd=folder, stdout=out, stderr=out) as process,
            contextlib.closing(client),
        ):
            try:
                _wait_for(ports[0], process, log)
                for bucket in BUCKETS:
                    client.create_bucket(Bucket=bucket)
                yield Server(ports[0], client)
            finally:
                process.kill()  # It takes half a minute to obey SIGTERM.


def _free_ports(count: int) -> list[int]:
    """From below the range that the system hands to outgoing connections."""
    ports = []
    for port in range(20_000 + os.getpid() % 1000 * 10, 32_000):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            break
    return ports


def _wait_for(port: int, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
