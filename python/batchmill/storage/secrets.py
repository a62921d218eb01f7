"""Keeping keys out of pickles, which end up in checkpoints.

They go only to a worker of `multiprocessing`, into a copy, and into what is pickled `revealed`.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from multiprocessing.reduction import ForkingPickler
from typing import Any

from batchmill.storage.urls import shown

WITHHELD = "withheld"  # An option that says that others were taken away.

# Any option that is not known to be harmless may hold a key.
_HARMLESS = re.compile(
    r"(aws_|azure_(storage_)?|google_)?(anon|skip_signature|region(_name)?|profile(_name)?|project"
    r"|endpoint(_url)?|base_url|account_name|max_retries|allow_\w+|(connect_|read_)?timeout"
    r"|request(_payer|er_pays)|use_emulator|virtual_hosted_style_request|user_agent|withheld)",
    re.IGNORECASE,
)
_NESTED = ("client_kwargs", "client_options")
_revealing = ContextVar("revealing", default=False)


class Secret:
    """For the arguments that a `__reduce__` gives. It is unpickled as `value` or as `public`."""

    def __init__(self, value: Any, public: Any) -> None:
        self.value, self.public = value, public

    def __reduce__(self) -> tuple[Any, ...]:
        return _itself, (self.value if _revealing.get() else self.public,)

    def __deepcopy__(self, memo: object) -> Any:
        return self.value


def secret_url(url: Any) -> Any:
    """Its password and its query may be keys."""
    return Secret(url, shown(url)) if isinstance(url, str) and shown(url) != url else url


def secret_options(options: Mapping[str, Any] | None, lost_more: bool = False) -> Any:
    public = _harmless(options or {})
    return (
        Secret(options, public | {WITHHELD: True})
        if lost_more or public != (options or {})
        else options
    )


@contextlib.contextmanager
def revealed() -> Iterator[None]:
    """For a pickle that goes straight to another process of the same job."""
    token = _revealing.set(True)
    try:
        yield
    finally:
        _revealing.reset(token)


def _harmless(options: Mapping[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for name, value in options.items():
        if name in _NESTED:
            kept[name] = _harmless(value)
        elif _HARMLESS.fullmatch(name):
            kept[name] = shown(value) if isinstance(value, str) else value
    return kept


def _itself(value: Any) -> Any:
    return value


ForkingPickler.register(Secret, lambda secret: (_itself, (secret.value,)))
