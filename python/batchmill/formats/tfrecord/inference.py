"""A schema from a sample of Example records, and the check of one that is given."""

import difflib
from collections.abc import Container

from batchmill import _core
from batchmill.base.messages import nearest_names
from batchmill.errors import CorruptDataError, SchemaError
from batchmill.formats.tfrecord.features import Features
from batchmill.formats.tfrecord.sample import Sample, take_sample
from batchmill.schema import Fixed, Sequence, Spec, VarLen
from batchmill.sources.records.source import IndexedFile

# A source up to this size is read whole before a feature is called absent.
_SEARCHED_BYTES = 64 << 20
_ALIKE = 0.75  # As much as two names of four letters with one that differs.


def infer_features(
    files: list[IndexedFile], framing: _core.Framing, given: Features | None
) -> dict[str, Spec]:
    """Fills in what `given` leaves open; with None, every feature in the order of their names."""
    files = [file for file in files if file.index.records]
    if not files or (given is not None and all(given.values())):
        return {name: spec for name, spec in (given or {}).items() if spec}
    sample = take_sample(files, framing)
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
                f"{nearest_names(name, sample.features)} If it is rare, give its spec"
            )
    return {name: spec or _infer(name, sample) for name, spec in wanted.items()}


def check_present(
    files: list[IndexedFile], framing: _core.Framing, given: Features, optional: Container[str]
) -> None:
    """Refuses a feature that no record has, if its spec would read that as no values. One with a
    default passes, unless it may be misspelt."""
    files = [file for file in files if file.index.records]
    absent = {
        (name, isinstance(spec, Sequence)): spec
        for name, spec in given.items()
        if spec and _may_be_missing(spec) and name not in optional
    }
    # Nearly always the first look finds them all.
    for some, small in (files[:1], 0), (files, 0), (files, _SEARCHED_BYTES):
        if not absent or not files:
            return
        sample = take_sample(some, framing, small)
        absent = {key: spec for key, spec in absent.items() if key not in sample.keys}
    if sample.first_error:  # They may be in the record that reading will name.
        return
    whole = sample.records == sum(file.index.records for file in files)
    names = sorted({name for name, _ in sample.keys})
    unread = [name.lower() for name in names if name not in given]
    for (name, is_list), spec in absent.items() if sample.records else ():
        lead = "no record" if whole else f"none of the {sample.records} records sampled"
        text = f"{files[0].path}: {lead} has a feature{' list' * is_list} {name!r}"
        if seen := sample.features.get(name, {}).get(not is_list):
            step = VarLen(next(iter(seen.places)))
            kind, cure = ("context feature", step) if is_list else ("feature list", Sequence(step))
            raise SchemaError(f"{text}, but there is a {kind} of that name. Read it as {cure}")
        if not isinstance(spec, Fixed) or difflib.get_close_matches(
            name.lower(), unread, 1, _ALIKE
        ):
            raise SchemaError(
                f"{text}{nearest_names(name, names)} If it is rare or only in other files, pass "
                f"optional=[{name!r}]"
            )


def _may_be_missing(spec: Spec) -> bool:
    step = spec.step if isinstance(spec, Sequence) else spec
    return not isinstance(step, Fixed) or step.default is not None


def _infer(name: str, sample: Sample) -> Spec:
    (is_list, seen), *also = sample.features[name].items()
    (dtype, place), *others = seen.places.items()
    if also:
        raise SchemaError(
            f"{place}: {name!r} is both a context feature and a feature list. Choose one by "
            "giving its spec, which for the list is a bm.Sequence"
        )
    if others:
        raise SchemaError(
            f"{others[0][1]}: {name!r} is a list of {others[0][0]}, but of {dtype} in {place}. "
            "A column has one type: name the other features, or open these files apart"
        )
    step: Spec = VarLen(dtype)
    if seen.records == sample.records and seen.fewest == seen.most > 0:
        step = Fixed(dtype, () if seen.most == 1 else (seen.most,))
    return Sequence(step) if is_list else step
