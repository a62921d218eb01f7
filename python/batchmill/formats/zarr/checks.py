"""Finds all the damage in a Zarr store."""

import contextlib
from collections.abc import Iterator

from batchmill import _core
from batchmill.formats.zarr.roots import ZarrRoot, store_paths
from batchmill.formats.zarr.tree import ZarrTree
from batchmill.sources.arrays.checks import check_columns
from batchmill.sources.arrays.entries import Entry, Unreadable
from batchmill.sources.findings import Findings
from batchmill.storage.access import Access


def check_store(path: str, found: Findings, stop: _core.Stop) -> None:
    with store_tree(path) as tree:
        for name, node in [("", tree.root), *tree.walk(tree.root)]:
            with found.going_on():
                entries: list[Entry] = [node] if isinstance(node, Unreadable) else []
                entries += tree.fields(node, name).columns.values() if tree.is_array(node) else ()
                columns = [getattr(entry, "value", None) or entry for entry in entries]
                check_columns(columns, f"{found.path}, {name!r}", 1, found, stop)


@contextlib.contextmanager
def store_tree(path: str) -> Iterator[ZarrTree]:
    access = Access().over([path])
    yield ZarrTree(ZarrRoot(store_paths([path], access)[0], access))
