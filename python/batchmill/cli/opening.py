"""From the command line to a source."""

import argparse
import sys
from typing import Any

from batchmill.errors import SchemaError
from batchmill.formats.catalog import Format
from batchmill.formats.open import find_format, open_as, takes
from batchmill.sources.source import Source
from batchmill.storage.access import Access


def add_source_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-c",
        "--column",
        action="append",
        dest="columns",
        metavar="NAME",
        help="read only this feature, dataset or column; may be repeated",
    )
    add("--key", help="the pandas frame to read, if a file has several")
    add("--groups", metavar="PATTERN", help="read each of these HDF5 or Zarr groups like a file")
    add(
        "--axis", type=axis, default=..., help="that of the rows: 1, time, 0,1 or none (default: 0)"
    )
    add(
        "--unpack",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="decode scales, fill values and times",
    )
    add("--split", help="the split to read, of a Hugging Face or TensorFlow Datasets folder")
    add("--raw", action="store_true", help="leave TFRecord records unparsed")
    add("--index", metavar="PLACE", help="the folder or URL of a published index")
    add_skip_option(parser)


def add_skip_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--skip-damaged", action="store_true", help='as on_error="skip"')


def axis(text: str) -> Any:
    axes = [
        None if each.lower() == "none" else int(each) if each.lstrip("-").isdecimal() else each
        for each in text.split(",")
    ]
    return axes[0] if len(axes) == 1 else tuple(axes)


def arrangement(options: argparse.Namespace) -> dict[str, Any]:
    """The options that say where rows lie, as far as they were given."""
    defaults = {"groups": None, "axis": ..., "unpack": True}
    return {
        name: getattr(options, name)
        for name in defaults
        if getattr(options, name) != defaults[name]
    }


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def find(options: argparse.Namespace) -> tuple[Format, list[str]]:
    return find_format(options.paths, Access(index=options.index), _chosen(options))


def open_source(
    options: argparse.Namespace, found: tuple[Format, list[str]] | None = None
) -> Source:
    try:
        return _open(*(found or find(options)), options)
    except SchemaError as error:
        error.add_note("(Here, choose with --column, --groups, --axis, --key, --split or --raw.)")
        raise


def _chosen(options: argparse.Namespace) -> dict[str, Any]:
    """The source's arguments, as far as they were given, but for its columns."""
    named = {name: value for name in ("key", "split", "raw") if (value := getattr(options, name))}
    return named | arrangement(options) | ({"on_error": "skip"} if options.skip_damaged else {})


def _open(kind: Format, paths: list[str], options: argparse.Namespace) -> Source:
    chosen, columns = _chosen(options), options.columns
    for name in (name for name in chosen if not takes(kind, name)):
        raise ValueError(f"--{name} is not for {kind.name} files")
    if options.raw and columns:
        raise ValueError("--raw takes no --column")
    try:
        source = open_as(kind, paths, chosen | ({kind.columns: columns} if kind.columns else {}))
    except SchemaError as error:
        if columns or not takes(kind, "raw"):
            raise
        print(f"batchmill: {error}. Going on with --raw", file=sys.stderr)
        return open_as(kind, paths, chosen | {"raw": True})
    return source.select(columns) if columns and not kind.columns else source
