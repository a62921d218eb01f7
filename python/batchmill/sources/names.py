"""What to say about a name that is not there."""

from collections.abc import Iterable

_SHOWN = 12


def nearest_names(wanted: str, names: Iterable[str]) -> str:
    """The end of a sentence about `wanted`: the names that exist, the most alike first."""
    import difflib

    known = list(names)
    if not known:
        return "; there are none."
    nearest = difflib.get_close_matches(str(wanted), known, _SHOWN, cutoff=0)
    lead = "there are" if len(known) <= _SHOWN else f"the nearest of {len(known)} are"
    return f"; {lead} {', '.join(map(repr, nearest))}."
