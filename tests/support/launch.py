"""Runs a program in real processes that talk over loopback, with a time limit."""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

import psutil

TESTS = Path(__file__).parents[1]
PROGRAMS = TESTS / "integration" / "programs"
LIMIT_SECONDS = 300


def launch(program, folder, *args, ranks=None, env=None, fails=False):
    """Runs `program` in `folder`, under torchrun if `ranks` is given, and returns its output."""
    torchrun = ["-m", "support.torchrun", f"--nproc-per-node={ranks}"] if ranks else []
    command = [sys.executable, *torchrun, str(PROGRAMS / program), *map(str, args)]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")])),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        **(env or {}),
    }
    log = folder / "output.txt"
    with log.open("w") as output:
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    # torchrun and Ray start processes outside our process group, so each is noted as it appears.
    started = {process}
    deadline = time.monotonic() + LIMIT_SECONDS
    try:
        while (status := process.poll()) is None and time.monotonic() < deadline:
            with contextlib.suppress(psutil.NoSuchProcess):
                started.update(process.children(recursive=True))
            time.sleep(0.2)
    finally:
        for each in started:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
    if status is None:
        raise TimeoutError(f"{program} ran for over {LIMIT_SECONDS} s:\n{log.read_text()}")
    assert (status != 0) == fails, f"{program} ended with {status}:\n{log.read_text()}"
    return log.read_text()


def report(findings, folder="."):
    """In a launched program: leaves this rank's findings for `reports`."""
    rank = os.environ.get("RANK", os.environ.get("LOCAL_RANK", 0))
    Path(folder).mkdir(exist_ok=True)
    Path(folder, f"rank-{rank}.json").write_text(json.dumps(findings))


def reports(folder):
    """Takes the findings that each rank has left."""
    paths = sorted(folder.glob("rank-*.json"))
    findings = [json.loads(path.read_text()) for path in paths]
    for path in paths:
        path.unlink()
    return findings


def pretend_cores(count):
    """In a launched program: so many that dividing them shows."""
    os.cpu_count, os.sched_getaffinity = lambda: count, lambda pid: range(count)
