"""The sources whose files have no table of their records, and so are indexed."""

from collections.abc import Callable
from typing import NamedTuple

from batchmill import _core
from batchmill.formats.open import Opener
from batchmill.formats.tar.source import Tar
from batchmill.formats.tfrecord.source import TFRecord
from batchmill.storage import manifest


class Framed(NamedTuple):
    reader: str  # As signatures name it.
    tag: str  # As a published index does.
    framing: Callable[[], _core.Framing]
    unparsed: dict[str, object]  # The options that open it without a look at the records.


FRAMED: dict[Opener, Framed] = {
    TFRecord: Framed("TFRecord", "", lambda: _core.tfrecord_framing(None, True), {"raw": True}),
    Tar: Framed("Tar", manifest.TAR, _core.tar_framing, {"columns": ["__key__"]}),
}
