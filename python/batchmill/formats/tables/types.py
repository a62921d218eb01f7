"""From pyarrow's schema to leaves."""

import itertools
import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from batchmill import _core
from batchmill.schema import DType
from batchmill.sources.tables.leaves import MOST_LEVELS, Leaf

_STEP = _core.TableStep


class Storage(NamedTuple):
    """As `Leaf` in csrc/tables/pieces.h."""

    steps: tuple[tuple[_core.TableStep, int], ...]
    layout: _core.TableLayout
    width: int


class Stored(NamedTuple):
    """A leaf as one file has it."""

    leaf: Leaf
    storage: Storage
    kind: _core.StoredAs = _core.StoredAs.numbers
    scalar: str = "uint8"  # Of numbers.
    scale: int = 0  # Of decimals.
    # In Arrow, that of each step and of the leaf. In Parquet, its number.
    fields: tuple[int, ...] = ()
    index_width: int = 0


class Branch(NamedTuple):
    """The way from a row to a field."""

    name: str
    steps: tuple[tuple[_core.TableStep, int], ...] = ()
    fields: tuple[int, ...] = ()
    lists: tuple[int | None, ...] = ()
    shape: tuple[int | None, ...] = ()  # What an extension type has said of the lists to come.
    lacking: str = ""  # A type on the way that only Parquet has in a form that is read.


def pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError:
        raise ImportError('Tables need pyarrow: pip install "batchmill[tables]"') from None
    return pyarrow


def branches(schema: Any) -> Iterator[tuple[Branch, Any]]:
    """Each leaf depth first, with its type."""
    numbers = itertools.count()
    for field in schema:
        yield from _below(field, Branch(field.name), numbers)


def _below(field: Any, at: Branch, numbers: Iterator[int]) -> Iterator[tuple[Branch, Any]]:
    types, kind = pyarrow().types, getattr(field.type, "storage_type", field.type)
    at = at._replace(fields=(*at.fields, next(numbers)), shape=_tensor_shape(field) or at.shape)
    if getattr(field.type, "permutation", None) not in (None, [*range(len(at.shape))]):
        at = at._replace(lacking="a tensor with permuted axes")
    children = [kind.field(number) for number in range(kind.num_fields)]
    if types.is_struct(kind):
        at = at._replace(steps=(*at.steps, (_STEP.struct, 0)))
        for child in children:
            yield from _below(child, at._replace(name=f"{at.name}/{child.name}"), numbers)
    elif len(children) == 1 and not types.is_union(kind):
        size = getattr(kind, "list_size", None)
        step = (
            (_STEP.list, 8 if types.is_large_list(kind) else 4)
            if size is None
            else (_STEP.fixed_list, size)
        )
        if at.shape and (len(at.shape) == 1 or children[0].type.num_fields):
            size, at = at.shape[0], at._replace(shape=at.shape[1:])
        elif at.shape:
            size = math.prod(length or 0 for length in at.shape)
        if types.is_list_view(kind) or types.is_large_list_view(kind):
            at = at._replace(lacking=str(kind))
        if types.is_map(kind):
            pairs = [kind.key_field.with_name("key"), kind.item_field.with_name("value")]
            children = [pyarrow().field("", pyarrow().struct(pairs))]
        yield from _below(
            children[0], at._replace(steps=(*at.steps, step), lists=(*at.lists, size)), numbers
        )
    else:
        for child in children:  # They only take up numbers.
            list(_below(child, at, numbers))
        yield at, kind


def _tensor_shape(field: Any) -> tuple[int | None, ...]:
    """Of Arrow's, Ray's and Hugging Face's tensor types, whether or not those are registered."""
    notes = field.metadata or {}
    name = notes.get(b"ARROW:extension:name", b"")
    if name.startswith((b"datasets.features", b"ray.data.arrow_tensor")):
        said = json.loads(notes[b"ARROW:extension:metadata"])
        return tuple(said[0] if name.startswith(b"datasets") else said)
    return tuple(getattr(field.type, "shape", ()))


def leaf_of(branch: Branch, kind: Any, place: str) -> Leaf:
    """`kind` is the type of its values, and no dictionary."""
    is_null, dtype = pyarrow().types.is_null(kind), _dtype_of(kind)
    cause = f"is {kind}" if dtype is None and not is_null else ""
    if (
        len(branch.lists) + isinstance(dtype, str) > MOST_LEVELS
        or len(branch.steps) > _core.MOST_TABLE_STEPS
    ):
        cause = "nests too deep"
    shape = tuple(length or 0 for length in branch.shape)
    return Leaf(
        dtype,
        branch.lists,
        shape if all(shape) and isinstance(dtype, np.dtype) else (),
        missing=is_null and not branch.lists,
        is_decimal=pyarrow().types.is_decimal(kind),
        reason=cause and unreadable(place, branch.name, cause),
    )


def unreadable(place: str, name: str, cause: str) -> str:
    return f"{place}: column {name!r} {cause}, which is not read. Write it again in another type"


def _dtype_of(kind: Any) -> DType | None:
    types = pyarrow().types
    if types.is_boolean(kind) or types.is_integer(kind) or types.is_floating(kind):
        sign = "u" if types.is_unsigned_integer(kind) else "f" if types.is_floating(kind) else "i"
        return np.dtype(bool if types.is_boolean(kind) else f"{sign}{kind.byte_width}")
    if types.is_decimal(kind):
        return np.dtype(float)
    if types.is_date(kind):
        return np.dtype("M8[D]" if types.is_date32(kind) else "M8[ms]")
    if hasattr(kind, "unit"):
        return np.dtype(f"{'M' if types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
    is_text = not kind.num_fields and ("string" in str(kind) or "binary" in str(kind))
    return "bytes" if is_text else None
