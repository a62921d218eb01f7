"""Finds all the damage in a file of `Arrays`."""

from batchmill import _core
from batchmill.formats.arrays import file_columns
from batchmill.sources.arrays.checks import check_columns
from batchmill.sources.findings import Findings
from batchmill.storage.access import file_at
from batchmill.storage.checksums import compare
from batchmill.storage.files import OpenFile
from batchmill.storage.zip import zip_member, zip_members


def check_arrays(path: str, found: Findings, stop: _core.Stop) -> None:
    with OpenFile(file := file_at(path)) as data:
        if data.at(0, 2) != b"PK":
            check_columns(file_columns(data).values(), file.path, 1, found, stop)
            return
        for name, member in zip_members(data).items():
            with found.going_on():
                compare([zip_member(data, member)], stop, f"{file.path}, member {name!r}")
        if not found.faults:
            file_columns(data)
