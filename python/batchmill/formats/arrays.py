"""`Arrays`: NumPy and torch data, in files or in memory."""

import functools
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from batchmill import _core
from batchmill.columns import Bytes, Ragged
from batchmill.errors import CorruptDataError, Error
from batchmill.formats.numpy import npy
from batchmill.formats.torch import torch_file
from batchmill.sources.arrays.agreement import chosen, column_names, part_of
from batchmill.sources.arrays.source import ArraySource, describe_files
from batchmill.sources.arrays.tables import Entry, Part, Unreadable, join
from batchmill.sources.arrays.tree import BFloat16, Walk
from batchmill.sources.source import Derived, Skipped
from batchmill.sources.stored import skips_damage
from batchmill.sources.views.joins import Zip
from batchmill.storage.files import OpenFile
from batchmill.storage.paths import expand_paths
from batchmill.storage.zip import zip_members

_CURE = "Name those to read with columns=[...]"
_ZIP_MARKS = (b"PK\3\4", b"PK\5\6")


class Arrays(Derived):
    """The rows of .npy, .npz and torch.save files, or of arrays and tensors in memory.

    A dict is columns by key, and a tuple is columns "0", "1" and so on. A list is rows, each a
    tensor, tuple or dict. A lone array is the column "data". In a mapping given as the argument, a
    value is an array or the paths of that column. `columns` names those to read from files that
    hold others too. Reading a file never executes a pickle.

    >>> bm.Arrays("shards/*.pt")
    >>> bm.Arrays({"x": "images-*.npy", "y": labels})
    """

    __module__ = "batchmill"

    def __init__(
        self,
        paths_or_mapping: Any,
        *,
        columns: Iterable[str] | None = None,
        on_error: str = "raise",
    ) -> None:
        skip, names = skips_damage(on_error), column_names(columns)
        given = paths_or_mapping
        if not hasattr(given, "__len__") and isinstance(given, Iterable):
            given = list(given)
        if _is_paths(given) or (isinstance(given, list) and not given):
            describe = functools.partial(_describe_file, names=names)
            pieces = [ArraySource(*describe_files(expand_paths(given), describe, skip), _CURE)]
        elif names is not None:
            raise ValueError("columns chooses among those of files; for this data, use select()")
        elif isinstance(given, Mapping) and any(map(_is_paths, given.values())):
            pieces = _side_by_side(given, skip)
        else:
            pieces = [_in_memory(given)]

        super().__init__(Zip(), [pieces[0] if len(pieces) == 1 else Derived(Zip(), [*pieces])])


def is_array_file(head: bytes) -> bool:
    """Whether a file that begins with these 64 bytes is one that `Arrays` reads."""
    return head.startswith((npy.MAGIC, *_ZIP_MARKS)) or torch_file.is_legacy(head)


def _is_paths(value: Any) -> bool:
    if isinstance(value, list | tuple | set | frozenset):
        return bool(value) and all(isinstance(item, str | os.PathLike) for item in value)
    return isinstance(value, str | bytes | os.PathLike)


def _describe_file(file: _core.File, names: list[str] | None = None) -> Part:
    with OpenFile(file) as opened:
        columns = file_columns(opened)
    return part_of(file, columns and chosen(columns, names, opened.path), _CURE)


def file_columns(opened: OpenFile) -> dict[str, Entry]:
    head = opened.at(0, 64)
    if head.startswith(npy.MAGIC):
        return npy.npy_columns(opened, opened.whole(), "", opened.path)
    if head.startswith(_ZIP_MARKS):
        members = zip_members(opened)
        if pickle := torch_file.pickle_member(members):
            return torch_file.zip_columns(opened, members, pickle)
        return npy.npz_columns(opened, members)
    if torch_file.is_legacy(head):
        return torch_file.legacy_columns(opened)
    found = f"it begins with {head[:8]!r}" if head else "it is empty"
    advice = ". If it is compressed, unpack it" if head.startswith(b"\x1f\x8b") else ""
    raise CorruptDataError(f"{opened.path}: not a .npy, .npz or torch.save file: {found}{advice}")


def _side_by_side(given: Mapping[Any, Any], skip: bool) -> list[ArraySource]:
    paths = {key: expand_paths(value) for key, value in given.items() if _is_paths(value)}
    described = {key: describe_files(files, _describe_file, skip) for key, files in paths.items()}
    skipped = [entry for _, entries in described.values() for entry in entries]
    parts = {key: found for key, (found, _) in described.items()}
    if skipped:
        parts = _without_partners(paths, parts, skipped, all_files=len(paths) == len(given))

    pieces = []
    for key, value in given.items():
        if key in parts:
            named = [_named(part, str(key)) for part in parts[key]]
            pieces.append(ArraySource(named, skipped, "Read them apart"))
            skipped = []
        else:
            pieces.append(_in_memory({key: value}))
    if len({len(piece) for piece in pieces}) > 1:
        lengths = ", ".join(f"{key!r} has {len(p)}" for key, p in zip(given, pieces, strict=True))
        raise ValueError(f"the columns differ in their rows: {lengths}")
    return pieces


def _without_partners(
    paths: dict[Any, list[str]],
    parts: dict[Any, list[Part]],
    skipped: list[Skipped],
    all_files: bool,
) -> dict[Any, list[Part]]:
    """Leaves out the files that hold the other columns of a damaged file's rows, and lists them."""
    damaged = {entry.path for entry in skipped}
    rows = {part.name: part for found in parts.values() for part in found}
    groups = list(zip(*paths.values(), strict=False))
    if (
        not all_files
        or any(len(files) != len(groups) for files in paths.values())
        or any(len({rows[p].rows for p in group if p not in damaged}) > 1 for group in groups)
    ):
        raise CorruptDataError(
            f"{skipped[0].reason}. It cannot be left out, since the other columns are not split "
            "into files alike"
        )
    for group in groups:
        if lost := damaged.intersection(group):
            skipped += [Skipped(p, f"its rows go with {min(lost)}") for p in group if p not in lost]
    whole = [group for group in groups if damaged.isdisjoint(group)]
    return {key: [rows[group[i]] for group in whole] for i, key in enumerate(paths)}


def _named(part: Part, key: str) -> Part:
    lone = len(part.columns) == 1
    return Part(
        part.file, part.rows, {key if lone else join(key, n): c for n, c in part.columns.items()}
    )


def _in_memory(given: Any) -> ArraySource:
    try:
        columns = Walk("Arrays", _plain, budget=sys.maxsize).columns(given)
        for name, entry in columns.items():
            if isinstance(entry, Unreadable):
                raise TypeError(f"{name!r} is neither paths nor a column: {entry.reason}")
        if not columns:
            raise ValueError("Arrays was given no column")
        return ArraySource([part_of(None, columns, "Give them all the same")], [], "")
    except Error as error:
        raise ValueError(str(error)) from None


def _plain(value: Any) -> Any:
    """Tensors, and whatever else NumPy can view, as NumPy arrays over the same memory."""
    if type(value) is np.ndarray or isinstance(value, np.generic | Bytes | Ragged):
        return value
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        if value.dtype == torch.bfloat16:
            return BFloat16(value.detach().cpu().resolve_neg().view(torch.int16).numpy())
        return value.numpy(force=True)
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and value.mask.any():
        raise TypeError("a masked array would lose its mask; pass array.filled(value)")
    return np.asarray(value) if hasattr(value, "__array__") or isinstance(value, range) else value
