"""Runs batchmill beside its peers and limits, and writes results.json, .md and .svg."""

import argparse
import collections
import contextlib
import functools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import capped, report, suite, workloads
from benchmarks.cases import remote
from benchmarks.checksum import Rows
from benchmarks.comparison import Run
from benchmarks.datasets import Dataset, Setup, datasets

_CORES = 2
_BUILD = Path(__file__).parents[1] / "build"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="a tenth of the data and short timings: a rough check")
    add("--only", default="", metavar="PATTERN", help="rerun the comparisons that a regex finds")
    add("--rounds", type=int, metavar="N", help="how often to measure everything (3; quick: 1)")

    add("--list", action="store_true", help="print the comparisons' names, and run nothing")
    add("--data", type=Path, default=_BUILD / "bench-data", metavar="DIR", help="for the workloads")
    add("--out", type=Path, metavar="DIR", help="for the results (build/bench, build/bench-quick)")
    return parser.parse_args()


def _write_workloads(setup: Setup) -> None:
    if workloads.missing(setup.folder, workloads.WRITERS):
        quick = ["--quick"] if setup.scale < 1 else []
        command = [sys.executable, "-m", workloads.__name__, str(setup.folder), *quick]
        subprocess.run(command, check=True)


@functools.lru_cache(maxsize=1)
def _warm(data: Dataset) -> None:
    """Reads the files into the page cache, whenever the runs turn to other data."""
    buffer = bytearray(1 << 20)
    for path in data.paths:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def _measure(run: Run, log: Path) -> capped.Figures:
    start = time.monotonic()
    for argument in run.call.args:
        if isinstance(argument, Dataset):
            _warm(argument)
    return capped.run(run.call, log) | {"process_seconds": time.monotonic() - start}


def main(servers: contextlib.ExitStack) -> int:
    args = _arguments()
    if args.quick:
        setup = Setup(args.data.resolve() / "quick", workloads.QUICK_SCALE, seconds=0.2)
    else:
        setup = Setup(args.data.resolve(), scale=1, seconds=1)
    everything = list(suite.comparisons(setup))
    chosen = [one for one in everything if re.search(args.only, one.name, re.IGNORECASE)]
    if not chosen:
        sys.exit(f"no comparison matches {args.only!r}: --list prints their names")
    if args.list:
        print(*(one.name for one in chosen), sep="\n")
        return 0

    out = args.out or _BUILD / ("bench-quick" if args.quick else "bench")
    out.mkdir(parents=True, exist_ok=True)
    saved, log = out / "results.json", out / "output.log"
    document = {"scale": setup.scale, "comparisons": {}, "runs": {}}
    if args.only and saved.exists():
        document = json.loads(saved.read_text())
        if document["scale"] != setup.scale:
            sys.exit(f"{saved} holds figures for data of another size: give another --out")

    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:_CORES])
    _write_workloads(setup)
    os.environ["BATCHMILL_CACHE"] = str(setup.derived("indexes"))

    if any(one.name.startswith("Link/") for one in chosen):
        servers.enter_context(remote.serving([datasets(setup)[n] for n in suite.IN_A_BUCKET]))
    document["machine"] = report.machine()
    log.write_text("")

    lines, start = document["comparisons"], time.monotonic()
    judged: dict[str, list[report.Line]] = collections.defaultdict(list)
    for number in range(args.rounds or (1 if args.quick else 3)):
        # How pages came into the cache decides their size, and that the speed of random reads.
        for data in datasets(setup).values():
            data.drop_pages()
        _warm.cache_clear()
        results: dict[str, capped.Figures] = {}
        for comparison in chosen:
            for run in comparison.runs:
                if run.name not in results:
                    results[run.name] = _measure(run, log)
                    earlier = document["runs"].get(run.name, [])[:number]
                    plain = json.loads(json.dumps(results[run.name], default=Rows.summary))
                    document["runs"][run.name] = [*earlier, plain]
            line = report.judge(comparison, results)
            shown = filter(None, report.cells(comparison.name, line))
            print(f"{time.monotonic() - start:4.0f} s", *shown, sep=" | ", flush=True)

            judged[comparison.name].append(line)
            lines[comparison.name] = report.middle_round(judged[comparison.name])
            document["comparisons"] = {
                one.name: lines[one.name] for one in everything if one.name in lines
            }
            saved.write_text(json.dumps(document, indent=1) + "\n")

    (out / "results.md").write_text(report.table(document))
    report.chart(list(document["comparisons"].values()), out / "results.svg")
    print(f"Wrote results.json, results.md and results.svg in {out}")
    broken = [one.name for one in chosen if lines[one.name]["verdict"] in report.BROKEN]
    if broken:
        print(f"These failed or gave other values (see {log}):", *broken, sep="\n", file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    with contextlib.ExitStack() as started:
        sys.exit(main(started))
