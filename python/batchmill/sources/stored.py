"""What the sources that read files, rather than other sources, have in common."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.base.messages import warn
from batchmill.base.progress import map_files
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.schema import Spec
from batchmill.sources.bare import Skipped
from batchmill.sources.source import Source
from batchmill.storage.files import as_remote, sample_of, waiting_for
from batchmill.storage.signatures import other_format

T = TypeVar("T")


class StoredSource(Source):
    """Files that read as one run of rows. A part that lies in memory has None for its file."""

    def __init__(
        self,
        schema: dict[str, Spec],
        parts: Iterable[tuple[_core.File | None, int]],
        skipped: Iterable[Skipped] = (),
    ) -> None:
        self._parts = list(parts)
        self._skipped = list(skipped)
        super().__init__(schema, sum(rows for _, rows in self._parts))
        warn_skipped(self._skipped)

    @property
    def skipped(self) -> list[Skipped]:
        return list(self._skipped)

    def _build_outline(self) -> _core.Source:
        return _core.outline([rows for _, rows in self._parts])

    def _paths(self) -> list[str | None]:
        files = [file for file, _ in self._parts]
        return [
            ("" if f is last else f.path) if f else None for last, f in pairwise([None, *files])
        ]

    def _sizes(self) -> list[int]:
        parts = zip(self._paths(), self._parts, strict=True)
        return [file.size for path, (file, _) in parts if path and file]

    def _samples(self) -> list[Any]:
        files = list(dict.fromkeys(file for file, _ in self._parts if file))
        return self._sampled(self._sample_of, files, files)

    def _sample_of(self, file: _core.File) -> int:
        return sample_of(file)

    def _layout_key(self) -> str:
        return digest(np.array([0, *(rows for _, rows in self._parts)], np.int64).cumsum())

    def _identity(self) -> str:
        return digest(super()._identity(), [file.version for file, _ in self._parts if file])

    def _release(self) -> None:
        super()._release()
        for file in {file for file, _ in self._parts if file}:
            file.release()


def open_each(
    files: list[_core.File],
    describe: Callable[[_core.File], T],
    expected: str,
    skip: bool,
    will_fetch: Callable[[T], bool] = lambda _: True,
) -> tuple[list[T], list[Skipped]]:
    """Describes each file of the `expected` format. With `skip`, those that are damaged, or of
    another format than the rest, are listed instead. `will_fetch` is as for `RemoteFile.opening`.
    """
    strays = []

    def described(file: _core.File, _: _core.Stop) -> T | Skipped:
        remote = as_remote(file)
        try:
            return remote.opening(lambda: describe(file), will_fetch) if remote else describe(file)
        except CorruptDataError as error:
            if other := other_format(file, expected):
                strays.append(stray := UnsupportedError(f"{file.path}: {other}"))
            if not skip:
                raise stray if other else error from error.__cause__
            return Skipped(file.path, other or str(error))
        finally:
            if remote:
                remote.release()

    results = map_files(described, files, [waiting_for(files)], "Opening")
    if strays and len(strays) == len(files):
        raise strays[0]
    skipped = [each for each in results if isinstance(each, Skipped)]
    return [each for each in results if not isinstance(each, Skipped)], skipped


def skips_damage(on_error: str) -> bool:
    if on_error not in ("raise", "skip"):
        raise ValueError(f'on_error must be "raise" or "skip", not {on_error!r}')
    return on_error == "skip"


def warn_skipped(skipped: list[Skipped]) -> None:
    if skipped:
        more = f" and {len(skipped) - 1} more" if len(skipped) > 1 else ""
        path, reason = skipped[0]
        first = reason if reason.startswith(path) else f"{path}: {reason}"
        warn(f"Left out {first}{more}; `.skipped` lists everything")
