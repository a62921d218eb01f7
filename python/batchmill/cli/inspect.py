"""Show the format, rows, schema and storage, and warn of a layout that will be slow."""

import argparse
import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

from batchmill.base.messages import listing
from batchmill.cli.contents import survey
from batchmill.cli.opening import add_source_options, arrangement, find, open_source
from batchmill.cli.outline import outline_of
from batchmill.cli.printing import Report, counted, size
from batchmill.errors import CorruptDataError, Error, SchemaError
from batchmill.formats.catalog import Format
from batchmill.loader.loader import Loader
from batchmill.sources.arrays.entries import Aside, Part
from batchmill.sources.arrays.source import ArraySource
from batchmill.sources.source import Source, for_numpy
from batchmill.storage.access import file_at
from batchmill.storage.urls import shown

_MOST_PARTS = 1000

add_options = add_source_options


def report(options: argparse.Namespace) -> Report:
    kind, paths = find(options)
    outline = _outline(kind, paths, options)
    if options.columns or arrangement(options):
        outline["groups"] = 0
    try:
        if outline["groups"] > _MOST_PARTS:  # Each of their arrays would be a column.
            return _unopened(kind, paths, "") | outline
        source = open_source(options, (kind, paths))
    except (Error, FileNotFoundError) as error:
        if (
            options.columns
            or not (kind.contents or kind.tree)
            or isinstance(error, CorruptDataError)
        ):
            raise
        found = _unopened(kind, paths, " ".join([str(error), *getattr(error, "__notes__", [])]))
        surveyed = survey(kind, paths, options.key, options.skip_damaged) if kind.contents else {}
        return found | surveyed | outline
    sizes = zip(source.files, source._sizes(), strict=True)
    files = [file._asdict() | {"bytes": count} for file, count in sizes]
    return {
        "format": kind.name,
        "rows": len(source),
        "files": files,
        "schema": {name: repr(spec) for name, spec in source.schema.items()},
        "storage": _storage(source),
        "slow_paths": source._slow_paths(list(source.schema)),
        "on_request": [
            n
            for p in _parts(source)[:1]
            for n, c in p.columns.items()
            if isinstance(c, Aside) and not n.endswith("/valid")
        ],
        "meanings": _meanings(source),
        "contents": [],
        "unreadable": source._left_out(),
        "skipped": [entry._asdict() for entry in source.skipped],
        "advice": _advice(source),
    } | outline


def _outline(kind: Format, paths: list[str], options: argparse.Namespace) -> Report:
    """Of the first file. Opening the source reports whatever is wrong with that."""
    if kind.tree:
        with contextlib.suppress(Error), kind.tree(paths[0]) as tree:
            return outline_of(tree, kind.name, list(map(shown, options.paths)))
    return {"tree": [], "call": None, "groups": 0}


def _unopened(kind: Format, paths: list[str], advice: str) -> Report:
    sizes = [0 if kind.units else file_at(path).size for path in paths]
    return {
        "format": kind.name,
        "rows": None,
        "files": [{"path": p, "rows": None, "bytes": n} for p, n in zip(paths, sizes, strict=True)],
        "schema": {},
        "storage": [],
        "slow_paths": [],
        "on_request": [],
        "meanings": {},
        "contents": [],
        "unreadable": {},
        "skipped": [],
        "advice": [advice] if advice else [],
    }


def lines(report: Report) -> Iterator[str]:
    stored = size(sum(file["bytes"] for file in report["files"]))
    yield f"format:  {report['format']}"
    yield f"files:   {len(report['files']):,} ({stored})"
    if report["groups"] > 2 or (report["rows"] is None and not report["contents"]):
        yield from ["tree:"] * bool(report["tree"])
        yield from (f"    {line}" for line in report["tree"])
    if report["groups"] > 2:
        yield f"read it: {report['call']}"
        return
    yield from _content_lines(report) if report["rows"] is None else _source_lines(report)
    yield from (f"omitted: {reason}" for reason in report["unreadable"].values())
    yield from (f"skipped: {entry['path']}: {entry['reason']}" for entry in report["skipped"])
    yield from (f"advice:  {advice}" for advice in report["advice"])
    if report["rows"] is None and report["call"]:
        yield f"read it: {report['call']}"


def _source_lines(report: Report) -> Iterator[str]:
    yield f"rows:    {report['rows']:,}"
    yield "schema:  {"
    yield from (f"    {name!r}: {spec}," for name, spec in report["schema"].items())
    yield "}"
    if report["on_request"]:
        yield f"by name: {listing(report['on_request'])}"
    yield from (f"meaning: {name}: {said}" for name, said in report["meanings"].items())
    for storage in report["storage"]:
        yield f"storage: {_describe(storage)}"
    if not report["slow_paths"]:
        yield "path:    native"
    yield from (f"path:    slow: {reason}" for reason in report["slow_paths"])


def _content_lines(report: Report) -> Iterator[str]:
    tables: dict[tuple[str | None, int, int], list[Report]] = {}
    for entry in report["contents"]:
        tables.setdefault((entry["key"], entry["rows"], entry["files"]), []).append(entry)
    for (key, rows, files), entries in tables.items():
        frame = "" if key is None else f"frame {key!r}, "
        yield f"holds:   {frame}{counted(rows, 'row')} in {counted(files, 'file')}"
        yield from (f"    {entry['column']!r}: {entry['spec']}" for entry in entries)


def _parts(source: Source) -> list[Part]:
    sources = (source, *source._ancestors)
    return [part for s in sources if isinstance(s, ArraySource) for part in s._tables]


def _storage(source: Source) -> list[dict[str, Any]]:
    """Each way in which columns are stored, with those that are."""
    ways: dict[tuple[Any, ...], dict[str, None]] = {}
    for way in source._storage():
        ways.setdefault(way[1:], {})[way.column] = None
    return [
        {"columns": list(names), "compression": codecs, "chunk_shape": shape, "chunk_bytes": count}
        for (codecs, shape, count), names in ways.items()
    ]


def _describe(storage: dict[str, Any]) -> str:
    text = " + ".join(storage["compression"]) or "uncompressed"
    if storage["chunk_shape"]:
        text += f", in chunks of {storage['chunk_shape']} ({size(storage['chunk_bytes'])})"
    names = storage["columns"]
    return f"{text}: {', '.join(names) if len(names) <= 6 else counted(len(names), 'column')}"


def _meanings(source: Source) -> dict[str, str]:
    said: dict[str, str] = {}
    for name in source.schema:
        with contextlib.suppress(SchemaError):  # The advice has that.
            said |= {name: str(meaning) for name, meaning in source._meanings([name]).items()}
    return said


def _advice(source: Source) -> list[str]:
    """What a shuffling loader would warn of."""
    if not source.schema:
        return []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            Loader(for_numpy(source.select(list(source.schema))), 256, shuffle=True, world_size=1)
        except (SchemaError, ValueError) as error:  # The files disagree, or shuffle badly.
            return [str(error)]
    return [str(warning.message) for warning in caught]
