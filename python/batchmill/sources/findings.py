"""What `batchmill verify` has found in one file."""

import contextlib
from collections.abc import Iterator

from batchmill.errors import Error

UNDECODED = "which --images and --audio decode"


class Findings:
    """Sentences about one file, each once and in order."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.faults: dict[str, None] = {}
        self.unchecked: dict[str, None] = {}

    def fault(self, text: str) -> None:
        self.faults[text if text.startswith(self.path) else f"{self.path}: {text}"] = None

    @contextlib.contextmanager
    def going_on(self) -> Iterator[None]:
        """Notes what the block raises about the file. Damage may well look unsupported."""
        try:
            yield
        except (Error, OSError) as error:
            self.fault(str(error))
