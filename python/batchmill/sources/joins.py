"""Sources made of several: end to end, or side by side."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from batchmill.schema import column_type, storage_dtype
from batchmill.sources.meanings import Agreed, Meaning, agreed
from batchmill.sources.source import Concat, Renumbered, Source, Zip


def concat(sources: Iterable[Source]) -> Source:
    """The rows of these sources, end to end. They must have the same columns.

    Classes and categories are numbered alike, in the order of their coming.

    >>> both = bm.concat([bm.TFRecord("2024/*"), bm.TFRecord("2025/*")])
    """
    if isinstance(sources, Source):
        raise TypeError("concat takes a list of sources")
    return Concat(*_checked(sources, "concat"))


def zip(*sources: Source) -> Source:
    """The columns of these sources, side by side. They must have as many rows, and other names.

    >>> pairs = bm.zip(bm.Arrays({"x": "X.npy"}), bm.Arrays({"y": "y.npy"}))
    """
    return Zip(*_checked(sources, "zip"))


def aligned(sources: Mapping[Any, Source]) -> dict[Any, Source]:
    """The sources, with one meaning for the columns that have the same name and shape."""
    alike: dict[tuple[Any, ...], dict[Any, Meaning]] = defaultdict(dict)
    for key, source in sources.items() if len(sources) > 1 else ():
        for name, meaning in source._meanings(list(source._schema)).items():
            stored = column_type(name, source._schema[name])
            alike[name, stored.depth, *stored.shape][key] = meaning
    changes: dict[Any, dict[str, Agreed]] = defaultdict(dict)
    for (name, *_), meanings in alike.items():
        keys = list(meanings)
        cure = "If each pool has a meaning of its own for it, pass align=False"
        narrowest = min(
            (sources[key]._schema[name] for key in keys),
            key=lambda s: storage_dtype(s.dtype).itemsize,
        )
        places = [f"pool {key!r}" for key in keys]
        common = agreed(name, narrowest, [*meanings.values()], places.__getitem__, cure)
        for number, recoding in enumerate(common.recodings):
            if recoding:
                changes[keys[number]][name] = Agreed(common.meaning, [recoding])
    return {**sources, **{key: Renumbered(sources[key], own) for key, own in changes.items()}}


def _checked(sources: Iterable[Source], function: str) -> list[Source]:
    parts = list(sources)
    if not parts:
        raise ValueError(f"{function} needs at least one source")
    for part in parts:
        if not isinstance(part, Source):
            raise TypeError(f"{function} takes sources, not {type(part).__name__}")
    return parts
