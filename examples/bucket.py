"""Starts an S3 server on loopback, uploads the click data, and trains from it on two ranks.

python -m examples.bucket
"""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

import batchmill as bm
from benchmarks import bucket
from examples.clicks import train, write_clicks

URL = f"s3://{bucket.PRIVATE}/clicks"
RANKS = 2


def run_rank(rank: int, meeting_place: str, epochs: int) -> None:
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", meeting_place, rank=rank, world_size=RANKS)
    with (
        contextlib.redirect_stdout(io.StringIO() if rank else sys.stdout),
        contextlib.redirect_stderr(io.StringIO() if rank else sys.stderr),
    ):
        clicks = bm.TFRecord(f"{URL}/clicks-*.tfrecord")
        print(f"{len(clicks):,} rows in {len(clicks.files)} objects: {clicks.schema}")
        train(clicks, epochs, shuffle_window="48MB")
    torch.distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args()
    with bucket.serving() as server, tempfile.TemporaryDirectory() as folder:
        write_clicks(Path(folder), args.rows)
        server.upload(folder, URL)
        os.environ.update(bucket.environment(server.port), BATCHMILL_CACHE=folder)
        os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
        subprocess.run([sys.executable, "-m", "batchmill", "index", URL, "--publish"], check=True)
        torch.multiprocessing.spawn(run_rank, (f"file://{folder}/ranks", args.epochs), RANKS)


if __name__ == "__main__":
    main()
