"""A hash of the user's functions and objects, the same in every process that runs the same code."""

import contextlib
import copyreg
import dis
import functools
import hashlib
import io
import os
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pickle import PicklingError
from typing import Any

import numpy as np

from batchmill.base.digest import digest
from batchmill.base.messages import PACKAGE
from batchmill.sources.source import Source
from batchmill.streams.stage import Stage

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, types.EllipsisType)
# What Python and dataclasses note of a class, which is no part of what it does.
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "_abc_impl"}
_BOOKKEEPING |= {"__annotations__", "__annotate_func__", "__annotations_cache__", "__slotnames__"}
_BOOKKEEPING |= {"__dataclass_fields__", "__dataclass_params__", "__orig_bases__"}


def recipe_of(value: object) -> bytes:
    """It covers a function's code and defaults, and the variables and globals that it uses.

    Code in installed packages counts by its name. What cannot be pickled is a `ValueError`.
    """
    try:
        return _Walk().digest(value)
    except (TypeError, RecursionError, RuntimeError, NotImplementedError, PicklingError) as error:
        raise ValueError(
            f"there is no telling whether what is upstream has changed: {error}. Pass key=, "
            "and change that whenever a function or the iterable does"
        ) from None


class _Walk:
    def __init__(self) -> None:
        # By identity. Each value is held, so that no other comes to have its address.
        self._met: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return (
                hashlib.sha256(value if type(value) is bytes else ascii(value).encode()).digest()
                + type(value).__name__.encode()
            )
        if id(value) not in self._met:
            self._met[id(value)] = value, b"circle"
            state = hashlib.sha256(type(value).__name__.encode())
            if type(value) is np.ndarray and not value.dtype.hasobject:
                state.update(digest(value.dtype, value.shape, value).encode())
            else:
                for part in self._parts(value):
                    state.update(self.digest(part))
            self._met[id(value)] = value, state.digest()
        return self._met[id(value)][1]

    def _parts(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, types.MappingProxyType):
            return value.items()
        if isinstance(value, set | frozenset):
            return sorted(_Walk().digest(item) for item in value)
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, types.FunctionType | type | types.ModuleType):
            return _of_definition(value)
        if isinstance(value, types.MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, functools.cached_property):
            return [value.func]
        if callable(value) and hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]  # A static method, or a function behind a cache.
        if isinstance(value, classmethod):
            return [value.__func__]
        if isinstance(value, Source):
            return value._identity(), value._fingerprint, value._functions()
        if isinstance(stage := getattr(value, "_stage", None), Stage):
            return stage.signature(), stage.root.fingerprint(), stage.ingredients()
        if torch and isinstance(value, torch.Tensor):  # Its pickle holds an address.
            dense = value.detach().cpu().reshape(-1).clone(memory_format=torch.contiguous_format)
            return str(value.dtype), tuple(value.shape), dense.view(torch.uint8).numpy()
        if isinstance(value, io.TextIOBase) and value in (sys.stdout, sys.stderr):
            return ()
        reduced = copyreg.dispatch_table.get(type(value), lambda it: it.__reduce_ex__(4))(value)
        if isinstance(reduced, str):
            return getattr(value, "__module__", None), reduced
        return *reduced[:3], *(list(items or ()) for items in reduced[3:5])


def _of_definition(value: Any) -> Iterator[object]:
    if isinstance(value, types.ModuleType):
        yield value.__name__
        return
    module, name = value.__module__, value.__qualname__
    is_local = "<" in name or getattr(value, "__closure__", None)
    if _is_installed(sys.modules.get(module)) and not is_local:
        yield module, name
    elif isinstance(value, type):
        yield name, value.__bases__
        yield {key: each for key, each in vars(value).items() if key not in _BOOKKEEPING}
    else:
        yield value.__code__, value.__defaults__, value.__kwdefaults__
        yield from _used_by(value)


def _used_by(function: Any) -> Iterator[object]:
    """The values of its free variables and globals, and what it takes from the user's modules."""
    codes = list(_with_inner(function.__code__))
    used = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It has no value yet.
            used.append(cell.cell_contents)
    if not _is_installed(sys.modules.get(function.__globals__.get("__name__"))):
        steps = (step for code in codes for step in dis.get_instructions(code))
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used += [function.__globals__[name] for name in sorted(names & function.__globals__.keys())]
    attributes, modules = sorted({name for code in codes for name in code.co_names}), set()
    for value in used:  # It grows.
        if (
            isinstance(value, types.ModuleType)
            and not _is_installed(value)
            and value not in modules
        ):
            modules.add(value)
            used += [vars(value)[name] for name in attributes if name in vars(value)]
        yield value


def _with_inner(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _with_inner(constant)


def _is_installed(module: types.ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    path = getattr(module, "__file__", None)
    return path.startswith(_library_folders()) if path else not hasattr(module, "__path__")


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [PACKAGE, sysconfig.get_path("stdlib"), site.getusersitepackages()]
    return tuple(os.path.join(folder, "") for folder in [*folders, *site.getsitepackages()])
