"""From `features=` to the native Example parser."""

import math
from collections.abc import Callable

from batchmill import _core
from batchmill.schema import (
    Columns,
    Fixed,
    Sequence,
    Spec,
    VarLen,
    column_type,
    default_values,
    is_bytes,
    named_specs,
    stand_in,
    value_bytes,
)
from batchmill.sources.records.source import IndexedFile
from batchmill.sources.views.view import arranged

# None stands for a spec that is to be inferred.
Features = dict[str, Spec | None]

_LENGTHS = Fixed("int64")


def named_features(features: Columns) -> Features | None:
    if (named := named_specs(features)) is None:
        return None
    for name, spec in named.items():
        if spec is not None:
            _feature_spec(name, spec)
    added = [spec.lengths for spec in named.values() if isinstance(spec, VarLen) and spec.lengths]
    for name in added:  # A pasted schema has them too.
        if added.count(name) > 1 or named.pop(name, _LENGTHS) != _LENGTHS:
            raise ValueError(f"lengths={name!r} is the name of another column")
    return named


def with_lengths(features: dict[str, Spec]) -> dict[str, Spec]:
    added = (spec.lengths for spec in features.values() if isinstance(spec, VarLen))
    return features | dict.fromkeys(filter(None, added), _LENGTHS)


def example_source(
    parsed_by: Callable[[_core.Parser], _core.Source],
    schema: dict[str, Spec],
    names: list[str],
    given: Features | None,
    flags: dict[str, str],
    files: list[IndexedFile],
    framing: _core.Framing,
) -> _core.Source:
    """A source of `names`. Its errors look at `files`, to advise on all of the schema. `flags` has
    the features that may be missing, each with the name of the column that says where."""
    companions = {n: s.lengths for n, s in schema.items() if isinstance(s, VarLen) and s.lengths}
    companions |= {name: flag for name, flag in flags.items() if flag in schema}
    owners = {companion: name for name, companion in companions.items()}
    specs = {name: _feature_spec(name, spec) for name, spec in schema.items() if name not in owners}
    for name, spec in specs.items():
        spec.has_companion = companions.get(name) in names
        if name in flags and isinstance(fixed := schema[name], Fixed) and fixed.default is None:
            values = stand_in(fixed, spec.has_companion)
            strings = math.prod(fixed.shape) if is_bytes(fixed.dtype) else 1
            spec.fallback = None if values is None else [values] * strings
    features = [
        (spec, repr(schema[name]), given is None or given[name] is None)
        for name, spec in specs.items()
    ]
    adviser = _core.Adviser(features, given is None, files, framing)
    all_features = given is None and len(names) == len(schema)
    parsed = list(dict.fromkeys(owners.get(name, name) for name in names))
    made = [*parsed, *(companions[name] for name in parsed if specs[name].has_companion)]
    parser = _core.example_parser([specs[name] for name in parsed], adviser, all_features)
    return arranged(
        parsed_by(parser), {n: schema[n] for n in made}, {name: schema[name] for name in names}
    )


def _feature_spec(name: str, spec: Spec) -> _core.FeatureSpec:
    step = spec.step if isinstance(spec, Sequence) else spec
    if isinstance(step, Sequence):
        raise ValueError(f"feature {name!r}: a step of a feature list is a Fixed or a VarLen")
    native = _core.FeatureSpec(column_type(name, spec), step is not spec, _kind(name, step))
    native.wraps = step.encoding == "bits"
    if step.encoding is not None and not native.wraps:
        native.encoding = _core.Encoding.__members__[step.encoding]
    if isinstance(step, Fixed):
        native.count = math.prod(step.shape)
        native.fallback = default_values(step)
        return native
    if step.lengths and step is not spec:
        raise ValueError(f"feature {name!r}: the steps of a Sequence take no lengths=")
    native.item_values = math.prod(step.shape)
    if step.max_len is not None:
        native.max_len = step.max_len * native.item_values
        if step.pad is not None:
            native.pad = value_bytes(step.pad, step.dtype, "pad")
    return native


def _kind(name: str, step: Fixed | VarLen) -> _core.Kind:
    """Which of an Example's three kinds of list holds such values."""
    if is_bytes(step.dtype) or step.encoding not in (None, "bits"):
        return _core.Kind.bytes
    if isinstance(step.dtype, str) or step.dtype.kind == "f":
        return _core.Kind.float32
    if step.dtype.kind == "c":
        raise ValueError(f"feature {name!r}: complex values need an encoding")
    return _core.Kind.int64
