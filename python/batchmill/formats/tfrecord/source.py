"""TFRecord files of Example or SequenceExample records, or of any bytes."""

import functools
from collections.abc import Iterable
from typing import Any

from batchmill import _core
from batchmill.base.arguments import as_names
from batchmill.formats.tfrecord.features import example_source, named_features, with_lengths
from batchmill.formats.tfrecord.inference import check_present, infer_features
from batchmill.schema import Columns, Fixed, Spec
from batchmill.sources.records.frames import index_frames
from batchmill.sources.records.source import RecordSource
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, expand_paths


class TFRecord(RecordSource):
    """TFRecord files, plain, GZIP, ZLIB or zstd, read as one run of rows.

    `features` is a list of names, or a mapping from names to `Fixed`, `VarLen`, `Sequence` or
    None. What it leaves open is inferred from a sample. `raw=True` parses nothing and gives the
    column `"record"`. `compression` is told by content unless it is `"gzip"`, `"zlib"` or None.
    `verify=False` does not check the records' checksums. `on_error="skip"` leaves out damaged
    records and lists them in `skipped`. `optional` names features that no record need have.

    >>> clicks = bm.TFRecord("clicks/train-*.tfrecord")
    >>> clicks.schema
    {'ids': bm.VarLen("int64"), 'label': bm.Fixed("float32")}
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        features: Columns = None,
        *,
        optional: str | Iterable[str] = (),
        compression: str | None = "auto",
        raw: bool = False,
        verify: bool = True,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        if raw and features is not None:
            raise ValueError("raw=True gives the records unparsed, so it takes no features")
        self._compression = compression_name(compression, "auto", "zstd")
        self._raw = raw
        self._optional = set(as_names(optional))
        self._verify = bool(verify)
        self._given = named_features(features)
        files = expand_paths(paths, Access(storage_options, disk_cache, index))
        super().__init__(files, on_error, self._find_schema, "TFRecord")

    def _find_schema(self) -> dict[str, Spec]:
        if self._raw:
            return {"record": Fixed("bytes")}
        schema = infer_features(self._record_files, self._framing(), self._given)
        check_present(self._record_files, self._framing(), self._given or {}, self._optional)
        return with_lengths(schema)

    def _framing(self) -> _core.Framing:
        return _core.tfrecord_framing(
            _core.Compression.__members__.get(self._compression), self._verify
        )

    def _index(self, files: list[_core.File]) -> list[_core.RecordIndex]:
        return index_frames(files, self._framing(), self._compression, self._skip, self._access)

    def _build(self, names: list[str]) -> _core.Source:
        flags = self._flags()
        parsing = self._schema, self._given, flags, self._raw, self._verify, self._compression
        parsed_by = functools.partial(self._parsed_by, parsing=parsing)
        if self._raw and names:
            return parsed_by(_core.raw_parser())
        if self._raw or (self._schema and not names):
            return _core.select(parsed_by(_core.raw_parser()), [])
        files, framing = self._record_files, self._framing()
        return example_source(parsed_by, self._schema, names, self._given, flags, files, framing)

    def _flags(self) -> dict[str, str]:
        """The features that are known to be optional, each with the name of its `valid` column."""
        return {}

    def _choices(self) -> Any:
        return super()._choices(), self._raw


def compression_name(compression: str | None, *others: str) -> str:
    """Gives "none", "gzip", "zlib" or one of `others`, for TensorFlow's spellings too."""
    name = "none" if compression is None or compression == "" else str(compression).lower()
    if name not in ("none", "gzip", "zlib", *others):
        choices = ", ".join(map(repr, (*others, "gzip", "zlib")))
        raise ValueError(f"compression must be {choices} or None, not {compression!r}")
    return name
