"""Units such as "days since 2000-01-01", as the CF conventions spell them."""

import re

import numpy as np

_SECOND = 10**9
_UNITS = {
    "days?|d": 86_400 * _SECOND,
    "hours?|hrs?|h": 3600 * _SECOND,
    "minutes?|mins?": 60 * _SECOND,
    "seconds?|secs?|s": _SECOND,
    "milliseconds?|msecs?|ms": 10**6,
    "microseconds?|usecs?|us": 10**3,
    "nanoseconds?|ns": 1,
}
_ORIGIN = re.compile(
    r"(\d{1,4})(?:-(\d\d?)(?:-(\d\d?))?)?(?:[ t_]+(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?)?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([+-]?)(\d\d?):?(\d\d)?)?"
)
_MIXED_CALENDARS = ("standard", "gregorian")  # Julian until October 1582.


def nanoseconds_in(unit: str) -> int | None:
    return next(
        (n for names, n in _UNITS.items() if re.fullmatch(names, unit.strip().lower())), None
    )


def counting(units: str, calendar: str) -> tuple[int, int, int] | None:
    """The unit in nanoseconds, and the origin's seconds and nanoseconds from 1970. None if NumPy's
    calendar has no such times."""
    unit, _, start = units.lower().partition(" since ")
    size, found = nanoseconds_in(unit), _ORIGIN.fullmatch(start.strip())
    if not size or not found or calendar not in (*_MIXED_CALENDARS, "proleptic_gregorian"):
        return None
    year, month, day = (int(part or 1) for part in found.groups()[:3])
    hour, minute, second, zone_hours, zone_minutes = (
        int(found[at] or 0) for at in (4, 5, 6, 9, 10)
    )
    if not 1 <= month <= 12 or not 1 <= day <= 31:
        return None
    days = int(np.datetime64(f"{year:04}-{month:02}", "D").astype(np.int64)) + day - 1
    if calendar in _MIXED_CALENDARS and (year, month, day) < (1582, 10, 15):
        century = (year - (month <= 2)) // 100
        days += century - century // 4 - 2
    zone = (60 * zone_hours + zone_minutes) * (-1 if found[8] == "-" else 1)
    seconds = ((24 * days + hour) * 60 + minute - zone) * 60 + second
    return size, seconds, int((found[7] or "").ljust(9, "0")[:9])
