"""From what the user names to the list of files."""

import errno
import glob
import os
import re
from collections.abc import Iterable
from typing import TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")
_SHARDS = re.compile(r"(.+)@([1-9][0-9]*)(\..*)?")
# What jobs, indexers and copying tools leave beside data.
_SIDE_FILE = re.compile(
    r"\..*|_(SUCCESS|metadata|common_metadata|started_.*|committed_.*)"
    r"|.*\.(crc|idx|index|tfindex|md5|sha256|lock)"
)
_DOCUMENT = re.compile(r"(README|LICEN[CS]E)(\..*)?|.*\.(json|md|txt|ya?ml|pbtxt)")


def expand_paths(paths: Paths, *, text_is_data: bool = False) -> list[str]:
    """Every file named by a path, glob, directory or shard spec, or by a list of those.

    Globs and directories leave out side files, and documents too unless `text_is_data`.
    """
    if isinstance(paths, str | bytes | os.PathLike):
        return _expand(os.fsdecode(paths), text_is_data)
    if not isinstance(paths, Iterable):
        raise TypeError(f"paths must be a path or a list of paths, not {type(paths).__name__}")
    named = [os.fsdecode(path) for path in paths]
    if not named:
        raise FileNotFoundError(errno.ENOENT, "The list of paths is empty")
    if isinstance(paths, set | frozenset):
        named.sort()  # A set's order differs between processes.
    return [file for path in named for file in _expand(path, text_is_data)]


def _expand(path: str, text_is_data: bool) -> list[str]:
    if os.path.isfile(path):
        return [path]
    if not os.path.exists(path):
        path = os.path.expanduser(path)
    if os.path.isdir(path):
        files = _data_files([entry.path for entry in os.scandir(path)], text_is_data)
        if not files:
            advice = "No data file in this directory (for those below it, use a glob with **)"
            raise FileNotFoundError(errno.ENOENT, advice, path)
        return files
    if os.path.exists(path):
        return [path]
    if _URL.match(path):
        raise ValueError(
            f"{path} is a URL, and batchmill maps local files. Mount the bucket (with gcsfuse or "
            "mountpoint-s3, say) or copy the files to a local disk, and pass that path"
        )
    if shards := _SHARDS.fullmatch(os.path.basename(path)):
        return _shard_files(os.path.dirname(path), shards[1], int(shards[2]), shards[3] or "")
    matches = _glob(path)
    # A pattern that matches nothing else means its side files.
    files = _data_files(matches, text_is_data) or sorted(filter(os.path.isfile, matches))
    if not files:
        cause = "No file matches" if glob.has_magic(path) else os.strerror(errno.ENOENT)
        raise FileNotFoundError(errno.ENOENT, cause, path)
    return files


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
