"""`open`: the source that fits a file's content."""

import contextlib
import io
import os
from collections.abc import Callable
from typing import Any

from batchmill import _core
from batchmill.errors import CorruptDataError
from batchmill.formats.arrays import Arrays, is_array_file
from batchmill.formats.hdf5.file import is_hdf5, opened
from batchmill.formats.hdf5.source import HDF5
from batchmill.formats.pandas.source import PandasHDF, frame_keys
from batchmill.formats.tfrecord.source import TFRecord
from batchmill.sources.source import Source
from batchmill.storage.paths import Paths, expand_paths

_MOST_ASKED = 16


def open(paths: Paths, **options: Any) -> Source:
    """`TFRecord`, `HDF5`, `PandasHDF` or `Arrays`, by what the files hold and whatever their names.

    `options` go to that source. An HDF5 file with a pandas frame is read as one, unless `datasets`
    is given.

    >>> bm.open("run-*.h5", key="df")
    """
    files = expand_paths(paths)
    return source_class(files, options)(files, **options)


def source_class(files: list[str], options: dict[str, Any]) -> Callable[..., Source]:
    """The first file that can tell decides. The source then reports those that do not fit it."""
    otherwise: Callable[..., Source] = TFRecord  # Its files have no signature.
    for path in files[:_MOST_ASKED]:
        file = _core.File(os.fsencode(path))
        with io.FileIO(path) as stream:
            head = stream.read(64)
            if _is_record_header(head):
                return TFRecord
            if is_array_file(head):
                return Arrays
            if not is_hdf5(stream):
                continue
        if options.keys() & {"datasets", "key", "columns"}:
            return HDF5 if "datasets" in options else PandasHDF
        otherwise = HDF5
        with contextlib.suppress(CorruptDataError), opened(file) as root:
            if len(root) > 0:
                return PandasHDF if frame_keys(file, root) else HDF5
    return otherwise


def _is_record_header(head: bytes) -> bool:
    """A length and its masked checksum. What follows could pass for any other format."""
    _, checksum = _core.frame([head[:8]])
    return head[8:12] == checksum
