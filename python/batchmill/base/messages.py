"""Warnings, and the lists of names that messages hold."""

import os
import sys
import warnings
from collections.abc import Iterable

PACKAGE = os.path.dirname(os.path.dirname(__file__))

_SHOWN = 12
_MOST_LISTED = 40


def warn(text: str) -> None:
    """Warns at the line that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE + os.sep):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, stacklevel=level)


def listing(items: Iterable[str]) -> str:
    items = list(items)
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def nearest_names(wanted: str, names: Iterable[str]) -> str:
    """The end of a sentence about `wanted`: the names that exist, the most alike first."""
    import difflib

    known = list(names)
    if not known:
        return "; there are none."
    nearest = difflib.get_close_matches(str(wanted), known, _SHOWN, cutoff=0)
    lead = "there are" if len(known) <= _SHOWN else f"the nearest of {len(known)} are"
    return f"; {lead} {', '.join(map(repr, nearest))}."
