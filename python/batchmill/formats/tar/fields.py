"""Which members the rows of some archives have, and whether those are the rows that were meant."""

from typing import NamedTuple

from batchmill import _core
from batchmill.errors import SchemaError, UnsupportedError
from batchmill.sources.bare import Skipped
from batchmill.sources.records.source import IndexedFile

_LINKS = "some members are links, which are not read"


class Fields(NamedTuple):
    """The names that follow the rows' keys."""

    places: dict[str, str]  # Of each, the first file that has it.
    partial: set[str]  # Those that some rows lack.
    uncounted: set[str]  # Those of which a published index does not say that.
    skipped: list[Skipped]

    def check_dots(self) -> None:
        """Such as 22.05.png and 22.06.png would be one row, with the fields 05.png and 06.png."""
        by_extension: dict[str, list[str]] = {}
        for name in sorted(self.places):
            by_extension.setdefault(extension(name), []).append(name)
        for names in by_extension.values():
            if len(names) > 1 and self.partial.issuperset(names):
                raise SchemaError(
                    f"{self.places[max(names, key=len)]}: some rows have a member {names[0]!r} and "
                    f"some {names[-1]!r}. A row's name ends at its first dot, so if the names have "
                    "dots of their own, pack them again without. Otherwise list the columns="
                )


def fields_of(files: list[IndexedFile], skip: bool) -> Fields:
    own = {file: _fields_in(file) for file in files}
    places = {name: file.path for file in reversed(files) for name in own[file]}
    fields = Fields(places, set(), set(), [])
    for file in files:
        findings = set(file.index.findings)
        if _core.TAR_HAS_LINKS in findings:
            if not skip:
                raise UnsupportedError(
                    f"{file.path}: {_LINKS}. Pack it again with tar --dereference "
                    '--hard-dereference, or leave them out with on_error="skip"'
                )
            fields.skipped.append(Skipped(file.path, _LINKS))
        unsure = {name for name in own[file] if _core.TAR_IN_EVERY_ROW + name not in findings}
        if unsure and _core.TAR_HAS_KEYS_APART in findings:
            raise SchemaError(
                f"{file.path}: members of one name lie apart, and so would make several rows. Pack "
                "it again with tar --sort=name"
            )
        if file.index.records:
            fields.partial.update(places.keys() - own[file])
            (fields.partial if _core.TAR_IN_EVERY_ROW in findings else fields.uncounted).update(
                unsure
            )
    return fields


def extension(name: str) -> str:
    return name.rpartition(".")[2]


def _fields_in(file: IndexedFile) -> set[str]:
    return {finding for finding in file.index.findings if not finding.startswith("/")}
