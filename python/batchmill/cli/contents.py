"""Lists what array files hold when they do not open as one source."""

from batchmill.cli.printing import Report
from batchmill.errors import CorruptDataError
from batchmill.formats.catalog import Format
from batchmill.sources.arrays.agreement import omitted
from batchmill.sources.arrays.entries import Unreadable
from batchmill.storage.access import file_at


def survey(kind: Format, paths: list[str], key: str | None, skip: bool) -> Report:
    """Each column once for each of its specs, with the rows and the files that it has so."""
    contents: dict[tuple[str | None, str, str], Report] = {}
    unreadable: dict[str, str] = {}
    skipped = []
    for path in paths:
        try:
            tables = list(kind.contents(file_at(path), key) if kind.contents else ())
        except CorruptDataError as error:
            if not skip:
                raise
            skipped.append({"path": path, "reason": str(error)})
            continue
        for frame, part in tables:
            if isinstance(part, str):
                unreadable.setdefault(str(frame), part)
                continue
            for name, entry in part.columns.items():
                if isinstance(entry, Unreadable):
                    if entry.missed:
                        place = path if frame is None else f"{path}, frame {frame!r}"
                        label = name if frame is None else f"{frame}/{name}"
                        unreadable.setdefault(label, omitted(place, name, entry).reason)
                    continue
                spec = repr(entry.spec)
                first = {"key": frame, "column": name, "spec": spec, "rows": 0, "files": 0}
                found = contents.setdefault((frame, name, spec), first)
                found["rows"] += entry.rows
                found["files"] += 1
    return {"contents": list(contents.values()), "unreadable": unreadable, "skipped": skipped}
