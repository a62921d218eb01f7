"""Indexes kept on disk. They are disposable: whatever goes wrong here only costs time."""

import contextlib
import fcntl
import os
from collections.abc import Iterator

from batchmill import _core
from batchmill.base.digest import digest
from batchmill.errors import CorruptDataError

_SAMPLED = 4096


def cache_folder() -> str:
    if chosen := os.environ.get("BATCHMILL_CACHE"):
        return chosen
    import platformdirs

    return platformdirs.user_cache_dir("batchmill")


class CacheEntry:
    """The place for one file's index under some options. A newer index replaces an older one."""

    def __init__(self, file: _core.File, options: object) -> None:
        name = digest(os.path.realpath(file.location), options)
        self._path = os.path.join(cache_folder(), f"{name}.index")
        with open(file.location, "rb", buffering=0) as data:
            status = os.fstat(data.fileno())
            head = data.read(_SAMPLED)
            tail = os.pread(data.fileno(), _SAMPLED, max(0, file.size - _SAMPLED))
        # Tools can restore the modification time, but not the change time.
        facts = (file.version[1:], status.st_ino, status.st_ctime_ns, _core.crc32c(head + tail))
        self._key = digest(name, facts).encode()

    def load(self) -> _core.RecordIndex | None:
        try:
            return _core.load_index(_core.File(os.fsencode(self._path)), self._key)
        except (OSError, CorruptDataError):
            return None

    def store(self, index: _core.RecordIndex) -> None:
        partial = f"{self._path}.{os.urandom(6).hex()}"
        try:
            with contextlib.suppress(OSError):
                with open(partial, "xb") as out:
                    out.write(index)
                    out.write(self._key)
                os.replace(partial, self._path)
        finally:
            _remove(partial)

    @contextlib.contextmanager
    def claim(self) -> Iterator[bool]:
        """Gives False if another process is indexing this file. Death ends a claim."""
        lock_path = f"{self._path}.lock"
        with contextlib.ExitStack() as held:
            claimed = True
            try:
                os.makedirs(os.path.dirname(lock_path), exist_ok=True)
                lock = held.enter_context(open(lock_path, "ab"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held.callback(_remove, lock_path)
            except BlockingIOError:
                claimed = False
            except OSError:
                pass  # No folder or no locks here, so every process does its own work.
            yield claimed


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
