"""The indexes of TFRecord and tar files, from whatever spares a scan."""

import contextlib

import numpy as np

from batchmill import _core
from batchmill.errors import CorruptDataError
from batchmill.sources.records.indexing import index_files
from batchmill.storage.access import Access
from batchmill.storage.files import as_remote, edges_of
from batchmill.storage.manifest import Published
from batchmill.storage.published import entries_of

_HEADER, _MARGINS = 12, 16
_WORTH_A_SIDECAR = 64 << 10


def index_frames(
    files: list[_core.File],
    framing: _core.Framing,
    compression: str,
    skip: bool,
    access: Access,
    tag: str = "",
) -> list[_core.RecordIndex]:
    """`tag` is what a published index calls the framing."""
    indexes = {
        file: _published(file, entry, compression, skip) if entry and entry.tag == tag else None
        for file, entry in entries_of(files, access).items()
    }

    rest = [file for file in files if indexes[file] is None]
    # A sidecar says nothing of damage, or of where inflating can start.
    trusts_sidecars = not (skip or tag) and compression in ("auto", "none") and access.uses_index
    listing = _from_sidecar if trusts_sidecars else None
    found = iter(index_files(rest, framing, (tag or "tfrecord", compression), skip, listing))
    return [indexes[file] or next(found) for file in files]


def _published(
    file: _core.File, entry: Published, compression: str, skip: bool
) -> _core.RecordIndex | None:
    records = entry.records
    if not records or not entry.tables or compression not in ("auto", records.compression):
        return None
    if not file.remote and edges_of(file) != records.edges:
        return None
    with contextlib.suppress(CorruptDataError):
        index = _core.published_index(
            records=records.total,
            compression=_core.Compression.__members__[records.compression],
            blocks=records.blocks,
            tables=entry.tables,
            notes=[note.encode(errors="surrogateescape") for note in records.notes],
            complete=not file.remote,
        )
        # A scan will raise the damage, or find where it lies.
        return None if index.damage and (not skip or index.gaps is None) else index
    return None


def _from_sidecar(file: _core.File) -> _core.Framing | None:
    """DALI and the `tfrecord` package write a line with the offset and the size of each frame.
    Neither names its file, so the frames must fill this one. Reading checks each."""
    if not (remote := as_remote(file)) or file.size < _WORTH_A_SIDECAR:
        return None
    from batchmill.storage.remote.objects import beside

    for text in beside(remote, (".idx", ".index", ".tfindex", ".tfidx")):
        with contextlib.suppress(ValueError, OverflowError):
            starts, sizes = np.array(text.split(), np.int64).reshape(-1, 2).T
            bounds = np.concatenate([[0], sizes.cumsum()])
            are_frames = ((sizes >= _MARGINS) & (sizes <= file.size)).all()
            if are_frames and np.array_equal(bounds, [*starts, file.size]):
                return _core.listed_framing(starts + _HEADER, sizes - _MARGINS)
    return None
