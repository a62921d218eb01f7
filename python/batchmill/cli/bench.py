"""Measure the rows and megabytes a second that a loader gives, in order and shuffled."""

import argparse
import math
import time
from collections.abc import Iterator

from batchmill.cli.opening import add_source_options, open_source, positive
from batchmill.cli.printing import Report
from batchmill.loader.loader import Loader
from batchmill.sources.source import Source, for_numpy


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--batch-size", type=positive, default=256, metavar="ROWS", help="default: 256")
    add("--threads", type=positive, metavar="COUNT", help="default: the loader's")
    add("--shuffle-window", metavar="SIZE", help="such as 512MB; default: the loader's")
    add("--seconds", type=duration, default=2.0, help="for each order (default: 2)")
    add_source_options(parser)


def duration(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def report(options: argparse.Namespace) -> Report:
    start = time.perf_counter()
    source = for_numpy(open_source(options))
    open_seconds = time.perf_counter() - start
    if len(source) == 0:
        raise ValueError("the files have no rows to measure")
    return {
        "rows": len(source),
        "batch_size": options.batch_size,
        "open_seconds": open_seconds,
        "in_order": _measure(source, False, options),
        "shuffled": _measure(source, True, options),
    }


def lines(report: Report) -> Iterator[str]:
    stats = report["in_order"]["stats"]
    yield (
        f"{report['rows']:,} rows opened in {report['open_seconds']:.3f} s; "
        f"batches of {report['batch_size']:,}; threads: {stats['threads']}"
    )
    for order in ("in_order", "shuffled"):
        run = report[order]
        yield (
            f"{order.replace('_', ' ')}: {run['rows_per_second']:,.0f} rows/s, "
            f"{run['megabytes_per_second']:,.1f} MB/s over {run['epochs']:,.2f} epochs; "
            f"first batch after {run['first_batch_seconds']:.3f} s"
        )
    yield from (f"slow path: {reason}" for reason in stats["slow_paths"])


def _measure(source: Source, shuffle: bool, options: argparse.Namespace) -> Report:
    start = time.perf_counter()
    loader = Loader(
        source,
        options.batch_size,
        shuffle=shuffle,
        shuffle_window=options.shuffle_window,
        num_threads=options.threads,
        world_size=1,
    )
    first = seconds = 0.0
    while seconds < options.seconds:
        for _ in loader:
            seconds = time.perf_counter() - start
            first = first or seconds
            if seconds >= options.seconds:
                break
    stats = loader.stats()
    return {
        "rows_per_second": stats["rows"] / seconds,
        "megabytes_per_second": stats["bytes"] / seconds / 1e6,
        "epochs": stats["rows"] / len(source),
        "seconds": seconds,
        "first_batch_seconds": first,
        "stats": stats,
    }
