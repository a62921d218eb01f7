"""Which features a sample of Example records has."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from batchmill import _core
from batchmill.base.progress import REMOTE_WORK, map_files
from batchmill.sources.records.source import IndexedFile
from batchmill.storage.files import as_remote

# A source up to this size is read whole. Otherwise the sample is runs of consecutive records, which
# cost a compressed file one block each.
_SMALL_BYTES = 8 << 20
_RUNS = 16
_RUN_RECORDS = 64
_RUN_BYTES = 256 << 10
_MOST_FILES = 4096

# One file's sample, as a manifest stores it. Its places follow the file's path.
_Survey: TypeAlias = tuple[Any, ...]


@dataclass
class Occurrences:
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
    features: dict[str, dict[bool, Occurrences]] = field(default_factory=dict)
    # Each name that occurs, even with no values, and whether as a feature list.
    keys: set[tuple[str, bool]] = field(default_factory=set)


def take_sample(
    files: list[IndexedFile], framing: _core.Framing, small: int = _SMALL_BYTES
) -> Sample:
    """Of files that have records. All of them are read if they have up to `small` bytes."""
    whole = sum(file.bytes for file in files) <= small
    files = files[:: max(1, math.ceil(len(files) / _MOST_FILES))]

    def survey(file: IndexedFile, stop: _core.Stop) -> _Survey:
        remote = as_remote(file.file)
        if remote and remote.published and remote.published.records:
            return remote.published.records.survey
        return _survey(file, framing, whole, math.ceil(_RUNS / len(files)), stop)

    sample = Sample()
    found: dict[tuple[str, bool], Occurrences] = {}
    sizes = [
        REMOTE_WORK if f.file.remote else f.bytes * bool(whole or f.index.blocks) for f in files
    ]
    for file, surveyed in zip(files, map_files(survey, files, sizes, "Sampling"), strict=True):
        records, foreign, first_error, features = surveyed
        sample.records += records
        sample.foreign |= foreign
        sample.first_error = sample.first_error or (first_error and file.path + first_error)
        for name, is_list, having, fewest, most, places in features:
            seen = found.setdefault((name, is_list), Occurrences())
            seen.records += having
            seen.fewest, seen.most = min(seen.fewest, fewest), max(seen.most, most)
            seen.places = {dtype: file.path + place for dtype, place in places} | seen.places
    for (name, is_list), seen in found.items():
        if seen.places:
            sample.features.setdefault(name, {})[is_list] = seen
    sample.keys = set(found)
    return sample


def stored_survey(file: IndexedFile, framing: _core.Framing) -> _Survey:
    """The sample that the file would get if it were opened alone."""
    return _survey(file, framing, file.bytes <= _SMALL_BYTES, _RUNS, _core.Stop())


def _survey(
    file: IndexedFile, framing: _core.Framing, whole: bool, runs: int, stop: _core.Stop
) -> _Survey:
    records = file.index.records
    length = max(1, min(_RUN_RECORDS, _RUN_BYTES * records // max(file.bytes, 1)))
    stretches = [(0, records)] if records else []
    if not whole and records > runs * length:
        stretches = [((records - length) * run // max(1, runs - 1), length) for run in range(runs)]
    found, skipped = _core.survey(file, framing, stretches, stop), len(file.path)
    features = [
        (
            f.name,
            f.is_list,
            f.records,
            f.fewest,
            f.most,
            [(d, at[skipped:]) for d, at in f.places.items()],
        )
        for f in found.features
    ]
    return found.records, found.foreign, found.first_error[skipped:], features
