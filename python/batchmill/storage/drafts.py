"""Writing a file so that it appears whole or not at all, and no more readable than it should be."""

import contextlib
import os
import stat
from collections.abc import Iterable
from typing import Any, Self

PRIVATE = 0o600


class Draft:
    """A hidden file beside `path`, which takes that name at `commit`.

    It allows no more than `mode` does. In place of another file it allows what that one did, and
    otherwise what the umask leaves. Only the process that made it can write or remove it.
    """

    def __init__(self, path: str, mode: int = 0o666) -> None:
        self.path, self._owner = path, os.getpid()
        self._hidden = f"{hidden_prefix(path)}{os.urandom(8).hex()}.partial"
        replaced = os.stat(path) if os.path.exists(path) else None
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        self.file = os.fdopen(os.open(self._hidden, flags, PRIVATE if replaced else mode), "wb")
        if replaced:
            try:
                os.fchown(self.file.fileno(), -1, replaced.st_gid)
            except OSError:
                mode &= ~stat.S_IRWXG  # Those rights were another group's.
            with contextlib.suppress(OSError):  # Some file systems have no modes.
                os.fchmod(self.file.fileno(), replaced.st_mode & mode)

    @property
    def is_ours(self) -> bool:
        return self._owner == os.getpid()

    def write(self, pieces: Iterable[Any]) -> None:
        self.file.writelines(pieces)
        self.file.flush()  # Or a forked child would write the buffered bytes again.

    def commit(self) -> None:
        os.replace(self._hidden, self.path)

    def close(self) -> None:
        """Removes it, unless it was committed."""
        if self.is_ours:
            with contextlib.suppress(OSError):
                os.unlink(self._hidden)
        with contextlib.suppress(OSError):
            self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def hidden_prefix(path: str) -> str:
    """How the drafts of that path are named, so that no glob over the folder reads one."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:60]}.")


def write_whole(path: str, pieces: Iterable[Any], mode: int) -> None:
    with Draft(path, mode) as draft:
        draft.write(pieces)
        draft.commit()


def mode_for_derived(paths: Iterable[str], folder: str) -> int:
    """For a new file in that folder, which holds some of what these files do."""
    own = os.stat(folder)
    group = own.st_gid if own.st_mode & stat.S_ISGID else os.getegid()
    mode = 0o666
    for path in paths:
        if not os.path.exists(path):  # It is remote, and who may read it is not known.
            return PRIVATE
        status = os.stat(path)
        is_for_group = status.st_gid == group or status.st_mode & stat.S_IROTH
        mode &= status.st_mode & (0o777 if is_for_group else ~stat.S_IRWXG)
    return mode | PRIVATE
