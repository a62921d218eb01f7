"""Random tables, and what a source must give for a table as pyarrow has it."""

import decimal
import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import batchmill as bm

PLAIN = [
    pa.bool_(),
    *(pa.int8(), pa.int16(), pa.int32(), pa.int64()),
    *(pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()),
    *(pa.float32(), pa.float64(), pa.string(), pa.binary(), pa.timestamp("us"), pa.date32()),
]
RARE = [
    *(pa.float16(), pa.large_string(), pa.string_view(), pa.binary(3), pa.null()),
    *(pa.timestamp("ms", "UTC"), pa.timestamp("ns"), pa.duration("us")),
    *(pa.time32("ms"), pa.time64("us"), pa.decimal128(7, 2), pa.decimal128(30, 4)),
    pa.dictionary(pa.int32(), pa.string()),
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_type(rng, kinds, depth=0, rare=False):
    nest = pick(rng, ["", "", "list", "struct", *["large", "fixed", "map"] * rare])
    if not nest or depth == 3:
        return pick(rng, kinds)
    inner = random_type(rng, kinds, depth + 1, rare)
    if nest == "struct":
        return pa.struct({"a": inner, "b": pick(rng, PLAIN)})
    if nest == "map":
        return pa.map_(pa.string(), inner)
    return (
        pa.large_list(inner) if nest == "large" else pa.list_(inner, 2 if nest == "fixed" else -1)
    )


def random_array(rng, kind, count, nulls):
    mask = rng.random(count) < nulls
    if pa.types.is_null(kind):
        return pa.nulls(count)
    if pa.types.is_struct(kind):
        fields = [random_array(rng, field.type, count, nulls) for field in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=pa.array(mask))
    if pa.types.is_fixed_size_list(kind):
        values = random_array(rng, kind.value_type, 2 * count, nulls)
        return pa.FixedSizeListArray.from_arrays(values, 2)
    if kind.num_fields:
        ends = np.r_[0, (rng.integers(0, 5, count) * ~mask).cumsum()].astype(np.int32)
        if pa.types.is_map(kind):
            keys = random_array(rng, pa.string(), ends[-1], 0)
            items = random_array(rng, kind.item_type, ends[-1], nulls)
            return pa.MapArray.from_arrays(ends, keys, items, mask=pa.array(mask))
        lists = pa.LargeListArray if pa.types.is_large_list(kind) else pa.ListArray
        values = random_array(rng, kind.value_type, ends[-1], nulls)
        return lists.from_arrays(ends, values, mask=pa.array(mask))
    return _random_values(rng, kind, count, mask)


def _random_values(rng, kind, count, mask):
    numbers = rng.integers(0, pick(rng, [1, 7, 5000, 2**62]), count)
    if pa.types.is_decimal(kind):
        values = [decimal.Decimal(int(n % 10**7) - 500).scaleb(-kind.scale) for n in numbers]
    elif pa.types.is_fixed_size_binary(kind):
        values = [b"%03d" % (n % 1000) for n in numbers]
    elif "string" in str(kind) or "binary" in str(kind):
        values = [f"é{n}" * (n % 4) for n in numbers]
    elif pa.types.is_temporal(kind):
        stored = pa.array(numbers % 10**6, f"int{kind.bit_width}", mask=mask)
        return stored.view(kind)
    elif pa.types.is_boolean(kind):
        values = numbers % 2 == 1
    else:
        dtype = np.dtype(str(kind).replace("halffloat", "f2").replace("float", "f4"))
        values = (numbers % 2000 / 8 if dtype.kind == "f" else numbers * -3).astype(dtype)
    if pa.types.is_dictionary(kind):
        return pa.array(values, kind.value_type, mask=mask).dictionary_encode()
    return pa.array(values, kind, mask=mask)


def random_table(rng, kinds=PLAIN + RARE, rare=True, flat=False):
    rows = pick(rng, [0, 1, 9, 700, 3000])
    types = [random_type(rng, kinds, 3 * flat, rare) for _ in range(rng.integers(1, 6))]
    arrays = (random_array(rng, kind, rows, pick(rng, [0, 0, 0.2, 1])) for kind in types)
    return pa.table({f"c{number}": array for number, array in enumerate(arrays)})


def _grouped(values, lengths):
    values = iter(values)
    return [None if n is None else list(itertools.islice(values, n)) for n in lengths]


def _leaves(array, name):
    array = getattr(array, "storage", array)
    kind = array.type
    if pa.types.is_dictionary(kind):
        values = next(_leaves(array.dictionary, name))[1]
        yield name, [None if n is None else values[n] for n in array.indices.to_pylist()]
    elif pa.types.is_struct(kind):
        for field in kind:
            for inner, values in _leaves(array.field(field.name), f"{name}/{field.name}"):
                there = array.is_valid().to_pylist()
                yield inner, [v if has else None for v, has in zip(values, there, strict=True)]
    elif pa.types.is_map(kind):
        pairs = pa.StructArray.from_arrays([array.keys, array.items], ["key", "value"])
        offsets = array.offsets.to_pylist()
        yield from _leaves(pa.ListArray.from_arrays(offsets, pairs, mask=array.is_null()), name)
    elif kind.num_fields:
        lengths = pc.list_value_length(array).to_pylist()
        for inner, values in _leaves(array.flatten(), name):
            yield inner, _grouped(values, lengths)
    elif pa.types.is_temporal(kind):
        yield name, array.view(f"int{kind.bit_width}").to_pylist()
    else:
        plain = {str: str.encode, decimal.Decimal: float, np.float16: float}
        values = (plain.get(type(v), lambda same: same)(v) for v in array.to_pylist())
        yield name, [None if v != v else v for v in values]


def leaves_of(table):
    """Each leaf as nested lists, with None for what is missing or NaN."""
    columns = zip(table.column_names, table.columns, strict=True)
    found = {}
    for name, column in columns:
        for chunk in column.chunks or [pa.nulls(0, column.type)]:
            for leaf, values in _leaves(chunk, name):
                found.setdefault(leaf, []).extend(values)
    return found


def _listed(column):
    if isinstance(column, bm.Ragged):
        return _grouped(_listed(column.values), np.diff(column.offsets))
    if isinstance(column, bm.Bytes):
        return list(column)
    values = column.view("i8") if column.dtype.kind in "mM" else column
    return np.where(column != column, None, values.astype(object)).tolist()


def _masked(values, flags):
    if isinstance(flags, list):
        return values and [_masked(*pair) for pair in zip(values, flags, strict=True)]
    return values if flags else None


def values_of(batch):
    """As `leaves_of`, from a batch with its flags."""
    found = {name: _listed(batch[name]) for name in batch if not name.endswith("/valid")}
    for name, level in itertools.product(found, range(5)):
        if (flag := name + "/item" * level + "/valid") in batch:
            found[name] = _masked(found[name], _listed(batch[flag]))
    return found


def _fitted(found, expected):
    """A list that is missing where it is an axis of floats is all NaN."""
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(_fitted, found, expected))
    is_blank = isinstance(found, list) and {
        *map(repr, map(_fitted, found, itertools.repeat(None)))
    } == {"None"}
    return None if expected is None and is_blank else found


def assert_holds(source, table, rng=None):
    """In order, at random, and through a loader."""
    expected = leaves_of(table)

    def assert_rows(batch, rows):
        found = values_of(batch)
        assert found.keys() == expected.keys()
        for name, values in expected.items():
            own = [values[row] for row in rows]
            assert found[name] == own or _fitted(found[name], own) == own, name

    assert len(source) == len(table)
    assert_rows(source[:], range(len(table)))
    rows = (rng or np.random.default_rng(0)).integers(0, len(table) or 1, min(len(table), 50))
    assert_rows(source[rows], rows)
    for batch in bm.Loader(source.with_index("row"), 256, shuffle=True) if len(table) else ():
        assert_rows(batch, batch.pop("row"))
