"""Read everything, check every checksum, and name each bad place."""

import argparse
import contextlib
import os
import warnings
from collections.abc import Iterator

from batchmill import _core
from batchmill.base.progress import REMOTE_WORK, map_files, with_progress
from batchmill.cli.pictures import undecodable
from batchmill.cli.printing import Report, counted
from batchmill.errors import Error
from batchmill.formats.catalog import Format
from batchmill.formats.open import find_format, format_of
from batchmill.sources.findings import UNDECODED, Findings
from batchmill.storage.access import Access, file_at, is_remote
from batchmill.storage.paths import expand_paths
from batchmill.storage.urls import shown

# A file of no bytes is a TFRecord file without rows, unless its name says otherwise.
_NEVER_EMPTY = (
    ".h5",
    ".hdf",
    ".hdf5",
    ".npy",
    ".npz",
    ".pt",
    ".pth",
    ".parquet",
    ".arrow",
    ".feather",
)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--images", action="store_true", help="also decode every image")
    parser.add_argument("--audio", action="store_true", help="also decode every clip")


def report(options: argparse.Namespace) -> Report:
    """It neither reads nor writes the index cache."""
    access, absent = Access(uses_index=False), []
    units: list[tuple[str, Format | None]] = []  # A file tells its own format.
    for given in options.paths:
        try:
            kind, found = find_format(given, access, {}, apart=True)
            own = kind.units(found, access) if kind.units else kind.files(found, access)
            units += [(path, kind if kind.units else None) for path in own]
        except FileNotFoundError as error:
            absent.append(Findings(shown(given)))
            absent[-1].faults[str(error)] = None
        except (Error, OSError):  # Checking each file will report it.
            units += [(p, None) for p in expand_paths(given, access, apart=True, copies=True)]
    checked = map_files(_check, units, [_size(path) for path, _ in units], "Verifying")
    decoded = zip(units, checked, strict=True)
    media = ["image"] * options.images + ["audio"] * options.audio
    for unit, findings in with_progress(decoded, len(units), "Decoding") if media else ():
        _decode(*unit, media, findings)
    files = [
        {"path": each.path, "faults": list(each.faults), "unchecked": list(each.unchecked)}
        for each in checked + absent
    ]
    return {"ok": not any(file["faults"] for file in files), "files": files}


def _check(unit: tuple[str, Format | None], stop: _core.Stop) -> Findings:
    path, kind = unit
    found = Findings(shown(path))
    with found.going_on():
        if not kind and path.lower().endswith(_NEVER_EMPTY) and file_at(path).size == 0:
            found.fault("it is empty")
        else:
            (kind or format_of([path], {})).check(path, found, stop)
    return found


def _decode(path: str, kind: Format | None, media: list[str], found: Findings) -> None:
    found.unchecked = {what: None for what in found.unchecked if not what.endswith(UNDECODED)}
    with warnings.catch_warnings(action="ignore"):
        try:
            source = (kind or format_of([path], {})).source([path], on_error="skip")
        except (Error, OSError) as error:
            found.unchecked[f"the images or clips of {error}"] = None
            return
        for medium in media:
            with found.going_on():
                found.faults |= dict.fromkeys(undecodable(source, medium))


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
