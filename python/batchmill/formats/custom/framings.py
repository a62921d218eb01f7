"""Where the records of a custom format are."""

import abc
import re
import struct
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from batchmill import _core
from batchmill.base.arguments import as_count
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.sources.records.frames import index_frames
from batchmill.sources.records.indexing import index_files
from batchmill.storage.access import Access
from batchmill.storage.files import OpenFile
from batchmill.storage.signatures import LAYERS, refuse_binary_format, wrapper_of

FramingFunction: TypeAlias = Callable[[NDArray[np.uint8]], tuple[Any, Any]]

LARGEST_RECORD = 2**31 - 1
_COMPRESSED_NAMES = (".gz", ".gzip", ".tgz", ".zst", ".zstd", ".bz2", ".xz", ".lz4", ".zip")


class Framing(abc.ABC):
    """Finds the records of files."""

    @abc.abstractmethod
    def _native(self, decompresses: bool = False) -> _core.Framing: ...

    def _index(
        self, files: list[_core.File], skip: bool, access: Access
    ) -> list[_core.RecordIndex]:
        packed = dict.fromkeys(file for file in files if self._is_compressed(file))
        plain = [file for file in files if file not in packed]
        found = [*index_files([*packed], self._native(True), self, skip), *self._plain(plain, skip)]
        indexes = dict(zip([*packed, *plain], found, strict=True))
        return [indexes[file] for file in files]

    def _plain(self, files: list[_core.File], skip: bool) -> list[_core.RecordIndex]:
        return index_files(files, self._native(), self, skip)

    def _is_compressed(self, file: _core.File) -> bool:
        """Binary records may start like a compressed stream by chance, so the name must agree."""
        return file.path.lower().endswith(_COMPRESSED_NAMES) and _has_layer(file)

    def _keep_count(self, name: str, minimum: int = 0) -> None:
        object.__setattr__(self, name, as_count(getattr(self, name), name, minimum))


@dataclass(frozen=True)
class FixedSize(Framing):
    """Records of `size` bytes each, after `header` bytes. Uncompressed, it needs no index.

    >>> bm.Records("data_batch_*.bin", bm.FixedSize(3073))
    """

    __module__ = "batchmill"

    size: int
    header: int = 0

    def __post_init__(self) -> None:
        self._keep_count("size", 1)
        self._keep_count("header")
        if self.size > LARGEST_RECORD:
            raise ValueError(f"size must be below 2 GiB, not {self.size}")

    def _native(self, decompresses: bool = False) -> _core.Framing:
        return _core.fixed_size_framing(self.size, self.header, decompresses)

    def _plain(self, files: list[_core.File], skip: bool) -> list[_core.RecordIndex]:
        framing, stop = self._native(), _core.Stop()
        return [_core.scan(file, framing, skip, stop) for file in files]


@dataclass(frozen=True)
class LengthPrefixed(Framing):
    """Records that each follow their length, after `header` bytes.

    `format` is the `struct` format of the length, which does not count its own bytes.

    >>> bm.Records("messages.bin", bm.LengthPrefixed(">H", header=16))
    """

    __module__ = "batchmill"

    format: str = "<I"
    header: int = 0

    def __post_init__(self) -> None:
        self._keep_count("header")
        if not isinstance(self.format, str):
            raise TypeError(f'format must be a struct format such as "<I", not {self.format!r}')
        if not re.fullmatch(r"[<>!=@]?[bBhHiIlLqQ]", self.format):
            raise ValueError(
                f'format must be the struct format of one integer, such as "<I" or ">H", not '
                f"{self.format!r}. For another kind of length, pass a function as the framing"
            )

    def _native(self, decompresses: bool = False) -> _core.Framing:
        width, big_endian = struct.calcsize(self.format), self.format[0] in ">!"
        return _core.length_prefixed_framing(
            width, big_endian, self.format.islower(), self.header, decompresses
        )


@dataclass(frozen=True)
class Delimited(Framing):
    r"""Records that each end with `delimiter`, which is left out. The last one may lack it.

    The first `header` bytes, and then the first `header_lines` records, are passed over.

    `text=True` reads lines as people save them: they end with `\n`, `\r\n` or `\r`, a blank one is
    no record, and a UTF-8 byte order mark is left out.

    >>> bm.Records("reviews.tsv", bm.Delimited(header_lines=1, text=True))
    """

    __module__ = "batchmill"

    delimiter: bytes = b"\n"
    header: int = 0
    _: KW_ONLY
    header_lines: int = 0
    text: bool = False

    def __post_init__(self) -> None:
        self._keep_count("header")
        self._keep_count("header_lines")
        if not isinstance(self.delimiter, bytes):
            raise TypeError(rf'delimiter must be bytes such as b"\n", not {self.delimiter!r}')
        if not self.delimiter:
            raise ValueError("delimiter is empty")
        if self.text and self.delimiter != b"\n":
            raise ValueError("text=True finds every kind of line end, so it takes no delimiter")

    def _native(self, decompresses: bool = False) -> _core.Framing:
        if self.text:
            return _core.lines_framing(self.header, self.header_lines, decompresses)
        return _core.delimited_framing(self.delimiter, self.header, self.header_lines, decompresses)

    def _is_compressed(self, file: _core.File) -> bool:
        if self.header:
            return super()._is_compressed(file)
        has_layer = _has_layer(file)
        refuse_binary_format(file)
        return has_layer


@dataclass(frozen=True)
class TFRecordFraming(Framing):
    """The frames of TFRecord files, plain, GZIP or ZLIB, around records of any kind.

    >>> bm.Records("episodes.tfrecord", bm.TFRecordFraming(), parse_episodes)
    """

    __module__ = "batchmill"

    def _native(self, decompresses: bool = False) -> _core.Framing:
        return _core.tfrecord_framing(None, True)

    def _index(
        self, files: list[_core.File], skip: bool, access: Access
    ) -> list[_core.RecordIndex]:
        return index_frames(files, self._native(), "auto", skip, access)


@dataclass(frozen=True)
class FoundBy(Framing):
    """Records that a function finds. Nothing tells when its code changes, so nothing is cached."""

    function: FramingFunction

    def _native(self, decompresses: bool = False) -> _core.Framing:
        return _core.listed_framing(np.zeros(0, np.int64), np.zeros(0, np.int64))

    def _index(
        self, files: list[_core.File], skip: bool, access: Access
    ) -> list[_core.RecordIndex]:
        return [_core.scan(file, self._list(file), skip, _core.Stop()) for file in files]

    def _list(self, file: _core.File) -> _core.Framing:
        if file.size == 0:
            return self._native()
        if (data := _core.mapped_array(file)) is None:
            with OpenFile(file) as opened:
                data = np.frombuffer(opened.at(0, file.size), np.uint8)
        try:
            found = self.function(data)
        except MemoryError:
            raise
        except Exception as error:
            raise CorruptDataError(
                f"{file.path}: the framing function raised {type(error).__name__}: {error}"
            ) from error
        wanted = f"{file.path}: the framing function must return (offsets, lengths)"
        if not isinstance(found, tuple | list) or len(found) != 2:
            raise TypeError(f"{wanted}, not {type(found).__name__}")
        offsets, lengths = map(np.asarray, found)
        if offsets.ndim != 1 or offsets.shape != lengths.shape:
            raise ValueError(
                f"{wanted} with one entry a record, not of shapes {offsets.shape} and "
                f"{lengths.shape}"
            )
        if len(offsets) and not {offsets.dtype.kind, lengths.dtype.kind} <= {"i", "u"}:
            raise TypeError(f"{wanted} as integers, not {offsets.dtype} and {lengths.dtype}")
        return _core.listed_framing(
            *(np.ascontiguousarray(a, np.int64) for a in (offsets, lengths))
        )


def as_framing(framing: Any) -> Framing:
    if isinstance(framing, Framing):
        return framing
    if not callable(framing) or isinstance(framing, type):
        raise TypeError(
            "framing must be bm.FixedSize(...), bm.LengthPrefixed(...), bm.Delimited(...), "
            f"bm.TFRecordFraming() or a function, not {framing!r}"
        )
    return FoundBy(framing)


def _has_layer(file: _core.File) -> bool:
    """Raises for any other wrapper."""
    if (found := wrapper_of(file)) and found not in LAYERS:
        raise UnsupportedError(
            f"{file.path}: it is {found.what}, and only gzip and zstd are undone. {found.advice}"
        )
    return found is not None
