"""From what the user names to the list of files."""

import errno
import fnmatch
import glob
import os
import re
from collections.abc import Iterable
from typing import TypeAlias

from batchmill.base.messages import warn
from batchmill.storage.shards import shard_doubts, split_doubts

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")
_SHARDS = re.compile(r"(.+)@([1-9][0-9]*)(\..*)?")
# What jobs, indexers and copying tools leave beside data.
_SIDE_FILE = re.compile(
    r"\..*|_(SUCCESS|metadata|common_metadata|started_.*|committed_.*)"
    r"|.*\.(crc|idx|index|tfindex|tfidx|(md5|sha1|sha256|sha512)(sum)?|lock|aria2|dvc)"
    r"|(MD5|SHA1|SHA256|SHA512)SUMS|Thumbs\.db|desktop\.ini|.*(_\$folder\$|:Zone\.Identifier)"
)
# Where Hadoop, Spark, Hive, Beam, TFDS and copying tools keep what is not yet committed.
_UNCOMMITTED = re.compile(
    r"_temporary|_staging|__magic.*|_(task_)?tmp\..*|beam-temp-.*|\.temp-beam.*"
    r"|\.(spark-|hive-)?staging.*|incomplete\.\w+_.*|.*\.incomplete\w*"
    r"|.*\.(_COPYING_|gstmp|crdownload|inprogress)"
)
_DOCUMENT = re.compile(r"(README|LICEN[CS]E)(\..*)?|.*\.(json|md|txt|ya?ml|pbtxt)")


def expand_paths(paths: Paths, *, text_is_data: bool = False, apart: bool = False) -> list[str]:
    """Every file named by a path, glob, directory or shard spec, or by a list of those.

    Globs and directories leave out side files and uncommitted output, and documents too unless
    `text_is_data`. They warn of missing shards and, unless the files are to be read `apart`, of
    several splits.
    """
    files = []
    patterns: dict[str, str | None] = {}
    for path in _listed(paths):
        found, pattern = _expand(path, text_is_data)
        files += found
        patterns |= dict.fromkeys(found, pattern)
        for doubt in split_doubts(path, found) if pattern and not apart else ():
            warn(doubt)
    for doubt in shard_doubts(patterns) if any(patterns.values()) else ():
        warn(doubt)
    return files


def _listed(paths: Paths) -> list[str]:
    if isinstance(paths, str | bytes | os.PathLike):
        return [os.fsdecode(paths)]
    if not isinstance(paths, Iterable):
        raise TypeError(f"paths must be a path or a list of paths, not {type(paths).__name__}")
    named = [os.fsdecode(path) for path in paths]
    if not named:
        raise FileNotFoundError(errno.ENOENT, "The list of paths is empty")
    if isinstance(paths, set | frozenset):
        named.sort()  # A set's order differs between processes.
    return named


def _expand(path: str, text_is_data: bool) -> tuple[list[str], str | None]:
    """The files, and the pattern that their names matched unless they were named outright."""
    if os.path.isfile(path):
        return [path], None
    if not os.path.exists(path):
        path = os.path.expanduser(path)
    if os.path.isdir(path):
        files = _data_files(
            _committed([entry.path for entry in os.scandir(path)], path), text_is_data
        )
        if not files:
            advice = "No data file in this directory (for those below it, use a glob with **)"
            raise FileNotFoundError(errno.ENOENT, advice, path)
        return files, "*"
    if os.path.exists(path):
        return [path], None
    if _URL.match(path):
        raise ValueError(
            f"{path} is a URL, and batchmill maps local files. Mount the bucket (with gcsfuse or "
            "mountpoint-s3, say) or copy the files to a local disk, and pass that path"
        )
    if shards := _SHARDS.fullmatch(os.path.basename(path)):
        return _shard_files(os.path.dirname(path), shards[1], int(shards[2]), shards[3] or ""), None
    matches = _committed(_glob(path), path)
    # A pattern that matches nothing else means its side files.
    files = _data_files(matches, text_is_data) or sorted(filter(os.path.isfile, matches))
    if not files:
        cause = "No file matches" if glob.has_magic(path) else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, cause, path)
    return files, os.path.basename(path)


def _committed(paths: list[str], given: str) -> list[str]:
    """Without the uncommitted output that `given` does not ask for by name."""
    asked = [part for part in given.split(os.sep) if _UNCOMMITTED.fullmatch(part)]
    kept, places = [], set()
    for path in paths:
        parts = path.split(os.sep)
        for depth, part in enumerate(parts):
            if _UNCOMMITTED.fullmatch(part) and not any(
                part == name or fnmatch.fnmatchcase(part, name) for name in asked
            ):
                places.add(os.sep.join(parts[: depth + 1]))
                break
        else:
            kept.append(path)
    for place in sorted(places):
        if not os.path.exists(os.path.join(os.path.dirname(place), "_SUCCESS")):
            warn(
                f"Left out {place}, which is uncommitted. The job or copy that wrote it is running "
                "or has failed, so rows may be missing. If it is a leftover, delete it"
            )
            break
    return kept


def _data_files(paths: list[str], text_is_data: bool) -> list[str]:
    def is_data(path: str) -> bool:
        name = os.path.basename(path)
        if _SIDE_FILE.fullmatch(name) or (not text_is_data and _DOCUMENT.fullmatch(name)):
            return False
        return not os.path.isdir(path)  # A broken link stays, to be reported as missing.

    return sorted(filter(is_data, paths))


def _glob(pattern: str) -> list[str]:
    """Takes the folders that exist as they are spelled, brackets and all."""
    folder = os.path.dirname(pattern)
    while folder != os.path.dirname(folder) and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return list(set(glob.glob(glob.escape(folder) + pattern[len(folder) :], recursive=True)))


def _shard_files(folder: str, base: str, count: int, suffix: str) -> list[str]:
    width = max(5, len(str(count)))
    files = []
    for shard in range(count):
        path = os.path.join(folder, f"{base}-{shard:0{width}}-of-{count:0{width}}{suffix}")
        if not os.path.exists(path):
            raise FileNotFoundError(errno.ENOENT, f"Shard {shard} of {count} is missing", path)
        files.append(path)
    return files
