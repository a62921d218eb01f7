"""`open`: the source that fits a file's content."""

import functools
import inspect
import re
from typing import Any

from batchmill.formats.catalog import FORMATS, Format, Options
from batchmill.formats.files.source import sniff_below
from batchmill.formats.json.source import JSON_EXTENSIONS
from batchmill.formats.zarr.roots import are_stores
from batchmill.sources.source import Source
from batchmill.storage.access import Access, Found, file_at
from batchmill.storage.paths import Paths, expand_paths, listed
from batchmill.storage.signatures import formats_of, other_format, refuse_other_format

_MOST_ASKED = 16
# Its files have no mark, may be empty, and may be read on after damage.
_UNMARKED = FORMATS["TFRecord"]


def open(paths: Paths, **options: Any) -> Source:
    """The source that fits what the files hold, whatever their names.

    `options` go to that source. An HDF5 file with a pandas frame is read as one, unless `datasets`
    is given. A folder of images, sounds or videos gives `Files`, and `split` asks for `TFDS`
    unless the folder has tables.

    >>> bm.open("run-*.h5", key="df")
    """
    access = Access(
        *(options.pop(name, None) for name in ("storage_options", "disk_cache", "index"))
    )
    kind, found = find_format(paths, access, options)
    if kind is _UNMARKED and options.get("on_error") != "skip":
        # Before the options, which may be another source's, are refused.
        refuse_other_format(file_at(found[0]), kind.name)
    return open_as(kind, found, options)


def open_as(kind: Format, paths: list[str], options: Options) -> Source:
    return kind.source(paths[0] if takes(kind, "path") else paths, **options)


def takes(kind: Format, argument: str) -> bool:
    return argument in _signature(kind.source.__init__).parameters


_signature = functools.cache(inspect.signature)  # Each of many pools asks.


def find_format(
    paths: Paths, access: Access, options: Options, apart: bool = False
) -> tuple[Format, list[str]]:
    """The format, and the paths to give its source. Those carry `access`."""
    given = listed(paths)
    access = access.over(given)
    whole: list[str] = [Found.of(getattr(path, "url", path), access) for path in given]
    if options.get("split") is not None:
        if (below := _below(given, access)) and takes(below, "split"):
            return below, whole
        if len(given) > 1:
            raise ValueError("a split is of one folder, which TensorFlow Datasets prepared")
        return FORMATS["TFDS"], whole
    try:
        files = expand_paths(given, access, apart=apart, copies=apart)
    except FileNotFoundError:
        if found := _stores(whole, access, options) or _below(given, access):
            return found, whole
        raise
    kind = format_of(files, options)
    if kind.extensions:
        # A table of labels may lie beside the images that it is about.
        if files == given:
            return kind, files
        return _stores(whole, access, options) or _below(given, access) or kind, whole
    is_unknown = kind is _UNMARKED and not any(
        each.reader for each in formats_of(file_at(files[0]))
    )
    if (is_unknown or files[0].endswith(".zip")) and (found := _stores(whole, access, options)):
        return found, whole
    if (
        is_unknown
        and other_format(file_at(files[0]), kind.name)
        and (found := _below(given, access))
    ):
        return found, whole
    return kind, files


def format_of(files: list[str], options: Options) -> Format:
    """The first file that can tell decides. The source then reports those that do not fit it."""
    # Where the content says nothing, the name chooses whose error it is.
    is_json = re.search(rf"\.{JSON_EXTENSIONS}$", files[0], re.IGNORECASE)
    otherwise = FORMATS["JSONLines"] if is_json else _UNMARKED
    for path in files[:_MOST_ASKED]:
        if reader := next(filter(None, (each.reader for each in formats_of(file_at(path)))), None):
            otherwise = FORMATS[reader]
            if kind := otherwise.within(path, options) if otherwise.within else otherwise:
                return kind
    return otherwise


def _stores(paths: list[str], access: Access, options: Options) -> Format | None:
    zarr = FORMATS["Zarr"]
    if not are_stores(paths, access):
        return None
    return (zarr.within and zarr.within(paths[0], options)) or zarr


def _below(given: list[str], access: Access) -> Format | None:
    """Of those whose sources search folders to any depth."""
    kind = FORMATS.get(sniff_below(given, access) or "")
    return kind if kind and (kind.extensions or kind.units) else None
