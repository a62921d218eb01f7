"""Find and cache the records of TFRecord files, ahead of a big job."""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator

from batchmill.cli.opening import add_skip_option
from batchmill.cli.printing import Report, counted
from batchmill.formats.open import source_class
from batchmill.formats.tfrecord.source import TFRecord
from batchmill.storage.index_cache import cache_folder
from batchmill.storage.paths import expand_paths

add_options = add_skip_option


def report(options: argparse.Namespace) -> Report:
    paths = expand_paths(options.paths)
    if source_class(paths, {}) is not TFRecord:
        return {"cache": None, "files": [], "rows": 0, "skipped": [], "seconds": 0.0}
    folder = cache_folder()
    try:  # A source would go on without its cache, which here is the whole point.
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        error.add_note("Set BATCHMILL_CACHE to a folder that can be written.")
        raise
    start = time.perf_counter()
    source = TFRecord(paths, raw=True, on_error="skip" if options.skip_damaged else "raise")
    return {
        "cache": folder,
        "files": [file._asdict() for file in source.files],
        "rows": len(source),
        "skipped": [entry._asdict() for entry in source.skipped],
        "seconds": time.perf_counter() - start,
    }


def lines(report: Report) -> Iterator[str]:
    if report["cache"] is None:
        yield "These files need no index: only TFRecord files do."
        return
    rows, files = counted(report["rows"], "row"), counted(len(report["files"]), "file")
    yield f"Indexed {rows} of {files} in {report['seconds']:.2f} s. The cache is {report['cache']}"
