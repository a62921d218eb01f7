"""What names say: which files are data, and which ones a range or a shard spec stands for."""

import fnmatch
import glob
import itertools
import math
import os
import re
from collections.abc import Callable
from typing import NamedTuple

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
_NOTICE = re.compile(
    r"(README|LICEN[CS]E|COPYING|CITATION|CHANGELOG|NOTICE)([-_.].*)?"
    r"|(?i:readme(\..*)?|licen[cs]e(\.(md|txt|rst))?)"
)
_DOCUMENT = re.compile(r".*\.(json|md|txt|ya?ml|pbtxt)")
_BRACES = re.compile(r"\{(\d+\.\.\d+|[^{},]*(?:,[^{},]*)+)\}")
_MOST_NAMES = 1 << 22


def _is_local_file(path: str) -> bool:
    """A broken link is one, so that it is reported as missing."""
    return os.path.isfile(path) or (os.path.lexists(path) and not os.path.isdir(path))


class Matches(NamedTuple):
    """The files and folders that one path stands for."""

    paths: list[str]
    pattern: str | None = None  # What their names matched, unless they were named outright.
    is_file: Callable[[str], bool] = _is_local_file
    is_folder: bool = False

    @classmethod
    def joined(cls, many: list["Matches"]) -> "Matches":
        first = next((each for each in many if each.pattern), many[0])
        return first._replace(paths=[path for each in many for path in each.paths], is_folder=False)

    def data_files(self, given: str, text_is_data: bool) -> list[str]:
        """Without folders, side files and uncommitted output, if there was a pattern."""
        if self.pattern is None:
            return self.paths

        def is_data(path: str) -> bool:
            is_about_data = is_notice(path) if text_is_data else is_document(path)
            is_beside_data = is_side_file(os.path.basename(path))
            return not (is_about_data or is_beside_data) and self.is_file(path)

        committed = self._committed(given)
        files = sorted(filter(is_data, committed))
        # A pattern that matches nothing else means its side files.
        return files if files or self.is_folder else sorted(filter(self.is_file, committed))

    def _committed(self, given: str) -> list[str]:
        """Without the uncommitted output that `given` does not ask for by name."""
        asked = [part for part in given.split(os.sep) if _UNCOMMITTED.fullmatch(part)]
        kept, places = [], set()
        for path in self.paths:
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
            if not self.is_file(os.path.join(os.path.dirname(place), "_SUCCESS")):
                raise ValueError(
                    f"{place} is uncommitted: the job or copy that writes it is running or has "
                    "failed, so rows may be missing. If it is a leftover, delete it. To read the "
                    "others as they are, pass them as a list"
                )
        return kept


def is_side_file(name: str) -> bool:
    return _SIDE_FILE.fullmatch(name) is not None


def is_notice(path: str) -> bool:
    """Whether it is a README or the like, which is no data even among texts."""
    return _NOTICE.fullmatch(os.path.basename(path)) is not None


def is_document(path: str) -> bool:
    return is_notice(path) or _DOCUMENT.fullmatch(os.path.basename(path)) is not None


def spelled_out(path: str) -> str:
    """What it has in braces."""
    return " ".join(_BRACES.findall(path))


def fixed_part(pattern: str) -> str:
    """The folder above its first wildcard or range."""
    while glob.has_magic(pattern := os.path.dirname(pattern)) or spelled_out(pattern):
        if os.path.isdir(pattern):
            break
    return pattern


def names_in(path: str) -> list[str]:
    """What its braces or its shard spec stand for, in order. Nothing, if it has neither."""
    pieces = _BRACES.split(path)
    if len(pieces) > 1:
        choices = [_choices(piece) if at % 2 else [piece] for at, piece in enumerate(pieces)]
        _check_count(math.prod(map(len, choices)))
        return list(map("".join, itertools.product(*choices)))
    folder, slash, name = path.rpartition("/")
    if not (shards := _SHARDS.fullmatch(name)):
        return []
    _check_count(count := int(shards[2]))
    base, width = folder + slash + shards[1], max(5, len(str(count)))
    return [f"{base}-{n:0{width}}-of-{count:0{width}}{shards[3] or ''}" for n in range(count)]


def _choices(inside: str) -> list[str]:
    if "," in inside:
        return inside.split(",")
    ends = inside.split("..")
    first, last = map(int, ends)
    _check_count(abs(last - first))
    width = max(map(len, ends)) if any(len(end) > 1 and end[0] == "0" for end in ends) else 0
    step = 1 if first <= last else -1
    return [f"{number:0{width}}" for number in range(first, last + step, step)]


def _check_count(count: int) -> None:
    if count > _MOST_NAMES:
        raise ValueError(f"a range of names may stand for at most {_MOST_NAMES:,} files")
