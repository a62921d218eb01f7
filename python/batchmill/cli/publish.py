"""Writes what opening learns of some files to a published index."""

import contextlib
import os
import tempfile
from collections import defaultdict
from typing import BinaryIO

from batchmill import _core
from batchmill.base.progress import map_files
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.formats.catalog import FORMATS
from batchmill.formats.open import format_of
from batchmill.formats.tfrecord.sample import stored_survey
from batchmill.sources.bare import Skipped
from batchmill.sources.records.framed import Framed
from batchmill.sources.records.indexing import index_files
from batchmill.sources.records.source import IndexedFile
from batchmill.storage import manifest
from batchmill.storage.access import Access, Found, file_at
from batchmill.storage.drafts import mode_for_derived, write_whole
from batchmill.storage.files import OpenFile, as_remote, cost_of, edges_of
from batchmill.storage.manifest import Published, PublishedRecords
from batchmill.storage.published import FOLDER, as_folder, read_manifests
from batchmill.storage.remote.client import Stat, client_for
from batchmill.storage.remote.event_loop import run
from batchmill.storage.remote.file import RemoteFile, RemoteObject
from batchmill.storage.signatures import refuse_other_format
from batchmill.storage.urls import address_of, folder_and_name, is_url, shown


def publish(paths: list[str], destination: str, skip: bool) -> tuple[list[str], list[Skipped]]:
    """Gives the folders that it wrote to, and what it left out. Other files' entries stay."""
    places = [folder_and_name(p if isinstance(p, Found) else os.path.abspath(p)) for p in paths]
    shared = os.path.commonprefix([folder for folder, _ in places]).rfind("/") + 1  # noqa: RUF071
    homes: dict[str, dict[str, str]] = defaultdict(dict)
    for path, (folder, name) in zip(paths, places, strict=True):
        if destination:
            homes[as_folder(destination)][folder[shared:] + name] = path
        else:
            homes[folder + FOLDER][name] = path
    if unwritable := [home for home in homes if is_url(home) and not address_of(home).can_list]:
        raise ValueError(f"{shown(unwritable[0])} cannot be written to. Give --publish a folder")

    skipped: list[Skipped] = []
    for home, named in homes.items():
        entries = read_manifests({home}, Access(), required=False)[home]
        kinds = {name: format_of([path], {}) for name, path in named.items()}
        for framed in filter(None, (kind.framed for kind in FORMATS.values())):
            if own := {name: path for name, path in named.items() if kinds[name].framed is framed}:
                entries |= _publish_frames(own, framed, home, skip, skipped)
        others = {name: path for name, path in named.items() if not kinds[name].framed}
        costs = [cost_of(file_at(path)) for path in others.values()]
        described = map_files(_metadata, [*others.values()], costs, "Reading headers")
        for (name, path), entry in zip(others.items(), described, strict=True):
            if isinstance(entry, Published):
                entries[name] = entry
            elif skip:
                skipped.append(Skipped(str(path), str(entry)))
            else:
                raise entry
        with tempfile.TemporaryFile() as out:
            out.write(manifest.encode(entries))
            # Last, so that readers find all that it names.
            _write(out, home + manifest.NAME, named)
    return [shown(home) for home in homes], skipped


def _publish_frames(
    named: dict[str, str], framed: Framed, home: str, skip: bool, skipped: list[Skipped]
) -> dict[str, Published]:
    """Every checksum is checked, so that the index also serves `on_error="skip"`."""
    files, framing = [file_at(path) for path in named.values()], framed.framing()
    for file in () if skip else files:
        refuse_other_format(file, framed.reader)
    indexes = index_files(files, framing, (framed.tag or "tfrecord", "auto"), True)
    indexed = [IndexedFile(*pair, framing) for pair in zip(files, indexes, strict=True)]
    skipped += [Skipped(each.path, note) for each in indexed for note in each.index.damage]
    if skipped and not skip:
        raise CorruptDataError(": ".join(skipped[0]) + ". To publish the rest, add --skip-damaged")

    def look_at(each: IndexedFile, _: _core.Stop) -> tuple[int, tuple[object, ...]]:
        return edges_of(each.file), (0, False, "", ()) if framed.tag else stored_survey(
            each, framing
        )

    looks = map_files(look_at, indexed, [cost_of(file) for file in files], "Sampling")
    tables = f"tables-{os.urandom(8).hex()}"  # Jobs may be reading an earlier one.
    with tempfile.TemporaryFile() as out:
        blocks = []
        for each in indexed:
            listed, table = each.publish(out.tell())
            blocks.append(listed)
            out.write(table.data)
        size = out.tell()
        _write(out, home + tables, named)
    entries = {}
    for name, each, listed, look in zip(named, indexed, blocks, looks, strict=True):
        index = each.index
        records = PublishedRecords(
            index.records, index.compression.name, listed, tables, size, (*index.notes,), *look
        )
        entries[name] = Published(each.file.size, framed.tag, records=records)
    return entries


def _metadata(path: str, stop: _core.Stop) -> Published | CorruptDataError:
    """Describes all that the file holds, and notes the pages that this reads."""
    file = as_remote(local := file_at(path)) or _as_if_remote(local)
    found = Found.of(path, Access(), file)

    def describe() -> None:
        kind = format_of([found], {})
        with contextlib.suppress(SchemaError, UnsupportedError):  # Opening will say so.
            list(kind.contents(file, None) if kind.contents else ())

    try:
        if entry := format_of([path], {}).entry:
            return entry(local, stop)
        file.opening(describe, lambda _: True)
    except CorruptDataError as error:
        return error
    numbers, pages = sorted(file.pages_read), file.load([])
    file.release()
    return Published(
        file.size, file.stored.stat.tag, (*numbers,), b"".join(pages[n] for n in numbers)
    )


def _as_if_remote(file: _core.File) -> RemoteFile:
    class Disk:
        async def get(
            self, key: str, name: str, span: tuple[int, int] | None, counts: _core.FetchCounts
        ) -> tuple[Stat, memoryview]:
            start, end = span or (0, file.size)
            with OpenFile(file) as data:
                read = data.at(start, end - start)
            return Stat(os.path.getsize(file.location), ""), memoryview(read)

    return RemoteFile(RemoteObject(Disk(), "", file.path, Stat(file.size, ""), "0"), Access())


def _write(data: BinaryIO, place: str, named: dict[str, str]) -> None:
    """The new file appears whole or not at all. It holds pieces of the `named` files."""
    if is_url(place):
        root, key = address_of(place)
        return run(client_for(root, {}).put, key, shown(place), data)
    os.makedirs(folder := os.path.dirname(place), exist_ok=True)
    mode = mode_for_derived(named.values(), folder)
    data.seek(0)
    write_whole(place, iter(lambda: data.read(1 << 20), b""), mode)
