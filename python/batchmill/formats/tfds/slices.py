"""The part of a split that TensorFlow Datasets means by `[:80%]`, `[100:200]` or `[2shard]`."""

import itertools
import re

from batchmill.sources.source import Source

_END = r"(?:(-?[\d_.]+)(%|shard)?)?"
_SLICE = re.compile(rf"\[{_END}(?:(:){_END})?\]")


def sliced(split: Source, brackets: str) -> Source:
    if not brackets:
        return split
    found = _SLICE.fullmatch(brackets.replace(" ", ""))
    if not found or not (found[3] or found[2] == "shard"):
        raise ValueError(f"{brackets} is no slice of a split, as [:80%] and [100:200] are")
    first, unit, is_range, last, last_unit = found.groups()
    start = _row(split, first, unit)
    if not is_range:
        last, last_unit = str(int(first) + 1) if int(first) != -1 else None, unit
    return split.subset(slice(start, _row(split, last, last_unit)))


def _row(split: Source, number: str | None, unit: str | None) -> int | None:
    if number is None:
        return None
    if unit == "%":
        if abs(float(number)) > 100:
            raise ValueError(f"a split has no {number}%")
        rows = round(float(number) * len(split) / 100)
        return len(split) + rows if float(number) < 0 and rows else rows
    if unit == "shard":
        ends = itertools.accumulate((file.rows for file in split.files), initial=0)
        return [*ends][len(split.files[: int(number)])]
    return int(number)
