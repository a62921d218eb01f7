"""The files that torch.save writes, read without torch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from batchmill import _pickles
from batchmill._pickles import Call, Name, Persistent
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.formats.numpy import pickled_values
from batchmill.formats.torch import datasets
from batchmill.sources.arrays.entries import Entry, Unreadable
from batchmill.sources.arrays.tensors import StoredTensor
from batchmill.sources.arrays.tree import Walk
from batchmill.storage.files import OpenFile
from batchmill.storage.stored_bytes import StoredBytes
from batchmill.storage.zip import Member, zip_member

# The first of a legacy file's pickles is this number, in whatever protocol.
_LEGACY_NUMBER = 0x1950A86A20F9469CFC6C
_LEGACY_MARKS = (_LEGACY_NUMBER.to_bytes(10, "little"), str(_LEGACY_NUMBER).encode())

_STORAGES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
}
_SIZES = {
    name: 2 if name == "bfloat16" else np.dtype(name).itemsize
    for name in (*_STORAGES.values(), "uint16", "uint32", "uint64")
}
_DTYPES = {
    **{f"torch.{name}": name for name in _SIZES},
    **{f"torch.{kind}Storage": name for kind, name in _STORAGES.items()},
    **{f"torch.cuda.{kind}Storage": name for kind, name in _STORAGES.items()},
    "torch.storage.UntypedStorage": "uint8",
}
# Of a storage: its tag, type and key. Of the tensor: its start, shape and strides.
_TENSOR_FIELDS = (str, Name, str, int, tuple, tuple)
_SAVE_PLAIN = "Save plain tensors in dicts, tuples or lists"


def is_legacy(head: bytes) -> bool:
    return any(mark in head[:32] for mark in _LEGACY_MARKS)


def pickle_member(members: dict[str, Member]) -> str | None:
    """The name of the pickle, if torch.save wrote this zip file."""
    return next((name for name in members if name.partition("/")[2] == "data.pkl"), None)


def zip_columns(opened: OpenFile, members: dict[str, Member], pickle: str) -> dict[str, Entry]:
    folder = pickle.removesuffix("data.pkl")
    if folder + "constants.pkl" in members:
        raise UnsupportedError(
            f"{opened.path}: it is a TorchScript archive, which holds a model. Load it with "
            "torch.jit.load, and save its tensors with torch.save"
        )
    order = members.get(folder + "byteorder")
    big_endian = order is not None and order.size == len("big")
    storages: dict[str, StoredBytes] = {}

    def find(key: str) -> StoredBytes:
        if key not in storages:
            if f"{folder}data/{key}" not in members:
                raise CorruptDataError(f"{opened.path}: it lacks the data of storage {key!r}")
            storages[key] = zip_member(opened, members[f"{folder}data/{key}"])
        return storages[key]

    place = f"{opened.path}, {pickle!r}"
    data = pickled_values.read_checked(opened, zip_member(opened, members[pickle]), place)
    try:
        return _columns(opened, _pickles.parse(data).value, data, find, big_endian)
    except (ValueError, OverflowError) as error:
        raise pickled_values.refusal(place, error) from None


def legacy_columns(opened: OpenFile) -> dict[str, Entry]:
    """Before torch 1.6: five pickles, then each storage as a count and little-endian data."""
    try:
        saved, keys, data = _legacy_pickles(opened)
        if not isinstance(keys.value, list):
            raise ValueError("its list of storages is damaged")
        sizes = dict(map(_legacy_size, saved.persistent))
        storages, at = {}, keys.end
        for key in keys.value:
            if not isinstance(key, str) or key not in sizes:
                raise ValueError("its list of storages is damaged")
            count, item_size = sizes[key]
            size = count * item_size
            if at + 8 + size > opened.size:
                raise ValueError(f"it is cut short at byte {opened.size}, inside a storage")
            if int.from_bytes(opened.at(at, 8), "little") != count:
                raise ValueError(f"the size of the storage at byte offset {at} is damaged")
            storages[key] = StoredBytes(opened.file, at + 8, size, size)
            at += 8 + size
        if storages.keys() != sizes.keys():
            raise ValueError("its list of storages is damaged")
        return _columns(opened, saved.value, data, storages.__getitem__, big_endian=False)
    except _UnknownStorageError as error:
        raise UnsupportedError(f"{opened.path}: it holds a {error}. {_SAVE_PLAIN}") from None
    except (ValueError, OverflowError) as error:
        raise pickled_values.refusal(opened.path, error) from None


class _UnknownStorageError(Exception):
    """The size of its items is unknown, and with it the place of every later storage."""


def _legacy_size(reference: Persistent) -> tuple[str, tuple[int, int]]:
    match reference.id:
        case ("storage", Name(kind), str(key), _, int(count), None) if count >= 0:
            if kind not in _DTYPES:
                raise _UnknownStorageError(repr(kind))
            return key, (count, _SIZES[_DTYPES[kind]])
        case ("storage", _, _, _, _, tuple()):
            raise _UnknownStorageError("view of a storage, from before torch 0.4")
        case ("module", *_):
            raise _UnknownStorageError("model")
    raise ValueError("a reference to a storage is damaged")


def _legacy_pickles(opened: OpenFile) -> tuple[_pickles.Parsed, _pickles.Parsed, bytes]:
    """The saved object, its storages' keys, and all the pickles, whose size only parsing tells."""
    size = 1 << 14
    while True:
        data = opened.at(0, size)
        try:
            parsed = [_pickles.parse(data)]
            for _ in range(4):
                parsed.append(_pickles.parse(data, parsed[-1].end))
            return parsed[3], parsed[4], data[: parsed[4].end]
        except _pickles.CutPickleError:
            if size >= opened.size:
                raise
            size *= 4
            pickled_values.check_size(opened.path, size)


def _columns(
    opened: OpenFile,
    saved: Any,
    pickles: bytes,
    find: Callable[[str], StoredBytes],
    big_endian: bool,
) -> dict[str, Entry]:
    def rebuild(value: Any) -> Any:
        if not isinstance(value, Call):
            return value
        return (
            _tensor(value, find, big_endian)
            or datasets.tensors_of(value)
            or pickled_values.plain_value(value, _SAVE_PLAIN)
        )

    def resolve(value: Any) -> Any:
        if type(value) is list and value and all(map(datasets.is_view, value)):
            return tuple(value)  # What random_split gives is no list of rows.
        return samples.of(value) if datasets.is_view(value) else rebuild(value)

    # The samples of a dataset take steps, but need take no room in the pickle.
    has_datasets = datasets.MODULE.encode() in pickles
    budget = pickled_values.budget_for(len(pickles) + has_datasets * opened.size)
    samples = datasets.Samples(opened.path, rebuild, budget)
    return Walk(opened.path, resolve, budget).columns(saved)


def _tensor(
    call: Call, find: Callable[[str], StoredBytes], big_endian: bool
) -> StoredTensor | Unreadable | None:
    function, args = call.function, call.args
    if function.startswith("torch._utils._rebuild_parameter") and args and type(args[0]) is Call:
        function, args = args[0].function, args[0].args
    if function == "torch._tensor._rebuild_from_type_v2":  # a tensor with attributes
        match args:
            case (Name(inner), _, tuple(inner_args), _):
                function, args = inner, inner_args
    if not function.startswith("torch._utils._rebuild_tensor"):
        return None

    # This runs for each tensor, and patterns of classes would take ten times as long.
    storage = args[0].id if args and type(args[0]) is Persistent else None
    if (
        type(storage) is not tuple
        or tuple(map(type, storage[:3] + args[1:4])) != _TENSOR_FIELDS
        or storage[0] != "storage"
    ):
        raise ValueError("the description of a tensor is damaged")
    kind, key = storage[1].dotted, storage[2]
    start, shape, strides = args[1:4]
    flags = list(args[6:])
    if function.endswith("_v3") and flags and isinstance(flags[0], Name):
        kind = flags.pop(0).dotted
    if kind not in _DTYPES:
        return Unreadable(f"it is a tensor of {kind}. Convert it to another dtype before saving")
    if flags and isinstance(flags[0], dict) and any(flags[0].values()):
        return Unreadable("it is a lazy view. Call resolve_conj().resolve_neg() before saving")
    dtype = _DTYPES[kind]
    return StoredTensor.checked(find(key), dtype, _SIZES[dtype], big_endian, start, shape, strides)
