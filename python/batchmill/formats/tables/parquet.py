"""One Parquet file: pyarrow says what its leaves mean, and the core where their pages lie."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.errors import CorruptDataError, Error, UnsupportedError
from batchmill.formats.tables.file import IndexedTable, published_index, remembered
from batchmill.formats.tables.types import Storage, Stored, branches, leaf_of, pyarrow, unreadable
from batchmill.storage.files import OpenFile
from batchmill.storage.manifest import Published

_MARK = b"PAR1"
_USUAL_FOOTER = 64 << 10
_CODECS = ("", "snappy", "gzip", "lzo", "brotli", "lz4", "zstd", "lz4")
# By the number of the physical type.
_SCALARS = ("bool", "int32", "int64", "int64", "float32", "float64", "uint8", "float16")
_INT96, _STRINGS = 3, 6


class ParquetFile(IndexedTable):
    TAG = "parquet"

    def __init__(self, file: _core.File, published: Published | None = None) -> None:
        self.file, self.path = file, file.path
        thrift = self._read_footer()
        self.checksum = _core.crc32c(thrift)
        self._published = published_index(published, self.TAG, self.checksum)
        try:
            self.__dict__["_footer"] = footer = _core.ParquetFooter(thrift)
            stored, self.notes = _described(_Schema(footer, thrift))
        except Error as error:
            raise type(error)(f"{self.path}, in its footer: {error}") from None
        self.rows, self.stored, self.unsure = sum(footer.rows), {}, {}
        missing = footer.missing()
        for name, own in stored.items():
            known, self.unsure[name] = missing[own.fields[0]]
            reason = own.leaf.reason and self.path + own.leaf.reason
            changes = known or reason
            leaf = (
                replace(own.leaf, missing=own.leaf.missing | known, reason=reason)
                if changes
                else own.leaf
            )
            self.stored[name] = own._replace(leaf=leaf)

    def pieces(self, names: list[str], stop: _core.Stop) -> dict[str, _core.Pieces]:
        import msgpack

        numbers = sorted(self.stored[name].fields[0] for name in names)
        packed = self._published or remembered(
            self.file, (self.checksum, numbers), lambda: self.index(stop, numbers)
        )
        tables = msgpack.unpackb(packed, strict_map_key=False)
        leaves = {name: self.stored[name].fields[0] for name in names}
        return {
            name: _core.ParquetPages(self.file, self._footer, n, tables[n])
            for name, n in leaves.items()
        }

    def index(self, stop: _core.Stop, numbers: list[int] | None = None) -> bytes:
        """Where the pages of these leaves are, or of all."""
        import msgpack

        leaves = range(len(self._footer.leaves)) if numbers is None else numbers
        return bytes(
            msgpack.packb({n: _core.find_pages(self.file, self._footer, n, stop) for n in leaves})
        )

    def codec(self, name: str) -> str:
        return "".join(_CODECS[self._footer.codec(self.stored[name].fields[0]) :][:1])

    def unchecked(self, pieces: dict[str, Any]) -> str:
        is_checked = all(pages.is_checked() for pages in pieces.values())
        return "" if is_checked else f"the values of {self.path}: its pages have no CRCs"

    @functools.cached_property
    def _footer(self) -> _core.ParquetFooter:
        self.file.check()
        return _core.ParquetFooter(self._read_footer())

    def _read_footer(self) -> bytes:
        with OpenFile(self.file) as data:
            tail = data.at(max(0, data.size - _USUAL_FOOTER), _USUAL_FOOTER)
            size = int.from_bytes(tail[-8:-4], "little")
            if tail.endswith(b"PARE"):
                raise UnsupportedError(
                    f"{self.path}: it is encrypted. Decrypt it with pyarrow, and write it again"
                )
            if not tail.endswith(_MARK) or size + 12 > data.size:
                raise CorruptDataError(
                    f"{self.path}: it lacks Parquet's footer at its end (byte {data.size}), so it "
                    "is cut, or is still being written"
                )
            return (
                tail[-8 - size : -8]
                if size + 8 <= len(tail)
                else data.at(data.size - 8 - size, size)
            )


class _Schema:
    """Equal for footers that have the same schema, which pyarrow then reads once."""

    def __init__(self, footer: _core.ParquetFooter, thrift: bytes) -> None:
        self.leaves, self.thrift, self._key = footer.leaves, thrift, footer.schema

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Schema) and self._key == other._key


@functools.lru_cache(4)
def _described(schema: _Schema) -> tuple[dict[str, Stored], dict[bytes, bytes]]:
    arrow = pyarrow()
    from pyarrow import parquet

    alone = arrow.BufferReader(
        _MARK + schema.thrift + len(schema.thrift).to_bytes(4, "little") + _MARK
    )
    try:
        typed = parquet.ParquetFile(alone, coerce_int96_timestamp_unit="us").schema_arrow
        found = list(zip(branches(typed), schema.leaves, strict=True))
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise CorruptDataError(f"its schema is damaged: {error}") from None
    stored: dict[str, Stored] = {}
    for number, ((branch, kind), physical) in enumerate(found):
        kind = kind.value_type if arrow.types.is_dictionary(kind) else kind
        leaf, steps = (
            leaf_of(branch._replace(steps=()), kind, ""),
            ((_core.TableStep.list, 4),) * physical.lists,
        )
        if (
            branch.name in stored
            or physical.lists != len(branch.lists)
            or "tensor" in branch.lacking
        ):
            cause = (
                "is there twice"
                if branch.name in stored
                else f"is {branch.lacking or 'an odd list'}"
            )
            leaf = replace(leaf, reason=unreadable("", branch.name, cause))
        layout = (
            _core.TableLayout.strings if physical.physical == _STRINGS else _core.TableLayout.fixed
        )
        own = Stored(leaf, Storage(steps, layout, physical.width or 4), fields=(number,))
        stored[branch.name] = _with_conversion(own, physical.physical, kind)
    return stored, typed.metadata or {}


def _with_conversion(own: Stored, physical: int, kind: Any) -> Stored:
    if own.leaf.is_decimal:
        order = (
            _core.StoredAs.big_endian_decimals if physical >= _STRINGS else _core.StoredAs.decimals
        )
        return own._replace(kind=order, scale=kind.scale)
    if physical == _INT96:
        return own._replace(kind=_core.StoredAs.int96)
    is_unsigned = isinstance(own.leaf.dtype, np.dtype) and own.leaf.dtype.kind == "u"
    return own._replace(scalar="u" * is_unsigned + _SCALARS[physical])
