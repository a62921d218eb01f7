"""`Arrays`: NumPy and torch data, in files or in memory."""

import functools
import glob
import os
from collections.abc import Iterable, Mapping
from typing import Any

from batchmill import _core
from batchmill.errors import CorruptDataError, Error
from batchmill.formats import safetensors
from batchmill.formats.in_memory import memory_columns
from batchmill.formats.numpy import npy, npz
from batchmill.formats.pairing import check_pairing, without_partners
from batchmill.formats.torch import torch_file
from batchmill.sources.arrays.agreement import chosen, column_names
from batchmill.sources.arrays.axes import Axis, arranged, as_axis
from batchmill.sources.arrays.entries import (
    Entry,
    Part,
    Unreadable,
    join,
)
from batchmill.sources.arrays.source import ArraySource, describe_files
from batchmill.sources.bare import Skipped
from batchmill.sources.source import Zip
from batchmill.sources.stored import skips_damage
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.files import OpenFile
from batchmill.storage.names import names_in
from batchmill.storage.paths import expand_paths
from batchmill.storage.zip import zip_members

_CURE = "Name those to read with columns=[...], or pass axis=None if each file is one sample"
_ZIP_MARKS = (b"PK\3\4", b"PK\5\6")


class Arrays(Zip):
    """The rows of .npy, .npz, safetensors and torch.save files, or of arrays in memory.

    A dict is columns by key, and a tuple is columns "0", "1" and so on. A list is rows, each a
    tensor, tuple or dict. A lone array is the column "data". In a mapping given as the argument, a
    value is an array or the paths of that column. `columns` names those to read from files that
    hold others too. `axis` is as for `HDF5`. `verify=False` does not check the CRC-32s of .npz and
    torch.save files. Reading a file never executes a pickle.

    >>> bm.Arrays("shards/*.pt")
    >>> bm.Arrays({"x": "images-*.npy", "y": labels})
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths_or_mapping: Any,
        *,
        columns: Iterable[str] | None = None,
        axis: Axis = 0,
        verify: bool = True,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        skip, names = skips_damage(on_error), column_names(columns)
        given, access = paths_or_mapping, Access(storage_options, disk_cache, index)
        axis = as_axis(axis)
        if any(isinstance(each, str) for each in (axis if isinstance(axis, tuple) else [axis])):
            raise ValueError(
                f"these arrays have no names for their axes, so axis={axis!r} cannot be"
            )
        if not hasattr(given, "__len__") and isinstance(given, Iterable):
            given = list(given)
        if _is_paths(given) or (isinstance(given, list) and not given):
            describe = functools.partial(_describe_file, axis=axis, verify=verify, names=names)
            files = expand_paths(given, access)
            pieces = [_source(*describe_files(files, describe, "Arrays", skip), _CURE, axis)]
        elif names is not None:
            raise ValueError("columns chooses among those of files; for this data, use select()")
        elif isinstance(given, Mapping) and any(map(_is_paths, given.values())):
            pieces = _side_by_side(given, axis, verify, skip, access)
        else:
            pieces = [_in_memory(given, axis)]

        super().__init__(pieces[0] if len(pieces) == 1 else Zip(*pieces))


def _is_paths(value: Any) -> bool:
    if isinstance(value, list | tuple | set | frozenset):
        return bool(value) and all(isinstance(item, str | os.PathLike) for item in value)
    return isinstance(value, str | bytes | os.PathLike)


def _describe_file(
    file: _core.File, axis: Axis, verify: bool, names: list[str] | None = None
) -> list[Part]:
    with OpenFile(file) as opened:
        columns = file_columns(opened, names, verify)
    part = Part(file, 0, columns and chosen(columns, names, opened.path))
    # A file's only array is as good as named.
    return arranged(part, axis, _CURE, part.columns if len(columns) == 1 else names or ())


def file_columns(
    opened: OpenFile, names: list[str] | None = None, verify: bool = True
) -> dict[str, Entry]:
    """At least the columns with these names; None is for all."""
    head = opened.at(0, 64)
    if head.startswith(npy.MAGIC):
        return npy.npy_columns(opened)
    if head.startswith(_ZIP_MARKS):
        members = zip_members(opened)
        members = members if verify else {n: each._replace(crc32=0) for n, each in members.items()}
        if pickle := torch_file.pickle_member(members):
            return torch_file.zip_columns(opened, members, pickle)
        return npz.npz_columns(opened, members, names)
    if torch_file.is_legacy(head):
        return torch_file.legacy_columns(opened)
    if safetensors.is_start(head):
        return safetensors.columns_of(opened)
    found = f"it begins with {head[:8]!r}" if head else "it is empty"
    raise CorruptDataError(
        f"{opened.path}: not a .npy, .npz, safetensors or torch.save file: {found}"
    )


def _side_by_side(
    given: Mapping[Any, Any], axis: Axis, verify: bool, skip: bool, access: Access
) -> list[ArraySource]:
    paths = {key: expand_paths(value, access) for key, value in given.items() if _is_paths(value)}
    describe = functools.partial(_describe_file, axis=axis, verify=verify)
    described = {
        key: describe_files(files, describe, "Arrays", skip) for key, files in paths.items()
    }
    skipped = [entry for _, entries in described.values() for entry in entries]
    parts = {key: found for key, (found, _) in described.items()}
    if skipped:
        parts = without_partners(paths, parts, skipped, all_files=len(paths) == len(given))

    pieces = []
    for key, value in given.items():
        if key in parts:
            named = [_named(part, str(key)) for part in parts[key]]
            pieces.append(_source(named, skipped, "Read them apart", axis))
            skipped = []
        else:
            pieces.append(_in_memory({key: value}, axis))
    if len({len(piece) for piece in pieces}) > 1:
        lengths = ", ".join(f"{key!r} has {len(p)}" for key, p in zip(given, pieces, strict=True))
        raise ValueError(f"the columns differ in their rows: {lengths}")
    listed = [key for key in paths if isinstance(given[key], list | tuple)]
    in_order = [key for key in listed if len(given[key]) == len(paths[key])]
    in_order += [
        key for key in paths if names_in(str(given[key])) and not glob.has_magic(str(given[key]))
    ]
    check_pairing(parts, in_order, len(given))
    return pieces


def _named(part: Part, key: str) -> Part:
    lone = len(part.columns) == 1
    columns = {key if lone else join(key, name): each for name, each in part.columns.items()}
    return Part(part.file, part.rows, columns, within=part.within)


def _in_memory(given: Any, axis: Axis) -> ArraySource:
    part = Part(None, 0, memory_columns(given))
    try:
        named = [name for name, entry in part.columns.items() if not isinstance(entry, Unreadable)]
        return _source(arranged(part, axis, "Give them all the same", named), [], "", axis)
    except Error as error:
        raise ValueError(str(error)) from None


def _source(parts: list[Part], skipped: list[Skipped], cure: str, axis: Axis) -> ArraySource:
    return ArraySource(parts, skipped, cure, None if axis == 0 else ("axis", axis))
