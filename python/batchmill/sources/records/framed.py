"""A format whose files have no table of their records, and so are indexed."""

from collections.abc import Callable
from typing import NamedTuple

from batchmill import _core
from batchmill.sources.findings import Findings
from batchmill.storage.access import file_at
from batchmill.storage.signatures import other_format


class Framed(NamedTuple):
    reader: str  # As signatures name it.
    tag: str  # As a published index does.
    framing: Callable[[], _core.Framing]
    unparsed: dict[str, object]  # The options that open it without a look at the records.

    def check(self, path: str, found: Findings, stop: _core.Stop) -> None:
        if other := other_format(file := file_at(path), self.reader):
            return found.fault(other)
        for damage in _core.scan(file, self.framing(), True, stop).damage:
            found.fault(damage.replace(" left out)", " lost)"))
