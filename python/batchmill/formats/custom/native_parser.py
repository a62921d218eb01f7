"""Parsers written in C, C++ or Cython."""

import importlib
import math
import os
import pickle
import sys
from collections.abc import Mapping
from typing import Any, Self

from batchmill import _core
from batchmill.base.messages import PACKAGE
from batchmill.formats.custom.parser import ParsedBy, Parser
from batchmill.schema import Fixed, Sequence, Spec, VarLen, column_type, is_bytes


def get_include() -> str:
    """The folder of `batchmill.h` and `batchmill.pxd`, for building a `NativeParser`.

    >>> Extension("ticks", ["ticks.pyx"], include_dirs=[bm.get_include()])
    """
    return os.path.join(os.path.abspath(PACKAGE), "include")


class NativeParser(Parser):
    """A parser built against `batchmill.h`. It runs on the loader's threads, without the GIL.

    `capsule` comes from `bm_capsule()`. `schema` names the columns in the order in which the parser
    numbers them. To be pickled, as for spawned workers, the capsule or this object must be a global
    of a module that can be imported.

    >>> parser = bm.NativeParser(ticks.capsule, {"time": bm.Fixed("int64"), "ids": bm.VarLen("i4")})
    """

    __module__ = "batchmill"

    def __init__(self, capsule: object, schema: Mapping[str, Spec]) -> None:
        if not isinstance(schema, Mapping):
            raise TypeError(f"schema must map names to bm.Fixed or bm.VarLen, not {schema!r}")
        self._capsule = capsule
        self._schema = dict(schema)
        self._columns = [_column(name, spec) for name, spec in schema.items()]
        _core.plugin_parser(capsule, self._columns, [])  # Checks the capsule now.

    def __repr__(self) -> str:
        return f"<batchmill.NativeParser of {self._schema}>"

    def __reduce__(self) -> tuple[Any, ...]:
        home = self._home()
        if home is None:
            raise pickle.PicklingError(
                "a NativeParser is sent to another process by name, but neither this one nor its "
                "capsule is a global of an imported module. Make the capsule one in the extension, "
                "or start the workers with fork"
            )
        return _import_parser, (*home, self._schema)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _find_schema(self, parsed_by: ParsedBy) -> dict[str, Spec]:
        return dict(self._schema)

    def _build(self, parsed_by: ParsedBy, schema: dict[str, Spec]) -> _core.Source:
        numbers = {name: number for number, name in enumerate(self._schema)}
        selected = [numbers[name] for name in schema]
        return parsed_by(_core.plugin_parser(self._capsule, self._columns, selected))

    def _choices(self) -> Any:
        return self._home(), self._schema

    def _home(self) -> tuple[str, str] | None:
        """The module and the global that hold it, an extension module's if possible.

        A capsule has no qualified name, so this searches the modules, as pickle itself would.
        """
        homes = []
        for module_name, module in list(sys.modules.items()):
            if module_name in ("__main__", "__mp_main__") or type(module) is not type(sys):
                continue
            for name, value in list(vars(module).items()):
                if value is self or value is self._capsule:
                    is_python = str(vars(module).get("__file__")).endswith(".py")
                    homes.append((is_python, module_name, name))
        return min(homes)[1:] if homes else None


def _import_parser(module: str, name: str, schema: dict[str, Spec]) -> NativeParser:
    found = getattr(importlib.import_module(module), name)
    return NativeParser(found._capsule if isinstance(found, NativeParser) else found, schema)


def _column(name: str, spec: Spec) -> _core.PluginColumn:
    if not isinstance(name, str) or not isinstance(spec, Fixed | VarLen | Sequence):
        raise TypeError(f"schema must map names to bm.Fixed or bm.VarLen, not {name!r} to {spec!r}")
    type = column_type(name, spec)
    if type.depth > 2:
        raise ValueError(
            f"{name!r} nests lists {type.depth} deep, and a native parser's limit is 2"
        )
    inner = spec
    while isinstance(inner, Sequence):
        inner = inner.step
    for option in ("default", "encoding", "max_len", "lengths"):
        if getattr(inner, option, None) is not None:
            raise ValueError(f"{name!r} cannot have {option}: a native parser writes final values")
    if isinstance(spec, Fixed) and is_bytes(spec.dtype):
        return _core.PluginColumn(type, math.prod(spec.shape))
    return _core.PluginColumn(type, None)
