"""`Tar`: the members that share a name are one row."""

import numpy as np

from batchmill import _core
from batchmill.base.messages import nearest_names
from batchmill.errors import CorruptDataError, SchemaError
from batchmill.formats.tar.fields import extension, fields_of
from batchmill.schema import (
    Columns,
    Fixed,
    Spec,
    VarLen,
    column_type,
    is_bytes,
    is_string,
    named_specs,
    stand_in,
)
from batchmill.sources.handover import array_handover
from batchmill.sources.records.frames import index_frames
from batchmill.sources.records.source import RecordSource
from batchmill.storage import manifest
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Paths, expand_paths

_KEY = "__key__"
_VALID = "/valid"
_BYTES, _FLAG = Fixed("bytes"), Fixed("bool")
_SAMPLED_ROWS = 32


class Tar(RecordSource):
    """WebDataset shards, plain, gzip or zstd. Nothing is extracted.

    Neighbouring members that share a name up to the first dot of its last part are one row, with
    that name as `__key__`. Each extension is a column of `Bytes`, except that `cls` is int64 and
    `npy` an array. `columns` lists those to read, or maps them to a spec or None. A member that
    some rows lack needs `<column>/valid` beside it, or a `default`. `on_error="skip"` leaves out
    links, and the rows that damage touches.

    >>> shards = bm.Tar("train-{0000..1023}.tar")
    >>> shards.schema
    {'__key__': bm.Fixed("bytes"), 'cls': bm.Fixed("int64"), 'jpg': bm.Fixed("bytes")}
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths: Paths,
        columns: Columns = None,
        *,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        self._given = named_specs(columns)
        files = expand_paths(paths, Access(storage_options, disk_cache, index))
        super().__init__(files, on_error, self._find_schema, "Tar")

    def _find_schema(self) -> dict[str, Spec]:
        fields = fields_of(self._record_files, self._skip)
        self._skipped += fields.skipped
        given = self._given
        if given is None:
            fields.check_dots()
            flags = (name + _VALID for name in fields.partial | fields.uncounted)
            given = dict.fromkeys([_KEY, *sorted([*fields.places, *flags])])
        for name, spec in given.items():
            if fields.places and name != _KEY and name.removesuffix(_VALID) not in fields.places:
                nearest = nearest_names(name, [_KEY, *sorted(fields.places)])
                raise SchemaError(f"{self._record_files[0].path}: no member is {name!r}{nearest}")
            if spec is not None:
                _field(name, spec, True)
        return {name: spec or self._infer(name) for name, spec in given.items()}

    def _infer(self, name: str) -> Spec:
        if name.endswith(_VALID):
            return _FLAG
        if extension(name) != "npy":
            return Fixed("int64") if extension(name) == "cls" else _BYTES
        members = self._parsed_by(_core.tar_parser([_field(name, _BYTES, False, is_flagged=True)]))
        rows = np.arange(min(members.size, _SAMPLED_ROWS))
        types = []
        for member in filter(None, _core.read(members, rows, array_handover({name: _BYTES}))[name]):
            try:
                types.append(_core.npy_type(member))
            except CorruptDataError:
                continue  # Reading that row will say so.
            except SchemaError:
                return _BYTES
        if len({tuple(shape[1:]) for _, shape in types}) != 1:
            return _BYTES
        dtype, shape = types[0]
        varies = shape and any(other != shape for _, other in types)
        return VarLen(dtype, shape=shape[1:]) if varies else Fixed(dtype, shape)

    def _framing(self) -> _core.Framing:
        return _core.tar_framing()

    def _index(self, files: list[_core.File]) -> list[_core.RecordIndex]:
        return index_frames(files, self._framing(), "auto", self._skip, self._access, manifest.TAR)

    def _build(self, names: list[str]) -> _core.Source:
        given = self._given or {}
        fields = [
            _field(name, self._schema[name], given.get(name) is not None, name + _VALID in names)
            for name in names
        ]
        return self._parsed_by(_core.tar_parser(fields), (self._schema, self._given))


def _field(name: str, spec: Spec, casts: bool, is_flagged: bool = False) -> _core.FieldSpec:
    if name.endswith(_VALID) and spec == _FLAG:
        return _core.FieldSpec(column_type(name.removesuffix(_VALID), spec), _core.FieldKind.valid)
    if is_string(spec) and not name.endswith(_VALID):
        kind = _core.FieldKind.key if name == _KEY else _core.FieldKind.bytes
    elif name == _KEY or name.endswith(_VALID) or not _is_plain(spec):
        raise ValueError(
            f'{name!r} cannot be {spec!r}. A member is bm.Fixed("bytes"), or numbers as a bm.Fixed '
            "or a bm.VarLen, with no encoding, max_len or lengths"
        )
    elif extension(name) != "npy" and isinstance(spec, Fixed) and not spec.shape:
        kind = _core.FieldKind.integer
    else:
        kind = _core.FieldKind.npy
    return _core.FieldSpec(column_type(name, spec), kind, casts, stand_in(spec, is_flagged))


def _is_plain(spec: Spec) -> bool:
    options = (getattr(spec, option, None) for option in ("encoding", "max_len", "lengths"))
    is_numeric = isinstance(spec, Fixed | VarLen) and not is_bytes(spec.dtype)
    return is_numeric and all(option is None for option in options)
