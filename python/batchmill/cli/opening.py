"""From the command line to a source."""

import argparse
import sys
from typing import Any

from batchmill.errors import SchemaError
from batchmill.formats.arrays import Arrays
from batchmill.formats.files.source import Files
from batchmill.formats.hdf5.source import HDF5
from batchmill.formats.open import Opener, find_source
from batchmill.formats.pandas.source import PandasHDF
from batchmill.formats.tfds.source import TFDS
from batchmill.formats.tfrecord.source import TFRecord
from batchmill.formats.zarr.source import Zarr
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
    add("--split", help="the split to read, of a folder that TensorFlow Datasets prepared")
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


def find(options: argparse.Namespace) -> tuple[Opener, list[str]]:
    chosen = {name: getattr(options, name) for name in ("key", "split") if getattr(options, name)}
    chosen |= {"on_error": "skip"} if options.skip_damaged else {}
    return find_source(options.paths, Access(index=options.index), chosen | arrangement(options))


def open_source(
    options: argparse.Namespace, found: tuple[Opener, list[str]] | None = None
) -> Source:
    try:
        return _open(*(found or find(options)), options)
    except SchemaError as error:
        error.add_note("(Here, choose with --column, --groups, --axis, --key, --split or --raw.)")
        raise


def _open(kind: Opener, files: list[str], options: argparse.Namespace) -> Source:
    on_error = "skip" if options.skip_damaged else "raise"
    if options.raw and (kind is not TFRecord or options.columns):
        raise ValueError("--raw is for TFRecord files, and takes no --column")
    if options.key and kind is not PandasHDF:
        raise ValueError("--key is for files that pandas wrote")
    unfit = arrangement(options).keys() - (["axis"] if kind is Arrays else [])
    if unfit and kind not in (HDF5, Zarr):
        raise ValueError(f"--{min(unfit)} is not for {kind.__name__} files")
    if kind is TFDS:
        return TFDS(files[0], options.split, features=options.columns, on_error=on_error)
    if kind is Files:
        source = Files(files, on_error=on_error)
        return source.select(options.columns) if options.columns else source
    if kind in (HDF5, Zarr):
        return kind(files, options.columns, on_error=on_error, **arrangement(options))
    if kind is Arrays:
        return Arrays(files, columns=options.columns, on_error=on_error, **arrangement(options))
    if kind is PandasHDF:
        return PandasHDF(files, options.key, columns=options.columns, on_error=on_error)
    if kind is not TFRecord:
        return kind(files, columns=options.columns, on_error=on_error)
    try:
        return TFRecord(files, options.columns, raw=options.raw, on_error=on_error)
    except SchemaError as error:
        if options.columns:
            raise
        print(f"batchmill: {error}. Going on with --raw", file=sys.stderr)
        return TFRecord(files, raw=True, on_error=on_error)
