"""What a column's numbers stand for, and the one rule for making that agree wherever rows meet."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from batchmill import _core
from batchmill.base.messages import listing
from batchmill.errors import SchemaError
from batchmill.schema import Spec, column_type

Recoding: TypeAlias = list[tuple[int, int]]  # As csrc/views/views.h describes it.


@dataclass(frozen=True)
class Meaning:
    """What is not said is unknown, and so agrees with anything."""

    names: Mapping[int, Any] | None = None  # Of each code: a class, a category or an enum's member.
    genes: Sequence[str] = ()
    units: str = ""
    box_format: str = ""
    rate: int = 0  # Of audio samples.
    axes: tuple[str, ...] = ()
    # By axis: what reads its labels.
    coordinates: Mapping[str, Callable[[], Any]] = field(default_factory=dict, repr=False)
    # Where the files that a column of paths names are: a `formats.files.folder.Folder`.
    folder: Any = None

    def __str__(self) -> str:
        said = {
            "codes for": listing(f"{name}={code}" for code, name in (self.names or {}).items()),
            "genes": listing(self.genes[:3]) + f" of {len(self.genes):,}" * bool(self.genes),
            "units": self.units,
            "boxes as": self.box_format,
            "rate": str(self.rate or ""),
            "axes": listing(self.axes),
        }
        return "; ".join(f"{aspect} {text}" for aspect, text in said.items() if text)

    def listed(self) -> Any:
        """The names: as a list if the codes count from 0, and otherwise by code."""
        names = dict(sorted((self.names or {}).items()))
        return list(names.values()) if list(names) == list(range(len(names))) else names


NOTHING = Meaning()


class Agreed(NamedTuple):
    """A column's meaning in all its parts, and what each part's codes must become for that."""

    meaning: Meaning
    recodings: list[Recoding]  # Empty if none changes.

    def applied(self, source: _core.Source, column: int, rows: Iterable[int]) -> _core.Source:
        """To a source of all the parts, which have so many rows."""
        if not self.recodings:
            return source
        return _core.recoded(source, column, np.cumsum([0, *rows]).tolist(), self.recodings)


def agreed(
    name: str,
    spec: Spec,
    meanings: Sequence[Meaning],
    place: Callable[[int], str],
    cure: str,
    fixed: Sequence[Any] | None = None,
) -> Agreed:
    """Codes are numbered by name, in the order of their coming or as `fixed` lists them. Any other
    difference is an error. `place` names a part by its number."""
    common, known_from = NOTHING, dict[str, int]()
    for number, meaning in enumerate(meanings):
        if meaning is NOTHING or meaning is common:
            continue
        for aspect, differ in _DIFFERENCES.items():
            ours, theirs = getattr(common, aspect), getattr(meaning, aspect)
            if theirs and not ours:
                common, known_from[aspect] = replace(common, **{aspect: theirs}), number
            elif theirs and theirs is not ours and (difference := differ(theirs, ours)):
                raise SchemaError(
                    f"{place(number)}: column {name!r} has {difference} in "
                    f"{place(known_from[aspect])}. {cure}"
                )
    if fixed is None and all(meaning.names is None for meaning in meanings):
        return Agreed(common, [])
    names, recodings = _numbered(name, meanings, place, fixed)
    if any(recodings):
        _check_recodable(
            name,
            spec,
            max(names),
            [place(n) for n, m in enumerate(meanings) if m.names is None],
            cure,
        )
    return Agreed(replace(common, names=names), recodings if any(recodings) else [])


def _numbered(
    name: str, meanings: Sequence[Meaning], place: Callable[[int], str], fixed: Sequence[Any] | None
) -> tuple[dict[int, Any], list[Recoding]]:
    given = (meaning.names for meaning in meanings if meaning.names is not None)
    first = dict(next(given) if fixed is None else enumerate(fixed))
    names, codes = dict(first), {each: code for code, each in reversed(first.items())}
    recodings, free = [], max(names, default=-1) + 1
    for number, meaning in enumerate(meanings):
        own = {} if meaning.names is None or meaning.names == first else meaning.names
        for code, each in sorted(own.items(), key=lambda item: item[0]):
            if each in codes:
                continue
            if fixed is not None:
                raise SchemaError(
                    f"{place(number)}: {name!r} has {each!r}, which categories= lacks"
                )
            codes[each] = free if code in names else code
            names[codes[each]], free = each, max(free, codes[each] + 1)
        recoding = sorted((code, codes[each]) for code, each in own.items())
        recodings.append(recoding if any(old != new for old, new in recoding) else [])
    return names, recodings


def _check_recodable(name: str, spec: Spec, largest: int, unnamed: list[str], cure: str) -> None:
    dtype = spec.dtype
    if unnamed:
        hindrance = f"{unnamed[0]} has no names for its own"
    elif column_type(name, spec).depth or isinstance(dtype, str) or dtype.kind not in "iuf":
        hindrance = f"it is {spec}"
    elif largest > (np.iinfo(dtype).max if dtype.kind != "f" else 2 ** np.finfo(dtype).nmant):
        hindrance = f"{dtype} cannot hold {largest}"
    else:
        return
    raise SchemaError(
        f"the codes of {name!r} stand for other classes or categories from place to place, and "
        f"cannot be numbered alike, since {hindrance}. {cure}"
    )


def _other(what: str) -> Callable[[str, str], str]:
    return lambda own, first: f"the {what} {own!r}, but {first!r}" * (own != first)


def _other_genes(own: Sequence[str], first: Sequence[str]) -> str:
    if own == first:
        return ""
    at = next(
        (n for n, (a, b) in enumerate(zip(own, first, strict=False)) if a != b),
        min(len(own), len(first)),
    )
    return (
        f"{len(own):,} genes with {list(own[at : at + 1])} at number {at}, but {len(first):,} "
        f"genes with {list(first[at : at + 1])}"
    )


def _other_order(own: Sequence[Any], first: Sequence[Any]) -> bool:
    """Of what they have in common."""
    common = set(own) & set(first)
    orders = [list(dict.fromkeys(filter(common.__contains__, each))) for each in (own, first)]
    return orders[0] != orders[1]


def _other_axes(own: tuple[str, ...], first: tuple[str, ...]) -> str:
    return f"the axes {own}, but {first}" * _other_order(own, first)


def _other_coordinates(own: Mapping[str, Any], first: Mapping[str, Any]) -> str:
    """Other labels, as tiles have, are no difference."""
    for axis in sorted(own.keys() & first.keys()):
        if _other_order(own[axis]().tolist(), first[axis]().tolist()):
            return f"the coordinates of {axis!r} in another order than they have"
    return ""


_DIFFERENCES: dict[str, Callable[[Any, Any], str]] = {
    "genes": _other_genes,
    "units": _other("units"),
    "box_format": _other("box format"),
    "rate": _other("the rate"),
    "folder": _other("files in"),
    "axes": _other_axes,
    "coordinates": _other_coordinates,
}
