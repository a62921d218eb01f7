"""Whether the files of columns that are read side by side belong together."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from batchmill.errors import CorruptDataError, SchemaError
from batchmill.sources.arrays.entries import Part
from batchmill.sources.arrays.hierarchy import natural
from batchmill.sources.bare import Skipped


def check_pairing(parts: Mapping[Any, list[Part]], listed: Collection[Any], columns: int) -> None:
    """`listed` has the columns whose files were given one by one, and so in a chosen order. There
    are so many `columns`, with those in memory."""
    sharded = [key for key, found in parts.items() if len(found) > 1]
    for a, b in itertools.combinations(sharded, 2):
        if sign := _mispairing(parts[a], parts[b], a in listed and b in listed):
            raise SchemaError(
                f"The files of {a!r} and {b!r} do not pair: {sign}. If rows are to be matched by "
                "position alone, open each column apart and join them with bm.zip"
            )
    if len(sharded) == columns and len({len(found) for found in parts.values()}) == 1:
        return  # All are sorted alike.
    for key in (key for key in sharded if key not in listed):
        paths = (part.name.removesuffix(part.within) for part in parts[key])
        for one, other in itertools.pairwise(paths):
            if natural(one) > natural(other):
                raise SchemaError(
                    f"{one} is sorted before {other}, against the order of their numbers, so it is "
                    f"unclear which rows of {key!r} go with the other columns'. Pass its files as "
                    "a list, in the order that is meant"
                )


def _mispairing(ours: list[Part], theirs: list[Part], is_chosen: bool) -> str | None:
    if len(ours) != len(theirs):
        fewer, more = sorted((ours, theirs), key=len)
        ends = set(itertools.accumulate(part.rows for part in more))
        if ends.issuperset(itertools.accumulate(part.rows for part in fewer)):
            return None  # Each file goes with a run of smaller ones.
        return f"there are {len(ours)} and {len(theirs)} of them, which end at other rows"
    for a, b in zip(ours, theirs, strict=True):
        if a.rows != b.rows:
            return f"{a.name} has {a.rows} rows, and {b.name} has {b.rows}"
    our_marks, their_marks = _marks(ours), _marks(theirs)
    if is_chosen and set(our_marks).isdisjoint(their_marks):
        return None
    for a, b, our_mark, their_mark in zip(ours, theirs, our_marks, their_marks, strict=True):
        if our_mark != their_mark:
            return f"{a.name} is read beside {b.name}"
    return None


def _marks(parts: list[Part]) -> list[tuple[str, ...]]:
    """What tells each file from the others of its column: ("7",) for images/x-007.npy."""
    names = [re.findall(r"\d+|\D", os.path.splitext(part.name)[0]) for part in parts]
    for _ in ("start", "end"):
        shared = len(os.path.commonprefix(names))  # noqa: RUF071  These are lists.
        names = [name[shared:][::-1] for name in names]
    words = [re.findall(r"\d+|[^\W\d_]+", "".join(name)) for name in names]
    everywhere = {word for word in set(words[0]).intersection(*words) if not word.isdigit()}
    return [tuple(word.lstrip("0") for word in own if word not in everywhere) for own in words]


def without_partners(
    paths: dict[Any, list[str]],
    parts: dict[Any, list[Part]],
    skipped: list[Skipped],
    all_files: bool,
) -> dict[Any, list[Part]]:
    """Leaves out the files that hold the other columns of a damaged file's rows, and lists them."""
    damaged = {entry.path for entry in skipped}
    in_file: dict[tuple[Any, str], dict[str, Part]] = defaultdict(dict)
    for key, found in parts.items():
        for part in found:  # With a pair of axes, a file has one for each trajectory.
            in_file[key, part.name.removesuffix(part.within)][part.within] = part

    def are_alike(group: tuple[str, ...]) -> bool:
        sound = (in_file[key, p] for key, p in zip(paths, group, strict=True) if p not in damaged)
        return len({sum(part.rows for part in own.values()) for own in sound}) <= 1

    groups = list(zip(*paths.values(), strict=False))
    if (
        not all_files
        or any(len(files) != len(groups) for files in paths.values())
        or not all(map(are_alike, groups))
    ):
        raise CorruptDataError(
            f"{skipped[0].reason}. It cannot be left out, since the other columns are not split "
            "into files alike"
        )
    for group in groups:
        if lost := damaged.intersection(group):
            skipped += [Skipped(p, f"its rows go with {min(lost)}") for p in group if p not in lost]
    whole = [group for group in groups if damaged.isdisjoint(group)]
    return {
        key: [part for group in whole for part in in_file[key, group[i]].values()]
        for i, key in enumerate(paths)
    }
