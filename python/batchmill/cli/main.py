"""Reads the command line, runs one command, and prints its report or its error."""

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

from batchmill import __version__, _core
from batchmill.cli import bench, head, index, inspect, verify
from batchmill.cli.printing import as_json, escaped
from batchmill.errors import Error

# Each has `add_options(parser)`, `report(options)` and `lines(report)`, and its docstring is its
# help. A report whose "ok" is false makes the exit status 1.
_COMMANDS: dict[str, ModuleType] = {
    "inspect": inspect,
    "head": head,
    "verify": verify,
    "index": index,
    "bench": bench,
}


def run() -> NoReturn:
    """`main` as a whole process."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if not sys.stderr.isatty():
        os.environ.setdefault("TQDM_DISABLE", "1")
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def main(arguments: Sequence[str]) -> int:
    """Gives the exit status."""
    options = _parser().parse_args(arguments)
    command = _COMMANDS[options.command]
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: _complain(f"warning: {message}")
        try:
            report = command.report(options)
        except (Error, OSError, ValueError, MemoryError, ImportError) as error:
            text = " ".join([str(error) or "out of memory", *getattr(error, "__notes__", [])])
            _complain(text)
            if options.json:
                print(as_json({"ok": False, "error": text}))
            return 1
    print(as_json(report) if options.json else "\n".join(map(escaped, command.lines(report))))
    return 0 if report.get("ok", True) else 1


def _complain(text: str) -> None:
    print(f"batchmill: {escaped(text)}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "batchmill",
        description="Looks into the files that batchmill reads.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=_version())
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        own = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        own.add_argument(
            "paths",
            nargs="+",
            metavar="PATH",
            help="a file or URL, folder, glob, range or shard spec (train@64)",
        )
        own.add_argument("--json", action="store_true", help="print one JSON object")
        command.add_options(own)
    return parser


def _version() -> str:
    codecs, images, kernels = (
        ", ".join(map(" ".join, found.items()))
        for found in (_core.codec_versions(), _core.decoder_versions(), _core.kernels())
    )
    return (
        f"batchmill {__version__}\ncodecs: {codecs}\nimages: {images or 'through Pillow'}\n"
        f"kernels: {kernels}\nparser interface: {_core.INTERFACE_VERSION}"
    )
