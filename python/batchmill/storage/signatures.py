"""Telling well-known formats by their first bytes, so that an intact file is not called damaged."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from batchmill import _core
from batchmill.base.progress import map_files
from batchmill.errors import UnsupportedError
from batchmill.storage.files import OpenFile, as_remote, cost_of

_HEAD = 4096
_ZSTD_BLOCK = 136 << 10  # Nothing comes out of one until all of it has gone in.
_HDF5_MARK = b"\x89HDF\r\n\x1a\n"


class Signature(NamedTuple):
    """A kind of file. `what` ends the sentence "it is", and `advice` is the next one."""

    start: bytes  # A regular expression.
    what: str
    advice: str
    reader: str | None = None  # The source that reads it.
    wrapper: bool = False  # It only packs the data, or stands for it.


def _compressed(start: bytes, codec: str) -> Signature:
    return Signature(start, f"compressed with {codec}", "Decompress it first", wrapper=True)


def _loaded_by(start: bytes, what: str, library: str) -> Signature:
    return Signature(start, what, f"Load it with {library}, and give the arrays to bm.Arrays")


_USE_ARRAYS = "Use bm.Arrays or bm.open"

_REWRITE = "Read it with its own library, and write the records with bm.TFRecordWriter"
_UNPACK = "Unpack it first"
_DECODE = "Read such files with bm.Files, or give their folder to bm.open"
_TEXT = rb"(?=[^\0-\x08\x0e-\x1a]*\Z)(\xef\xbb\xbf)?\s*"

# These two are found by code.
_TFRECORD = Signature(b"", "a TFRecord file", "Use bm.TFRecord or bm.open", "TFRecord")
_HDF5 = Signature(b"", "an HDF5 file", "Use bm.HDF5 or bm.open", "HDF5")
_TAR = Signature(rb".{257}ustar(\x0000|  \0)", "a tar archive", "Use bm.Tar or bm.open", "Tar")

_PARQUET = Signature(rb"PAR[1E]", "a Parquet file", "Use bm.Parquet or bm.open", "Parquet")
_ARROW = Signature(rb"ARROW1|FEA1", "an Arrow (Feather) file", "Use bm.Arrow or bm.open", "Arrow")
_JSON = Signature(
    _TEXT + rb'(\{\s*["}]|\[\s*[-\d"\[\]{])',
    "JSON text",
    "Use bm.JSONLines or bm.open",
    "JSONLines",
)
_GZIP = _compressed(rb"\x1f\x8b\x08", "gzip")
_ZSTD = _compressed(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", "zstd")
# Its two bytes mean nothing unless a known format is found inside.
_ZLIB = _compressed(b"", "zlib")
LAYERS = (_GZIP, _ZSTD)  # Records are read through these.
# By the tag that a published index has for them.
_PUBLISHED = {"": _TFRECORD, "tar": _TAR, "parquet": _PARQUET, "arrow": _ARROW, "jsonl": _JSON}
# The first that matches names the file. None may match the first bytes of a cut or damaged file of
# a format that is read, such as the length of a TFRecord frame.
_SIGNATURES = (
    _TAR,
    Signature(rb"\x93NUMPY", "a .npy file", _USE_ARRAYS, "Arrays"),
    Signature(
        rb"PK(\x03\x04|\x05\x06)",
        "compressed with zip",
        "Decompress it first, or for .npz and .pt use bm.Arrays",
        "Arrays",
        wrapper=True,
    ),
    Signature(
        rb".{0,20}(\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19|119547037146038801333356)",
        "a torch.save file",
        _USE_ARRAYS,
        "Arrays",
    ),
    Signature(
        rb"version https://git-lfs",
        "a Git LFS pointer",
        "Fetch the data with `git lfs pull`",
        wrapper=True,
    ),
    Signature(rb"/annex/objects/", "a git-annex pointer", "Fetch the data with `git annex get`"),
    _compressed(rb"BZh[1-9]1AY&SY", "bzip2"),
    _compressed(rb"\xfd7zXZ\0", "xz"),
    _compressed(rb"\x5d\0\0..\xff{8}", "lzma"),
    _compressed(rb"\x04\x22\x4d\x18", "lz4"),
    _compressed(rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0", "snappy"),
    Signature(rb"7z\xbc\xaf\x27\x1c", "a 7z archive", _UNPACK),
    Signature(rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    Signature(rb"CDF[\x01\x02\x05]", "a netCDF-3 file", "Convert it with `nccopy -k nc4`"),
    Signature(rb"\x0e\x03\x13\x01", "an HDF4 file", "Convert it with `h4toh5`"),
    Signature(
        rb"MATLAB 5\.0 MAT-file",
        "a MATLAB 5 file",
        "Save it with -v7.3, which is HDF5, or load it with scipy.io.loadmat for bm.Arrays",
    ),
    _PARQUET,
    _ARROW,
    _ARROW._replace(start=rb"\xff{4}...\0[\x04-\x20]\0\0\0", what="an Arrow stream"),
    Signature(rb"ORC[\x01-\xff]", "an ORC file", "Use bm.Arrow(pyarrow.orc.read_table(path))"),
    _loaded_by(rb"Obj\x01", "an Avro file", "fastavro"),
    Signature(rb'....\0{4}\{\s*"', "a safetensors file", _USE_ARRAYS, "Arrays"),
    _loaded_by(rb"SQLite format 3\0", "an SQLite database", "sqlite3"),
    _loaded_by(rb"SIMPLE  = ", "a FITS file", "astropy"),
    _loaded_by(rb"GRIB", "a GRIB file", "cfgrib"),
    _loaded_by(rb"root\0", "a ROOT file", "uproot"),
    _loaded_by(rb".{128}DICM", "a DICOM file", "pydicom"),
    _loaded_by(rb".{344}n[+i]1\0", "a NIfTI file", "nibabel"),
    _loaded_by(
        rb"\x80[\x02\x03][(\]})cXCB]|\x80[\x04\x05][\x95(\]}\x8c]|\([dl]p[01]\n|c[\w.]+\n\w+\n[pq]"
        rb"|[}\]]q[\0\1][(XU]",
        "a pickle",
        "pickle or joblib if you trust it",
    ),
    Signature(rb"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", "a Riegeli or ArrayRecord file", _REWRITE),
    Signature(rb".{12}(.{4})?\xde\xc0\xef\xbe", "an LMDB database", _REWRITE),
    Signature(rb"\x0a\x23\xd7\xce", "an MXNet RecordIO file", _REWRITE),
    Signature(rb"SEQ[\x04-\x06].[a-z]", "a Hadoop SequenceFile", _REWRITE),
    Signature(rb"\x89PNG\r\n", "a PNG image", _DECODE),
    Signature(rb"\xff\xd8\xff[\xc0-\xfe]", "a JPEG image", _DECODE),
    Signature(rb"GIF8[79]a", "a GIF image", _DECODE),
    Signature(rb"II[*+]\0(?!\0{4})....|MM\0[*+]", "a TIFF image", _DECODE),
    Signature(rb"BM....\0{4}....[\x0c\x28\x6c\x7c]\0\0\0", "a BMP image", _DECODE),
    Signature(rb"RIFF....WEBP", "a WebP image", _DECODE),
    Signature(rb"(RIFF|RIFX|RF64)....WAVE", "WAV audio", _DECODE),
    Signature(
        rb"fLaC|OggS|ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef].(?!\0{4}[^\0]).{40}",
        "FLAC, Ogg or MP3 audio",
        _DECODE,
    ),
    Signature(rb"....ftyp|RIFF....AVI |\x1a\x45\xdf\xa3", "an MP4, AVI or Matroska file", _DECODE),
    Signature(rb"%PDF-", "a PDF document", "Leave it out of the paths"),
    Signature(
        _TEXT + rb"<(?i:!doctype|html|\?xml)",
        "an HTML or XML page",
        "If a download left it, fetch the file again",
    ),
    _JSON,
    Signature(
        _TEXT + rb"[^\r\n]*[,;\t][^\r\n]*[\r\n]+[^\r\n]*[,;\t]",
        "CSV or TSV text",
        "Use a library made for it: bm.Arrow(polars.read_csv(path))",
    ),
)


def formats_of(file: _core.File) -> Iterator[Signature]:
    """What the file could be, the likeliest first. One format may begin with another."""
    if (remote := as_remote(file)) and remote.published and remote.published.records:
        yield from filter(None, [_PUBLISHED.get(remote.published.tag)])
    with OpenFile(file) as data:
        head = data.at(0, _HEAD)
        yield from _starting_with(head)
        packing = next((layer for layer in LAYERS if _matches(layer, head)), _ZLIB)
        for inner in _starting_with(
            _inflated(data.at(0, _ZSTD_BLOCK) if packing is _ZSTD else head)
        ):
            if inner is _TFRECORD or (inner in (_TAR, _JSON) and packing in LAYERS):
                yield inner
            else:
                then = "" if inner.reader else f". {inner.advice}"
                yield packing._replace(
                    what=f"{inner.what}, {packing.what}", advice=packing.advice + then
                )
        # A user block before HDF5 has 512 bytes times a power of two, as a tar header has.
        for power in range(9, file.size.bit_length()):
            if data.at(1 << power, len(_HDF5_MARK)) == _HDF5_MARK and not _matches(_TAR, head):
                yield _HDF5
        if packing in LAYERS:
            yield packing


def other_format(file: _core.File, expected: str) -> str | None:
    """What the file is and what to do, if it is of a well-known format that `expected` lacks."""
    first = None
    for found in formats_of(file):
        # Whatever a layer hides may be records, the first of which is damaged.
        hides_frames = (
            found in LAYERS and expected in ("TFRecord", "Tar", "JSONLines") and not first
        )
        if found.reader == expected or hides_frames:
            return None
        if first is None or (found.reader and not first.reader):
            first = found
    return f"it is {first.what}. {first.advice}" if first else None


def refuse_other_format(file: _core.File, expected: str) -> None:
    """Raises for a well-known format other than `expected`, which is a `reader`."""
    if reason := other_format(file, expected):
        raise UnsupportedError(f"{file.path}: {reason}")


def refuse_binary_format(file: _core.File) -> None:
    """Raises for a well-known format that is no text."""
    with OpenFile(file) as data:
        head = data.at(0, _ZSTD_BLOCK if wrapper_of(file) is _ZSTD else _HEAD)
    is_text = re.match(_TEXT, _inflated(head) if wrapper_of(file) in LAYERS else head)
    if not is_text and (found := next(formats_of(file), None)):
        raise UnsupportedError(f"{file.path}: it is {found.what}. {found.advice}")


def stray_files(files: list[_core.File], expected: str, skip: bool) -> dict[_core.File, str]:
    """The files of other formats, with reasons. They are an error unless `skip` leaves some."""
    costs = [cost_of(file) for file in files]
    reasons = map_files(lambda file, _: other_format(file, expected), files, costs, "Opening")
    strays = {file: reason for file, reason in zip(files, reasons, strict=True) if reason}
    if strays and (not skip or all(reasons)):
        refuse_other_format(next(iter(strays)), expected)
    return strays


def wrapper_of(file: _core.File) -> Signature | None:
    """What packs the file's data or stands for it, if anything does."""
    with OpenFile(file) as data:
        head = data.at(0, 64)
    return next((f for f in (*LAYERS, *_SIGNATURES) if f.wrapper and _matches(f, head)), None)


def is_media(head: bytes, kind: str = "") -> bool:
    """Whether a file that starts so is an "image", "audio", or by default those or a video."""
    media = (found for found in _SIGNATURES if found.advice == _DECODE)
    return any(found.what.endswith(kind) and _matches(found, head) for found in media)


def _starting_with(head: bytes) -> Iterator[Signature]:
    _, checksum = _core.frame([head[:8]])
    if head[8:12] == checksum:
        yield _TFRECORD
    elif head.startswith(_HDF5_MARK):
        yield _HDF5
    # Patterns are slow to compile, and good compressed shards need none.
    elif head and not _inflated(head):
        yield from (found for found in _SIGNATURES if _matches(found, head))


def _matches(found: Signature, head: bytes) -> bool:
    return re.match(found.start, head, re.DOTALL) is not None


def _inflated(head: bytes) -> bytes:
    """The start of the data, if this is the start of a compressed stream."""
    return _core.decoded_start(head, 512)
