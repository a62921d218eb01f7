"""Runs one measurement in a process of its own, under a memory cap and a time cap."""

import contextlib
import importlib
import multiprocessing
import os
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

# What a measurement returns. One that could not run has only "error" or "unavailable".
Figures = dict[str, Any]

MEMORY_CAP = 5 << 30
TIME_CAP = 300.0
_POLL_SECONDS = 0.02

# Processes are forked from a server that has only imported these, which saves seconds on each.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["torch", "h5py", "pandas", "tables", "batchmill.torch"])

_peak: Any = None  # In a measuring process: its most private bytes so far, as its parent saw them.
_baseline = 0


class Unavailable(Exception):
    """The measurement cannot be taken on this machine, or the peer cannot do this work."""


def private_bytes(process: psutil.Process | None = None) -> int:
    """Resident memory that no file backs."""
    memory = (process or psutil.Process()).memory_info()
    return int(memory.rss - memory.shared)


def peak_private_mb() -> float:
    """The most private memory that this measurement has held, beyond its imports."""
    return max(_peak.value - _baseline, private_bytes() - _baseline, 0) / 1e6


def require(module: str) -> Any:
    """Imports a peer, and leaves the memory that this takes out of the measurement."""
    global _baseline
    try:
        imported = importlib.import_module(module)
    except ImportError as error:
        raise Unavailable(f"{module} does not import: {error}") from error
    _peak.value = _baseline = private_bytes()
    return imported


def _measure(function: Callable[[], Figures], results: Connection, peak: Any, log: Path) -> None:
    global _peak, _baseline
    _peak, _baseline = peak, private_bytes()
    multiprocessing.set_start_method("fork", force=True)  # For DataLoader workers.
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        results.send(function())
    except Unavailable as reason:
        results.send({"unavailable": str(reason)})
    except Exception as error:
        traceback.print_exc()
        results.send({"error": f"{type(error).__name__}: {error}"})


def _family(process: psutil.Process) -> list[psutil.Process]:
    with contextlib.suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def run(
    function: Callable[[], Figures], log: Path, memory: int = MEMORY_CAP, seconds: float = TIME_CAP
) -> Figures:
    """Calls `function`, which must pickle, in a new process whose output goes to `log`."""
    receiver, sender = _context.Pipe(duplex=False)
    peak = _context.RawValue("q", 0)
    child = _context.Process(target=_measure, args=(function, sender, peak, log))
    child.start()
    sender.close()
    process, start = psutil.Process(child.pid), time.monotonic()
    family, listed = [process], start
    try:
        while not receiver.poll(_POLL_SECONDS):
            now = time.monotonic()
            if now - listed > 0.5:  # Listing reads all of /proc, on the cores being measured.
                family, listed = _family(process), now
            with contextlib.suppress(psutil.NoSuchProcess):
                peak.value = max(peak.value, private_bytes(process))
                if sum(map(private_bytes, family)) > memory:
                    return {"error": f"stopped at the cap of {memory / 1e6:,.0f} MB"}
            if now - start > seconds:
                return {"error": f"stopped at the cap of {seconds:g} s"}
        figures: Figures = receiver.recv()
        return figures
    except EOFError:
        child.join()
        return {"error": f"the process ended with status {child.exitcode}"}
    finally:
        for member in _family(process):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        child.join()
        receiver.close()
