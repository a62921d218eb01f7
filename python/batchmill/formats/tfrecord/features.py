"""From `features=` to the native Example parser."""

import math
from collections.abc import Iterable, Mapping

from batchmill import _core
from batchmill.schema import (
    Fixed,
    Sequence,
    Spec,
    VarLen,
    column_type,
    default_values,
    is_bytes,
    value_bytes,
)
from batchmill.sources.records.source import IndexedFile

# None stands for a spec that is to be inferred.
Features = dict[str, Spec | None]


def named_features(features: Iterable[str] | Mapping[str, Spec | None]) -> Features:
    if isinstance(features, str):
        features = [features]
    named: Features = dict(features) if isinstance(features, Mapping) else dict.fromkeys(features)
    for name, spec in named.items():
        if not isinstance(name, str):
            raise TypeError(f"a feature's name must be a str, not {name!r}")
        if not isinstance(spec, Fixed | VarLen | Sequence | None):
            raise TypeError(
                f"feature {name!r} must be a bm.Fixed, bm.VarLen, bm.Sequence or None, not {spec!r}"
            )
        if spec is not None:
            _feature_spec(name, spec)
    return named


def example_parser(
    schema: dict[str, Spec],
    names: list[str],
    given: Features | None,
    files: list[IndexedFile],
    framing: _core.Framing,
) -> _core.Parser:
    """A parser of `names`. Its errors look at `files`, to advise on all of the schema."""
    specs = {name: _feature_spec(name, spec) for name, spec in schema.items()}
    features = [
        (specs[name], repr(spec), given is None or given[name] is None)
        for name, spec in schema.items()
    ]
    adviser = _core.Adviser(features, given is None, files, framing)
    all_features = given is None and len(names) == len(schema)
    return _core.example_parser([specs[name] for name in names], adviser, all_features)


def _feature_spec(name: str, spec: Spec) -> _core.FeatureSpec:
    step = spec.step if isinstance(spec, Sequence) else spec
    if isinstance(step, Sequence):
        raise ValueError(f"feature {name!r}: a step of a feature list is a Fixed or a VarLen")
    native = _core.FeatureSpec(column_type(name, spec), step is not spec, _kind(name, step))
    if isinstance(step, Fixed):
        native.count = math.prod(step.shape)
        native.fallback = default_values(step)
        if step.encoding is not None:
            native.encoding = _core.Encoding.__members__[step.encoding]
        return native
    native.item_values = math.prod(step.shape)
    if step.max_len is not None:
        native.max_len = step.max_len * native.item_values
        if step.pad is not None:
            native.pad = value_bytes(step.pad, step.dtype, "pad")
    return native


def _kind(name: str, step: Fixed | VarLen) -> _core.Kind:
    """Which of an Example's three kinds of list holds such values."""
    if is_bytes(step.dtype) or (isinstance(step, Fixed) and step.encoding):
        return _core.Kind.bytes
    if isinstance(step.dtype, str) or step.dtype.kind == "f":
        return _core.Kind.float32
    if step.dtype.kind == "c":
        raise ValueError(f"feature {name!r}: complex values need a Fixed with an encoding")
    return _core.Kind.int64
