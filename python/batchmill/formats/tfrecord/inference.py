"""A schema from a sample of Example records."""

import math
from dataclasses import dataclass, field

from batchmill import _core
from batchmill.base.messages import nearest_names
from batchmill.base.progress import map_files
from batchmill.errors import CorruptDataError, SchemaError
from batchmill.formats.tfrecord.features import Features
from batchmill.schema import Fixed, Sequence, Spec, VarLen

# A source up to this size is read whole. Otherwise the sample is runs of consecutive records, which
# cost a compressed file one block each.
_SMALL_BYTES = 8 << 20
_RUNS = 16
_RUN_RECORDS = 64
_RUN_BYTES = 256 << 10
_MOST_FILES = 4096


@dataclass
class _Seen:
    records: int = 0
    fewest: float = math.inf
    most: int = 0
    places: dict[str, str] = field(default_factory=dict)  # Where each dtype first occurs.


@dataclass
class _Sample:
    records: int = 0
    foreign: bool = False
    first_error: str = ""
    # By name, and then by whether it is a feature list. Only those that have a kind somewhere.
    features: dict[str, dict[bool, _Seen]] = field(default_factory=dict)


def infer_features(
    files: list[_core.RecordFile], framing: _core.Framing, given: Features | None
) -> dict[str, Spec]:
    """Fills in what `given` leaves open; with None, every feature in the order of their names."""
    files = [file for file in files if file.index.records]
    if not files or (given is not None and all(given.values())):
        return {name: spec for name, spec in (given or {}).items() if spec}
    sample = _take_sample(files, framing)
    place = files[0].path
    if not sample.features and sample.foreign:
        raise SchemaError(
            sample.first_error
            or f"{place}: its records have no Example features, so they are of another kind. "
            "Read them with raw=True"
        )
    if not sample.records and sample.first_error:
        raise CorruptDataError(sample.first_error)

    wanted = dict.fromkeys(sorted(sample.features)) if given is None else given
    for name, spec in wanted.items():
        if spec is None and name not in sample.features:
            raise SchemaError(
                f"{place}: none of the {sample.records} records sampled has a feature {name!r}"
                f"{nearest_names(name, sample.features)} If it is rare, give its spec in features="
            )
    return {name: spec or _infer(name, sample) for name, spec in wanted.items()}


def _take_sample(files: list[_core.RecordFile], framing: _core.Framing) -> _Sample:
    whole = sum(file.bytes for file in files) <= _SMALL_BYTES
    files = files[:: max(1, math.ceil(len(files) / _MOST_FILES))]

    def survey(file: _core.RecordFile, stop: _core.Stop) -> _core.Survey:
        records = file.index.records
        runs = math.ceil(_RUNS / len(files))
        length = max(1, min(_RUN_RECORDS, _RUN_BYTES * records // file.bytes))
        if whole or records <= runs * length:
            return _core.survey(file, framing, [(0, records)], stop)
        starts = [(records - length) * run // max(1, runs - 1) for run in range(runs)]
        return _core.survey(file, framing, [(start, length) for start in starts], stop)

    sample = _Sample()
    found: dict[tuple[str, bool], _Seen] = {}
    sizes = [file.bytes if whole or file.index.blocks else 0 for file in files]
    for surveyed in map_files(survey, files, sizes, "Sampling"):
        sample.records += surveyed.records
        sample.foreign |= surveyed.foreign
        sample.first_error = sample.first_error or surveyed.first_error
        for feature in surveyed.features:
            seen = found.setdefault((feature.name, feature.is_list), _Seen())
            seen.records += feature.records
            seen.fewest, seen.most = min(seen.fewest, feature.fewest), max(seen.most, feature.most)
            seen.places = feature.places | seen.places
    for (name, is_list), seen in found.items():
        if seen.places:
            sample.features.setdefault(name, {})[is_list] = seen
    return sample


def _infer(name: str, sample: _Sample) -> Spec:
    (is_list, seen), *also = sample.features[name].items()
    (dtype, place), *others = seen.places.items()
    if also:
        raise SchemaError(
            f"{place}: {name!r} is both a context feature and a feature list. Choose one with "
            "features=, as a bm.Sequence for the list"
        )
    if others:
        raise SchemaError(
            f"{others[0][1]}: {name!r} is a list of {others[0][0]}, but of {dtype} in {place}. "
            "A column has one type: leave it out with features=, or open these files apart"
        )
    step: Spec = VarLen(dtype)
    if seen.records == sample.records and seen.fewest == seen.most > 0:
        step = Fixed(dtype, () if seen.most == 1 else (seen.most,))
    return Sequence(step) if is_list else step
