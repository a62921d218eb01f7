"""From the folders that files lie in to the numbers of their classes."""

import contextlib
import os
from collections.abc import Iterable

from batchmill.base.messages import listing
from batchmill.formats.files.walk import subfolders
from batchmill.storage.access import Access
from batchmill.storage.names import spelled_out
from batchmill.storage.shards import is_split, refuse_splits, splits_in
from batchmill.storage.urls import shown

_CURE = "Give the names in the order of their numbers, as classes=[...]"


def given_classes(classes: Iterable[object], folders: set[str]) -> list[str]:
    """`folders` are those that have files."""
    names = [classes] if isinstance(classes, str) else list(map(str, classes))
    if isinstance(classes, set | frozenset) or len(set(names)) < len(names):
        raise ValueError("classes must list each name once, in the order of their numbers")
    if unknown := sorted(folders - set(names)):
        raise ValueError(
            f"classes= lacks the folders {listing(map(repr, unknown))}. To leave them out, name "
            'the others, as in "pets/{cat,dog}"'
        )
    return names


def doubt_about(classes: list[str], roots: list[str], access: Access) -> str:
    """Why the order of these folders' names may not be the numbering that is meant."""
    if all(map(is_split, classes)):
        return f"{shown(roots[0])}: {classes[0]!r} looks like a split, and no class. Open that one"
    if all(map(str.isdecimal, classes)) and classes != (by_value := sorted(classes, key=int)):
        name = next(ours for ours, other in zip(classes, by_value, strict=True) if ours != other)
        return (
            f"{shown(roots[0])}: sorted as text, the folder {name!r} has the label "
            f"{classes.index(name)}, and sorted as numbers {by_value.index(name)}. {_CURE}"
        )
    for sibling in (sibling for root in roots for sibling in _other_splits(root, access)):
        theirs = set(subfolders(sibling, access))
        together = sorted(theirs.union(classes))
        if not theirs.isdisjoint(classes) and together[: len(classes)] != classes:
            return (
                f"{shown(roots[0])} lacks the classes {listing(sorted(theirs - set(classes)))} of "
                f"{shown(sibling)}, so the same class would have another label there. {_CURE}"
            )
    return ""


def check_one_split(given: str, names: list[str]) -> None:
    """Refuses files of several splits. `names` are their paths below the folder that was given."""
    if splits_in(spelled_out(given)):
        return
    examples: dict[frozenset[str], str] = {}
    for folder in sorted(set(map(os.path.dirname, names))):
        if split := next(filter(is_split, folder.split("/")), None):
            examples.setdefault(splits_in(split), folder)
    if not examples and all(splits_in(os.path.basename(name)) for name in names):
        examples = {splits_in(os.path.basename(name)): name for name in names}
    if len(examples) > 1 and not frozenset.intersection(*examples):
        refuse_splits(given, *[*examples.values()][:2])


def _other_splits(root: str, access: Access) -> list[str]:
    """The folders that are named as `root` is, but for a split in one of its last two parts."""
    parts = (os.path.abspath(root) if os.path.isdir(root) else root.rstrip("/")).split("/")
    for at in (at for at in (-1, -2) if len(parts) > -at and is_split(parts[at])):
        above, below = "/".join([*parts[:at], ""]), "".join(f"/{p}" for p in parts[at:][1:])
        with contextlib.suppress(ValueError):  # The split is a bucket.
            splits = filter(is_split, subfolders(above, access))
            return [f"{above}{split}{below}/" for split in splits if split != parts[at]]
    return []
