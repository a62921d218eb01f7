"""Checks for the kinds of argument that many functions take."""

import operator
import re
from collections.abc import Iterable
from typing import Any

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])i?)?B?\s*", re.IGNORECASE)


def as_count(value: Any, name: str, minimum: int = 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    count = operator.index(value)
    if count < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {count}")
    if count >= 2**62:
        raise ValueError(f"{name} must be below 2**62, not {count}")
    return count


def as_names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def as_seed(value: Any) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"seed must be an integer, not {value!r}")
    return operator.index(value) % 2**64


def as_bytes(value: Any, name: str) -> int:
    """A number of bytes, or text such as "512MB". Units are powers of 1,024."""
    if isinstance(value, str):
        size = _SIZE.fullmatch(value)
        if size is None:
            raise ValueError(f'{name} must be a number of bytes or like "512MB", not {value!r}')
        value = int(float(size[1]) * 1024 ** " KMGT".index((size[2] or " ").upper()))
    return as_count(value, name)
