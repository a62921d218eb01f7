"""Records that a NumPy dtype describes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from batchmill import _core
from batchmill.errors import UnsupportedError
from batchmill.formats.custom.parser import ParsedBy, Parser
from batchmill.schema import Fixed, Spec, column_type
from batchmill.sources.arrays.entries import Padding, Shape, c_strides, join, swap_width


class Field(NamedTuple):
    """An array of plain items inside a record."""

    item: np.dtype[Any]
    offset: int
    shape: Shape
    strides: Shape

    @property
    def is_text(self) -> bool:
        return self.item.kind in "SUV"


class DtypeParser(Parser):
    """A column for each field, `outer/inner` for nested ones, and `"data"` if there are none."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self.fields: dict[str, Field] = {}
        if dtype.itemsize == 0:
            raise ValueError(f"the dtype {dtype} has no size; for whole records, pass no parser")
        for name, field in _plain_fields("", Field(dtype, 0, (), ())):
            if field.item.kind not in "biufcmMSUV":
                raise UnsupportedError(
                    f"field {name!r} holds {field.item}, which a file cannot. Describe it as "
                    "numbers or as fixed-width text"
                )
            if self.fields.setdefault(name or "data", field) is not field:
                raise ValueError(f"two fields of the dtype would be the column {name!r}")

    def _find_schema(self, parsed_by: ParsedBy) -> dict[str, Spec]:
        return {
            name: Fixed("bytes" if field.is_text else field.item, field.shape)
            for name, field in self.fields.items()
        }

    def _build(self, parsed_by: ParsedBy, schema: dict[str, Spec]) -> _core.Source:
        fields = [_native(column_type(n, spec), self.fields[n]) for n, spec in schema.items()]
        return parsed_by(_core.struct_parser(self.dtype.itemsize, fields))

    def _choices(self) -> Any:
        return self.fields


def _plain_fields(name: str, field: Field) -> Iterator[tuple[str, Field]]:
    dtype, offset, shape, strides = field
    if dtype.shape:
        inner = c_strides(dtype.shape, dtype.base.itemsize)
        yield from _plain_fields(
            name, Field(dtype.base, offset, shape + dtype.shape, strides + inner)
        )
    elif dtype.fields is not None:
        for key in dtype.names or ():
            item, start = dtype.fields[key][:2]
            yield from _plain_fields(join(name, key), Field(item, offset + start, shape, strides))
    else:
        yield name, field


def _native(type: _core.ColumnType, field: Field) -> _core.StructField:
    item, offset, shape, strides = field
    text = None
    if item.kind == "U":
        text = _core.utf32_text()
    elif field.is_text:
        text = _core.padded_text(int(Padding.NONE if item.kind == "V" else Padding.ZEROS), b"")
    return _core.StructField(
        type,
        offset=offset,
        item_size=item.itemsize,
        shape=shape,
        strides=strides,
        swap_width=swap_width(item),
        text=text,
    )
