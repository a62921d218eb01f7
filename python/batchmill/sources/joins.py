"""Sources made of several: end to end, or side by side."""

from collections.abc import Iterable

from batchmill.sources.source import Derived, Source
from batchmill.sources.views.joins import Concat, Zip


def concat(sources: Iterable[Source]) -> Source:
    """The rows of these sources, end to end. They must have the same columns.

    >>> both = bm.concat([bm.TFRecord("2024/*"), bm.TFRecord("2025/*")])
    """
    if isinstance(sources, Source):
        raise TypeError("concat takes a list of sources")
    return Derived(Concat(), _checked(sources, "concat"))


def zip(*sources: Source) -> Source:
    """The columns of these sources, side by side. They must have as many rows, and other names.

    >>> pairs = bm.zip(bm.Arrays({"x": "X.npy"}), bm.Arrays({"y": "y.npy"}))
    """
    return Derived(Zip(), _checked(sources, "zip"))


def _checked(sources: Iterable[Source], function: str) -> list[Source]:
    parts = list(sources)
    if not parts:
        raise ValueError(f"{function} needs at least one source")
    for part in parts:
        if not isinstance(part, Source):
            raise TypeError(f"{function} takes sources, not {type(part).__name__}")
    return parts
