"""Refusing a set of files that a glob or a folder gave, if their names say that it is wrong."""

import fnmatch
import itertools
import os
import re
from collections.abc import Container
from typing import NamedTuple, NoReturn

from batchmill.base.messages import listing
from batchmill.storage.names import spelled_out
from batchmill.storage.urls import shown

_SHARD = re.compile(r"(|.*?\D)(\d{1,6})([-_]of[-_](\d{1,6}))(\D.*|)")
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(train|test)(?:ing)?|(val)(?:id|idation)?|(dev|eval|holdout))(?![a-z])"
)
_SPLIT_NAME = re.compile(rf"{_SPLIT_WORD.pattern}([-_]?(\d+|set|data|images))?")
_PACKED = re.compile(r"\.(gz|gzip|zlib|zz|zst|zstd|bz2|xz|lz4|zip)$", re.IGNORECASE)
_TFDS_SHARD = re.compile(r".+-(\w+)\.\w+-\d+-of-\d+")


class _Set(NamedTuple):
    """Files that are named alike but for their shard's number."""

    folder: str
    before: str
    of: str
    after: str
    size: int

    def path(self, number: int, width: int) -> str:
        return os.path.join(self.folder, f"{self.before}{number:0{width}}{self.of}{self.after}")


def check_shards(patterns: dict[str, str | None]) -> None:
    """Refuses shards that are missing or there twice. Each file has the pattern that it matched."""
    families: dict[tuple[str, int], dict[_Set, dict[int, str]]] = {}
    widths: dict[tuple[str, int], int] = {}
    for path in patterns:
        folder, name = os.path.split(path)
        if (found := _SHARD.fullmatch(name)) and int(found[2]) <= int(found[4]):
            before, number, of, count, after = found.groups()
            key = (before, int(count))
            named = _Set(folder, before, of, after, int(count))
            families.setdefault(key, {}).setdefault(named, {})[int(number)] = path
            widths[key] = min(widths.get(key, len(number)), len(number))

    counts: dict[tuple[str, str, str], str] = {}
    for key, sets in families.items():
        together = {number: path for shards in sets.values() for number, path in shards.items()}
        # One set may be spread over folders, or have a hash at the end of each name.
        if len(together) == sum(map(len, sets.values())):
            sets = {next(iter(sets)): together}
        for named, shards in sets.items():
            wanted = {pattern for path in shards.values() if (pattern := patterns[path])}
            if not wanted:
                continue
            if missing := _missing(named, shards, widths[key], wanted):
                raise ValueError(
                    f"Of a set of {named.size} shards, these are missing: {listing(missing)}. If "
                    "that is meant, pass the files as a list"
                )
            first = next(iter(shards.values()))
            other = counts.setdefault((named.folder, named.before, named.after), first)
            if other != first:
                raise ValueError(
                    f"{other} and {first} belong to different sets of shards, which may hold the "
                    "same rows. Name one set, or pass the files as a list"
                )


def _missing(named: _Set, shards: dict[int, str], width: int, patterns: set[str]) -> list[str]:
    """The absent shards that one of the patterns would have taken."""
    from_one = named.size in shards or os.path.exists(named.path(named.size, width))
    numbers = range(from_one, named.size + from_one)
    absent = (named.path(number, width) for number in numbers if number not in shards)
    return [
        path
        for path in absent
        if any(fnmatch.fnmatchcase(os.path.basename(path), pattern) for pattern in patterns)
    ]


def check_copies(found: dict[str, list[str]], matched: Container[str]) -> None:
    """Refuses data that is there twice. `found` has the files of each path that was given, and
    `matched` those that no path named outright."""
    first: dict[str, str] = {}
    for given, paths in found.items():
        for path in paths:
            if first.setdefault(os.path.normpath(path), given) != given and path in matched:
                raise ValueError(
                    f"{shown(path)} is in both {shown(first[os.path.normpath(path)])} and "
                    f"{shown(given)}, so its rows would come twice. If that is meant, pass the "
                    "files as a list"
                )
    for path in (path for paths in found.values() for path in paths if path in matched):
        target = os.readlink(path) if os.path.islink(path) else os.path.basename(path)
        linked = os.path.join(os.path.dirname(path), target)
        for original in map(os.path.normpath, (_PACKED.sub("", path), linked)):
            if original in first and original != os.path.normpath(path):
                raise ValueError(
                    f"{shown(path)} looks like a copy of {shown(original)}, so their rows would "
                    "come twice. Name one kind with a glob, or pass the files as a list"
                )


def check_splits(given: str, names: list[str]) -> None:
    """Refuses the `names` of files, stores or groups that `given` matched, if they are of several
    splits of a data set that it does not spell out."""
    if len(names) < 2 or splits_in(spelled_out(given)):
        return
    shared = len(os.path.commonpath(names))
    by_tfds = os.path.exists(os.path.join(os.path.dirname(names[0]), "dataset_info.json"))
    examples: dict[frozenset[str], str] = {}
    for name in names:
        shard = by_tfds and _TFDS_SHARD.fullmatch(os.path.basename(name))
        words = frozenset([shard[1]]) if shard else splits_in(os.path.normpath(name)[shared:])
        examples.setdefault(words, name)
    everywhere = frozenset.intersection(*examples)
    splits = {words - everywhere: name for words, name in examples.items() if words - everywhere}
    for one, other in itertools.combinations(splits, 2):
        if not one & other:
            refuse_splits(given, splits[one], splits[other])


def refuse_splits(given: str, *examples: str) -> NoReturn:
    raise ValueError(
        f"{shown(given)} takes in several splits, such as {' and '.join(map(shown, examples))}. "
        "Name one split, or to read them together pass a list"
    )


def splits_in(name: str) -> frozenset[str]:
    return frozenset(map("".join, _SPLIT_WORD.findall(name.lower())))


def is_split(name: str) -> bool:
    """Whether that is all that a folder's name says, as in "val" or "train2017"."""
    return _SPLIT_NAME.fullmatch(name.lower()) is not None
