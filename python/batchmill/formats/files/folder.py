"""The files that a table's column of paths names."""

import os
from dataclasses import dataclass, field

import numpy as np

from batchmill.errors import SchemaError
from batchmill.formats.files.source import Files
from batchmill.sources.joins import concat
from batchmill.sources.source import Source
from batchmill.storage.access import Access, Found
from batchmill.storage.urls import is_url, shown


@dataclass(frozen=True, repr=False)
class Folder:
    root: str
    access: Access = field(compare=False)

    def __repr__(self) -> str:
        return repr(shown(self.root))

    def contents(self, source: Source, column: str) -> Source:
        """That column alone: each row's `<column>/bytes`, or the file at its `<column>/path`."""
        stored, flag = f"{column}/bytes", f"{column}/bytes/valid"
        is_stored = source.select([flag])[:][flag]
        rows = np.flatnonzero(~is_stored)
        paths = source.select([f"{column}/path", f"{column}/path/valid"]).subset(rows)[:]
        has_path = paths[f"{column}/path/valid"]
        is_stored[rows[~has_path]] = True  # Reading it will say that it is missing.
        names = [name for name, has in zip(paths[f"{column}/path"], has_path, strict=True) if has]
        parts = [source.select({column: stored}).subset(is_stored)] if is_stored.any() else []
        if names:
            parts.append(
                Files([self._inside(os.fsdecode(name), column) for name in names]).select(
                    {column: "data"}
                )
            )
        return concat(parts).subset(np.argsort(np.argsort(~is_stored, kind="stable")))

    def _inside(self, name: str, column: str) -> str:
        root = self.root if is_url(self.root) else os.path.abspath(self.root)
        own = os.path.normpath(name.removeprefix(root + "/"))
        if is_url(name.removeprefix(root)) or own.startswith(("/", "../")):
            raise SchemaError(
                f"{self!r}: {column!r} names {shown(name)}, which is outside that folder. Open "
                "such files with bm.Files, and join them with bm.zip"
            )
        return Found.of(f"{root}/{own}", self.access)
