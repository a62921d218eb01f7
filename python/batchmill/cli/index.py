"""Cache where the records or pages of files are, or publish an index of any files."""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator

from batchmill.base.messages import listing
from batchmill.cli.opening import add_skip_option
from batchmill.cli.printing import Report, counted
from batchmill.errors import Error
from batchmill.formats.open import find_format
from batchmill.sources.stored import warn_skipped
from batchmill.storage.access import Access
from batchmill.storage.index_cache import cache_folder
from batchmill.storage.paths import expand_paths


def add_options(parser: argparse.ArgumentParser) -> None:
    add_skip_option(parser)
    parser.add_argument(
        "--publish",
        nargs="?",
        const="",
        metavar="DEST",
        help="write the index to this folder or URL; by default .batchmill/ beside the files",
    )


def report(options: argparse.Namespace) -> Report:
    if options.publish is not None:
        return _publish(options)
    on_error = {"on_error": "skip" if options.skip_damaged else "raise"}
    kind, paths = find_format(options.paths, Access(), on_error)
    if not (kind.framed or kind.entry):
        return {"cache": None, "files": [], "rows": 0, "skipped": [], "seconds": 0.0}
    folder = cache_folder()
    try:  # A source would go on without its cache, which here is the whole point.
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        error.add_note("Set BATCHMILL_CACHE to a folder that can be written.")
        raise
    start = time.perf_counter()
    source = kind.source(paths, **(kind.framed.unparsed if kind.framed else {}), **on_error)
    source._build(list(source.schema))
    return {
        "cache": folder,
        "files": [file._asdict() for file in source.files],
        "rows": len(source),
        "skipped": [entry._asdict() for entry in source.skipped],
        "seconds": time.perf_counter() - start,
    }


def _publish(options: argparse.Namespace) -> Report:
    from batchmill.cli.publish import publish

    start = time.perf_counter()
    access = Access(uses_index=False)
    try:
        kind, found = find_format(options.paths, access, {}, apart=True)
    except Error:  # Publishing will report it, or skip the file.
        kind = None
    if kind and kind.extensions:
        paths = kind.files(found, access)
    else:
        paths = expand_paths(options.paths, access, apart=True, copies=True)
    places, skipped = publish(paths, options.publish, options.skip_damaged)
    warn_skipped(skipped)
    return {
        "published": places,
        "files": [{"path": path} for path in paths],
        "skipped": [entry._asdict() for entry in skipped],
        "seconds": time.perf_counter() - start,
    }


def lines(report: Report) -> Iterator[str]:
    if "published" in report:
        files = counted(len(report["files"]), "file")
        yield f"Published the index of {files} to {listing(report['published'])}"
        return
    if report["cache"] is None:
        yield "These files need no index: only records and tables do."
        return
    rows, files = counted(report["rows"], "row"), counted(len(report["files"]), "file")
    yield f"Indexed {rows} of {files} in {report['seconds']:.2f} s. The cache is {report['cache']}"
