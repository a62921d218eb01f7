"""Very many local files, read as if they lay end to end in one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from batchmill import _core
from batchmill.base.digest import digest


@dataclass(frozen=True)
class FileList:
    """As csrc/storage/file_list.h describes it."""

    paths: bytes
    ends: np.ndarray
    bounds: np.ndarray
    times: np.ndarray
    name: bytes
    folder: bytes

    @classmethod
    def of(cls, name: str, paths: Sequence[str], facts: Sequence[tuple[int, int]]) -> Self:
        """`facts` are each one's size and time."""
        encoded = list(map(os.fsencode, paths))
        return cls(
            b"".join(encoded),
            np.cumsum([0, *map(len, encoded)], dtype=np.uint64),
            np.cumsum([0, *(size for size, _ in facts)], dtype=np.uint64),
            np.array([time for _, time in facts], np.int64),
            os.fsencode(name),
            os.getcwdb(),
        )


class JoinedFile(_core.File):
    def __init__(self, files: FileList, host: str | None = None) -> None:
        """Copies on another `host` than that of the list have times of their own."""
        self._files, self._host = files, host or os.uname().nodename
        is_here = self._host == os.uname().nodename
        super().__init__(files=files if is_here else replace(files, times=files.times[:0]))

    def __reduce__(self) -> tuple[Any, ...]:
        return JoinedFile, (self._files, self._host)

    @property
    def version(self) -> tuple[str, int, int]:
        files = self._files
        return self.path, self.size, int(digest(files.paths, files.bounds, files.times), 16)

    def check(self) -> None:
        """Every read does that."""
