"""Read everything, check every checksum, and name each bad place."""

import argparse
import contextlib
import os
import warnings
from collections.abc import Iterator

from batchmill.base.progress import REMOTE_WORK, map_files, with_progress
from batchmill.cli.checks import Findings, check_file, check_store
from batchmill.cli.pictures import bad_images
from batchmill.cli.printing import Report, counted
from batchmill.errors import Error
from batchmill.formats.anndata.source import AnnData
from batchmill.formats.files.source import Files
from batchmill.formats.open import find_source, source_class
from batchmill.formats.zarr.source import Zarr
from batchmill.formats.zarr.stores import are_stores, store_paths
from batchmill.loader.loader import Loader
from batchmill.storage.access import Access, is_remote
from batchmill.storage.paths import expand_paths
from batchmill.storage.urls import shown


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--images", action="store_true", help="also decode every image")


def report(options: argparse.Namespace) -> Report:
    paths, others, access = [], [], Access(uses_index=False)
    for given in options.paths:
        try:
            kind, found = find_source(given, access, {}, apart=True)
        except FileNotFoundError as error:
            others.append(Findings(shown(given)))
            others[-1].faults[str(error)] = None
        except (Error, OSError):  # Checking each file will report it.
            paths += expand_paths(given, access, apart=True, copies=True)
        else:
            if kind is Files:
                others.append(_check_folder(found[0], options.images))
            elif kind in (Zarr, AnnData) and are_stores(found, access):
                others += [check_store(path, access) for path in store_paths(found, access)]
            else:
                paths += found
    checked = map_files(check_file, paths, [_size(path) for path in paths], "Verifying")
    for findings in with_progress(checked, len(checked), "Decoding") if options.images else ():
        _check_images(findings)
    files = [
        {"path": each.path, "faults": list(each.faults), "unchecked": list(each.unchecked)}
        for each in checked + others
    ]
    return {"ok": not any(file["faults"] for file in files), "files": files}


def _check_folder(path: str, images: bool) -> Findings:
    """Its files have no checksums, so they can only be read or decoded."""
    found = Findings(shown(path))
    with found.going_on(), warnings.catch_warnings(action="ignore"):
        source = Files(path, on_error="skip")
        found.faults |= dict.fromkeys(map(": ".join, source.skipped))
        if images:
            found.faults |= dict.fromkeys(bad_images(source))
        else:
            for _ in Loader(source, 64, world_size=1):
                pass
            found.unchecked[f"what the files of {found.path} hold, which --images decodes"] = None
    return found


def _check_images(found: Findings) -> None:
    with warnings.catch_warnings(action="ignore"):
        try:
            source = source_class([found.path], {})([found.path], on_error="skip")
        except (Error, OSError) as error:
            found.unchecked[f"the images of {error}"] = None
            return
        with found.going_on():
            found.faults |= dict.fromkeys(bad_images(source))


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
