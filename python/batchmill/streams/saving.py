"""`save`: a stream is cut into parts, which any number of processes write, each at most once.

Parts are made below `_staging`, which keeps the folder from opening as data. Once all are there,
one process moves their files up, writes `_SUCCESS` and clears away the rest. Steps can be redone.
"""

import contextlib
import fcntl
import functools
import glob
import itertools
import json
import os
import re
import shutil
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

from batchmill.base.progress import with_progress
from batchmill.errors import UnsupportedError
from batchmill.formats.tables.sources import ARROW_EXTENSIONS, Arrow
from batchmill.sources.source import Source
from batchmill.storage.drafts import mode_for_derived, write_whole
from batchmill.storage.urls import is_url
from batchmill.streams.arrow_files import identity_in, write_batches
from batchmill.streams.cache import FileCache
from batchmill.streams.epochs import Bookmark
from batchmill.streams.stage import Stage

VERSION = 1
_ROWS_IN_PART, _FEWEST_PARTS, _MOST_PARTS = 100_000, 16, 4096
_IDENTITY = "[0-9a-f]{32}"


def save(stage: Stage, folder: str, key: object) -> Source:
    if stage.endless:
        raise ValueError("a stream without an end cannot be saved")
    if is_url(folder):
        raise ValueError("save writes to a folder on a file system. Upload that afterwards")
    job = _Job(stage.whole(), os.path.expanduser(folder).rstrip("/"), key)
    while not job.is_finished():
        os.makedirs(job.folder, exist_ok=True)
        with _locked(f"{job.folder}/.lock", fcntl.LOCK_SH):
            if not job.is_finished():
                job.write_parts()
        with _locked(f"{job.folder}/.lock", fcntl.LOCK_EX):
            if job.is_finished() or job.commit():
                job.clear_away()
                break
    return Arrow(job.folder)


class _Job:
    def __init__(self, stage: Stage, folder: str, key: object) -> None:
        self.folder, self._stage = folder, stage
        self._identity = FileCache(stage, folder, key).identity()
        self._staging = f"{folder}/_staging/{self._identity}"
        self._steps = stage.length() or 0
        self._parts = [range(0)]  # Of steps. This one stands for all that there may be.
        if stage.resumable and not (stage.cuts_short or stage.repeats) and self._steps:
            wanted = self._steps * stage.rows_per_item() // _ROWS_IN_PART
            size = -(-self._steps // min(max(wanted, _FEWEST_PARTS), _MOST_PARTS))
            self._parts = [range(self._steps)[n : n + size] for n in range(0, self._steps, size)]

    def is_finished(self) -> bool:
        said = self._said()
        return said.get("identity") == self._identity and said["files"] == self._sizes()

    def _said(self) -> dict[str, Any]:
        """What the last `save` that finished here has noted."""
        try:
            with open(f"{self.folder}/_SUCCESS", "rb") as file:
                said = dict(json.load(file))
        except (FileNotFoundError, ValueError):
            return {}
        if said.get("version", VERSION) > VERSION:
            raise UnsupportedError(f"{self.folder} was saved by a newer batchmill")
        return said

    def write_parts(self) -> None:
        """First those that nobody is writing, and then those that somebody has left."""
        self._own_files()
        os.makedirs(self._staging, exist_ok=True)
        steps = self._write(fcntl.LOCK_NB), self._write(0)
        for _ in with_progress(itertools.chain(*steps), self._steps, "Saving", "batch"):
            pass

    def _write(self, patience: int) -> Iterator[None]:
        items, step = self._items(0), 0
        try:
            for number, part in enumerate(self._parts):
                place = f"{self._staging}/{number:05}"
                with _locked(f"{place}.lock", fcntl.LOCK_EX | patience) as is_ours:
                    if not is_ours or os.path.exists(place):
                        continue
                    if step != part.start:
                        items.close()
                        items = self._items(part.start)
                    shutil.rmtree(f"{place}.partial", ignore_errors=True)
                    os.mkdir(f"{place}.partial")
                    is_last = number + 1 == len(self._parts)
                    own = items if is_last else itertools.islice(items, len(part))
                    yield from write_batches(own, f"{place}.partial", self._identity, self._mode)
                    os.rename(f"{place}.partial", place)
                    step = part.stop
        finally:
            items.close()

    def _items(self, step: int) -> Generator[Any, None, None]:
        self._stage.settle()
        cursor = replace(self._stage.root.locate(Bookmark()), step=step)
        with contextlib.closing(self._stage.items(cursor)) as items:
            yield from (item for item, _ in items)

    def commit(self) -> bool:
        """Gives false if a part has been cleared away meanwhile."""
        if not all(os.path.isdir(f"{self._staging}/{n:05}") for n in range(len(self._parts))):
            return False
        if not os.path.exists(plan := f"{self._staging}/plan"):
            own = sorted(glob.glob("?????/*.arrow", root_dir=self._staging))
            if not own:
                shutil.rmtree(self._staging)
                raise ValueError("the stream has no batches, so there is nothing to save")
            earlier = self._own_files()
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self.folder}/_SUCCESS")
            for name in earlier:
                os.unlink(f"{self.folder}/{name}")
            for other in self._stagings():  # What they have moved up is gone.
                if other != self._staging:
                    shutil.rmtree(other)
            write_whole(plan, [json.dumps(own).encode()], self._mode)
        with open(plan, "rb") as file:
            staged = json.load(file)
        for number, name in enumerate(staged):
            with contextlib.suppress(FileNotFoundError):
                final = f"part-{number:05}-of-{len(staged):05}.arrow"
                os.rename(f"{self._staging}/{name}", f"{self.folder}/{final}")
        if len(sizes := self._sizes()) != len(staged):
            shutil.rmtree(self._staging)
            return False
        said = {"version": VERSION, "identity": self._identity, "files": sizes}
        write_whole(f"{self.folder}/_SUCCESS", [json.dumps(said).encode()], self._mode)
        return True

    def clear_away(self) -> None:
        shutil.rmtree(self._staging, ignore_errors=True)
        with contextlib.suppress(OSError):
            os.rmdir(f"{self.folder}/_staging")

    def _stagings(self) -> list[str]:
        names = os.listdir(f"{self.folder}/_staging")
        return [f"{self.folder}/_staging/{name}" for name in names if re.fullmatch(_IDENTITY, name)]

    def _sizes(self) -> dict[str, int]:
        names = glob.glob("**/*", root_dir=self.folder, recursive=True)
        data = (n for n in names if re.fullmatch(rf"(?i)(?!_staging/).*\.({ARROW_EXTENSIONS})", n))
        return {name: os.path.getsize(f"{self.folder}/{name}") for name in data}

    def _own_files(self) -> list[str]:
        """Those of any earlier `save`. Raises if the folder has other Arrow files."""
        names, listed = list(self._sizes()), self._said().get("files", ())
        for name in names:
            is_part = re.fullmatch(r"part-\d+-of-\d+\.arrow", name)
            if not is_part or not (name in listed or identity_in(f"{self.folder}/{name}")):
                raise FileExistsError(
                    f"{self.folder}/{name} was not written by save, and would be read with what "
                    "is. Choose another folder"
                )
        return names

    @functools.cached_property
    def _mode(self) -> int:
        return mode_for_derived(self._stage.root.paths(), self.folder)


@contextlib.contextmanager
def _locked(path: str, how: int) -> Iterator[bool]:
    """Gives false if it does not wait, and another has the lock."""
    with open(path, "a+b") as file:
        try:
            fcntl.flock(file, how)
        except BlockingIOError:
            yield False
        else:
            try:
                yield True
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # A forked child may have it open too.
