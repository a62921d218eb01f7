"""Read everything, check every checksum, and name each bad place."""

import argparse
import contextlib
import os
from collections.abc import Iterator

from batchmill.base.progress import REMOTE_WORK, map_files
from batchmill.cli.checks import check_file
from batchmill.cli.printing import Report, counted
from batchmill.storage.access import Access, is_remote
from batchmill.storage.paths import expand_paths
from batchmill.storage.urls import shown


def add_options(parser: argparse.ArgumentParser) -> None:
    pass


def report(options: argparse.Namespace) -> Report:
    paths, missing = [], []
    for given in options.paths:
        try:
            paths += expand_paths(given, Access(uses_index=False), apart=True)
        except FileNotFoundError as error:
            missing.append({"path": shown(given), "faults": [str(error)], "unchecked": []})
    checked = map_files(check_file, paths, [_size(path) for path in paths], "Verifying")
    files = [
        {"path": found.path, "faults": list(found.faults), "unchecked": list(found.unchecked)}
        for found in checked
    ] + missing
    return {"ok": not any(file["faults"] for file in files), "files": files}


def lines(report: Report) -> Iterator[str]:
    files = report["files"]
    for file in files:
        yield from file["faults"]
        yield from (f"not checked: {what}" for what in file["unchecked"])
    if report["ok"]:
        yield f"No fault in {counted(len(files), 'file')}."
    else:
        faults = counted(sum(len(file["faults"]) for file in files), "fault")
        damaged = sum(1 for file in files if file["faults"])
        yield f"{faults} in {damaged:,} of {counted(len(files), 'file')}."


def _size(path: str) -> float:
    with contextlib.suppress(OSError):  # Checking the file will report it.
        return REMOTE_WORK if is_remote(path) else os.path.getsize(path)
    return 0
