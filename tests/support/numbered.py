"""Sources in which every row says its own number, and ways to see which rows came."""

import subprocess
import sys
import textwrap

import numpy as np

import batchmill as bm


def numbered(rows, first=0):
    return bm.Arrays({"n": np.arange(first, first + rows)})


def write_numbered(path, rows, first=0, compression=None, filler=0):
    """`filler` adds that many bytes to each record, which compress to about half."""
    batch = {"n": np.arange(first, first + rows)}
    if filler:
        noise = np.random.default_rng(first).integers(0, 16, rows * filler, np.uint8)
        batch["filler"] = bm.Bytes(noise, np.arange(rows + 1) * filler)
    with bm.TFRecordWriter(path, compression) as writer:
        writer.write_batch(batch)
    return path


def numbers(batches):
    return [n for batch in batches for n in batch["n"].tolist()]


def run_script(script, *args, timeout=120, **options):
    """Runs Python in a process of its own, and gives what it printed. It must end well."""
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout
