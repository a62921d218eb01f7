"""From what the lines of some files hold to leaves. csrc/json/framing.h describes the findings."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from batchmill import _core
from batchmill.schema import DType
from batchmill.sources.tables.leaves import MOST_LEVELS, Leaf

_SEEN = _core.JsonSeen
_NULL, _LIST, _OBJECT = int(_SEEN.null), int(_SEEN.list), int(_SEEN.object)
_SIGNED = int(_SEEN.natural) | int(_SEEN.negative)
_UNSIGNED = int(_SEEN.natural) | int(_SEEN.above_int64)
# The first that covers all that was seen.
_DTYPES: dict[int, DType | None] = {
    0: None,
    int(_SEEN.string): "bytes",
    int(_SEEN.bool): np.dtype(bool),
    _SIGNED: np.dtype(np.int64),
    _UNSIGNED: np.dtype(np.uint64),
}
_NUMBERS = _SIGNED | _UNSIGNED | int(_SEEN.float)
_MOST_KEYS = 1024  # Of all the files together.


@dataclass
class Place:
    seen: int = 0
    item: "Place | None" = None
    fields: dict[str, "Place"] = field(default_factory=dict)

    def add(self, finding: Any, is_absent: bool = False) -> None:
        """`is_absent` says that earlier files had objects without it."""
        seen, item, fields = finding
        for key in self.fields.keys() - fields.keys() if seen & _OBJECT else ():
            self.fields[key].seen |= _NULL
        for key, inner in fields.items():
            is_new = bool(self.seen & _OBJECT) and key not in self.fields
            self.fields.setdefault(key, Place()).add(inner, is_new)
        if item:
            self.item = self.item or Place()
            self.item.add(item)
        self.seen |= seen | _NULL * is_absent


class JsonLeaf(NamedTuple):
    leaf: Leaf
    path: tuple[str | None, ...]
    as_text: bool


def leaves_in(findings: Iterable[str], texts: Iterable[str]) -> dict[str, JsonLeaf]:
    """`texts` are columns that are asked for as bytes, whatever they hold."""
    root, found = Place(), dict[str, JsonLeaf]()
    for finding in dict.fromkeys(findings):
        root.add(json.loads(finding))
    wanted = set(texts)
    for key, place in root.fields.items():
        for name, each in _below(place, key, (key,), 0, wanted):
            twice = f"several keys make the column {name!r}. Rename one" * (name in found)
            found[name] = each._replace(leaf=replace(each.leaf, reason=twice))
    return found


def _below(
    place: Place, name: str, path: tuple[str | None, ...], missing: int, texts: set[str]
) -> Iterator[tuple[str, JsonLeaf]]:
    lists, kinds = path.count(None), place.seen & ~_NULL
    missing |= (place.seen & _NULL) << lists
    is_open = name not in texts
    if kinds == _OBJECT and 0 < len(place.fields) <= _MOST_KEYS and is_open:
        for key, inner in place.fields.items():
            yield from _below(inner, f"{name}/{key}", (*path, key), missing, texts)
        return
    if kinds == _LIST and lists + 1 < MOST_LEVELS and is_open:
        yield from _below(place.item or Place(), name, (*path, None), missing, texts)
        return
    dtypes = [dtype for covered, dtype in _DTYPES.items() if not kinds & ~covered]
    is_float = kinds & int(_SEEN.float) and not kinds & ~_NUMBERS
    as_text = not (dtypes or is_float) or not (is_open or kinds in (0, int(_SEEN.string)))
    dtype = "bytes" if as_text else np.dtype(float) if is_float else dtypes[0]
    leaf = Leaf(dtype, (None,) * lists, missing=missing, is_decimal=bool(is_float))
    yield name, JsonLeaf(leaf, path, as_text)
