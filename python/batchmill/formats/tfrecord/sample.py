"""Which features a sample of Example records has."""

import math
from dataclasses import dataclass, field

from batchmill import _core
from batchmill.base.progress import map_files

# A source up to this size is read whole. Otherwise the sample is runs of consecutive records, which
# cost a compressed file one block each.
_SMALL_BYTES = 8 << 20
_RUNS = 16
_RUN_RECORDS = 64
_RUN_BYTES = 256 << 10
_MOST_FILES = 4096


@dataclass
class Seen:
    records: int = 0
    fewest: float = math.inf
    most: int = 0
    places: dict[str, str] = field(default_factory=dict)  # Where each dtype first occurs.


@dataclass
class Sample:
    records: int = 0
    foreign: bool = False
    first_error: str = ""
    # By name, and then by whether it is a feature list. Only those that have a kind somewhere.
    features: dict[str, dict[bool, Seen]] = field(default_factory=dict)
    # Each name that occurs, even with no values, and whether as a feature list.
    keys: set[tuple[str, bool]] = field(default_factory=set)


def take_sample(
    files: list[_core.RecordFile], framing: _core.Framing, small: int = _SMALL_BYTES
) -> Sample:
    """Of files that have records. All of them are read if they have up to `small` bytes."""
    whole = sum(file.bytes for file in files) <= small
    files = files[:: max(1, math.ceil(len(files) / _MOST_FILES))]

    def survey(file: _core.RecordFile, stop: _core.Stop) -> _core.Survey:
        records = file.index.records
        runs = math.ceil(_RUNS / len(files))
        length = max(1, min(_RUN_RECORDS, _RUN_BYTES * records // file.bytes))
        if whole or records <= runs * length:
            return _core.survey(file, framing, [(0, records)], stop)
        starts = [(records - length) * run // max(1, runs - 1) for run in range(runs)]
        return _core.survey(file, framing, [(start, length) for start in starts], stop)

    sample = Sample()
    found: dict[tuple[str, bool], Seen] = {}
    sizes = [file.bytes if whole or file.index.blocks else 0 for file in files]
    for surveyed in map_files(survey, files, sizes, "Sampling"):
        sample.records += surveyed.records
        sample.foreign |= surveyed.foreign
        sample.first_error = sample.first_error or surveyed.first_error
        for feature in surveyed.features:
            seen = found.setdefault((feature.name, feature.is_list), Seen())
            seen.records += feature.records
            seen.fewest, seen.most = min(seen.fewest, feature.fewest), max(seen.most, feature.most)
            seen.places = feature.places | seen.places
    for (name, is_list), seen in found.items():
        if seen.places:
            sample.features.setdefault(name, {})[is_list] = seen
    sample.keys = set(found)
    return sample
