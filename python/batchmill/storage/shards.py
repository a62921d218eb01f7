"""What the names of files say about the set that a glob or a folder gave."""

import fnmatch
import itertools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from batchmill.base.messages import listing

_SHARD = re.compile(r"(|.*?\D)(\d{1,6})([-_]of[-_](\d{1,6}))(\D.*|)")
_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(train|test)(?:ing)?|(val)(?:id|idation)?|(dev|eval|holdout))(?![a-z])"
)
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


def shard_doubts(patterns: dict[str, str | None]) -> Iterator[str]:
    """Shards that are missing or there twice. Each file has the pattern that its name matched."""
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
                yield (
                    f"Of a set of {named.size} shards, these are missing: {listing(missing)}. If "
                    "that is meant, pass the files as a list"
                )
            first = next(iter(shards.values()))
            other = counts.setdefault((named.folder, named.before, named.after), first)
            if other != first:
                yield (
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


def split_doubts(given: str, files: list[str]) -> Iterator[str]:
    """That `given` takes in several splits of a data set, if the names of `files` say so."""
    shared = len(os.path.commonpath(files))
    by_tfds = os.path.exists(os.path.join(os.path.dirname(files[0]), "dataset_info.json"))
    examples: dict[frozenset[str], str] = {}
    for path in files:
        if by_tfds and (shard := _TFDS_SHARD.fullmatch(os.path.basename(path))):
            words = frozenset([shard[1]])
        else:
            own = os.path.normpath(path)[shared:].lower()
            words = frozenset(map("".join, _SPLIT_WORD.findall(own)))
        examples.setdefault(words, path)
    everywhere = frozenset.intersection(*examples)
    splits = {words - everywhere: path for words, path in examples.items() if words - everywhere}
    for one, other in itertools.combinations(splits, 2):
        if not one & other:
            yield (
                f"{given} takes in several splits, such as {splits[one]} and {splits[other]}. Name "
                "one split with a glob, or to read them together pass a list"
            )
            return
