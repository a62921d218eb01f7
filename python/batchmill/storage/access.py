"""How a source reaches its files, and paths that carry that with them."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from batchmill import _core
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.secrets import secret_options, secret_url

StorageOptions: TypeAlias = Mapping[str, Any] | None
IndexPlace: TypeAlias = str | os.PathLike[str] | None


@dataclass(frozen=True, repr=False)
class Access:
    """A source's `storage_options`, `disk_cache` and `index`."""

    options: StorageOptions = None
    cache: DiskCache | None = None
    index: IndexPlace = None
    uses_index: bool = True
    opened_ns: int = field(default_factory=time.time_ns)

    def __post_init__(self) -> None:
        if not isinstance(self.options, Mapping | None):
            raise TypeError(f"storage_options must be a dict, not {type(self.options).__name__}")
        if not isinstance(self.cache, DiskCache | None):
            raise TypeError(f"disk_cache must be a bm.DiskCache, not {type(self.cache).__name__}")
        if not isinstance(self.index, str | os.PathLike | None):
            raise TypeError(f"index must be a folder or a URL, not {type(self.index).__name__}")

    def __reduce__(self) -> tuple[Any, ...]:
        private = secret_options(self.options), self.cache, secret_url(self.index)
        return Access, (*private, self.uses_index, self.opened_ns)

    def over(self, paths: list[str]) -> "Access":
        """With the settings that the paths carry where it has none. Those, if it adds nothing."""
        earlier = next((path.access for path in paths if isinstance(path, Found)), self)
        if not (self.options or self.cache or self.index):
            return earlier
        return Access(
            self.options or earlier.options,
            self.cache or earlier.cache,
            self.index or earlier.index,
        )


class Found(str):
    """A path or URL as it may be shown. Passed to a source, it need not be looked up again."""

    url: str  # In full.
    access: Access
    file: _core.File | None  # None for a local one.

    @classmethod
    def of(cls, url: str, access: Access, file: _core.File | None = None) -> Self:
        found = cls(file.path if file else url)
        found.url, found.access, found.file = url, access, file
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return Found.of, (secret_url(self.url), self.access, self.file)


def file_at(path: str) -> _core.File:
    """The file at one of the paths that `expand_paths` gives."""
    return (path.file if isinstance(path, Found) else None) or _core.File(os.fsencode(path))


def is_remote(path: str) -> bool:
    return isinstance(path, Found) and path.file is not None
