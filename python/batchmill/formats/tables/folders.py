"""Which files of a folder are a table's: those of a split, in any partition, and no others."""

import contextlib
import errno
import json
import os
import re
from typing import NamedTuple
from urllib.parse import unquote

from batchmill.base.messages import listing
from batchmill.errors import CorruptDataError, UnsupportedError
from batchmill.storage.access import Access, is_remote
from batchmill.storage.names import fixed_part, is_document
from batchmill.storage.paths import Paths, expand_paths, is_folder, listed, read_whole
from batchmill.storage.shards import (
    check_copies,
    check_shards,
    check_splits,
    is_split,
    refuse_splits,
    splits_in,
)
from batchmill.storage.urls import shown

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_SHARD = re.compile(r"(.+?)-\d{5}-of-\d{5}\b.*")  # As Hugging Face names them, after their split.
_ABOUT = ("state.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json")
_LOGS = {
    "Delta Lake": (re.compile(r"(.*/)?_delta_log/.*"), "deltalake.DeltaTable(folder).file_uris()"),
    "Iceberg": (
        re.compile(r"(.*/)?metadata/.*\.metadata\.json"),
        "pyiceberg's table.scan().plan_files()",
    ),
}


class TableFiles(NamedTuple):
    paths: list[str]
    root: str  # The folder that they were looked for in, without its slash.


def table_files(paths: Paths, split: str | None, access: Access, usual: str) -> TableFiles:
    """Folders are searched to any depth. `usual` matches the extensions of the format's files."""
    given = [path if is_remote(path) else getattr(path, "url", path) for path in listed(paths)]
    found: dict[str, list[str]] = {}
    roots, in_folders = [], set()
    for path in given if len(given) < 100 else ():  # More are files, and are looked up at once.
        if not is_remote(path) and is_folder(path, access):
            roots.append(os.path.expanduser(path).rstrip("/"))
            found[path] = _in_folder(roots[-1], split, access, usual)
            in_folders.update(found[path])
    if not found:
        is_text = bool(re.fullmatch(usual, "json"))
        files = expand_paths(given, access, apart=split is not None, text_is_data=is_text)
        data = set(_without_documents(files)) | set(given)
        files = [path for path in files if path in data]
        above = [fixed_part(shown(path)) for path in given]
        root = os.path.commonpath(above if len({p[:1] == "/" for p in above}) == 1 else [""])
        return TableFiles(files if split is None else _of_split(files, root, split), root)
    for path in given:
        if path not in found:
            found[path] = expand_paths(path, access)
            roots.append(fixed_part(shown(path)))
    check_copies(found, in_folders)
    return TableFiles([path for each in given for path in found[each]], os.path.commonprefix(roots))  # noqa: RUF071


def all_files(paths: list[str], access: Access, usual: str) -> list[str]:
    """Those of every split, for work on each file by itself."""
    found = []
    for path in paths:
        if not is_remote(path) and is_folder(url := getattr(path, "url", path), access):
            found += _data_in(os.path.expanduser(url).rstrip("/"), access, usual)[0]
        else:
            found += expand_paths(getattr(path, "url", path), access, apart=True, copies=True)
    return found


def partitions(paths: list[str], root: str) -> list[dict[str, str | int | None]]:
    """What the `key=value` folders below the root say of each file."""
    said: list[dict[str, str | int | None]] = []
    for path in paths:
        parts = (part.partition("=") for part in _below(path, root).split("/")[:-1])
        said.append(
            {unquote(k): None if v == _NO_PARTITION else unquote(v) for k, _, v in parts if k and _}
        )
    for key in {key for each in said for key in each}:
        own = [each for each in said if each.get(key) is not None]
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(each[key])) for each in own):
            for each in own:
                each[key] = int(str(each[key]))
    return said


def _below(path: str, root: str) -> str:
    return os.path.normpath(path).removeprefix(os.path.normpath(root)).lstrip("/")


def _data_in(root: str, access: Access, usual: str) -> tuple[list[str], dict[str, str]]:
    """Also the states of saved data sets there, by their names below it."""
    everything = expand_paths(f"{root}/**/*", access, text_is_data=True, apart=True, whole=False)
    names = {_below(path, root): path for path in everything}
    for kind, (pattern, lister) in _LOGS.items():
        if any(map(pattern.fullmatch, names)):
            raise UnsupportedError(
                f"{shown(root)}: it is a {kind} table, whose folder also holds files that are no "
                f"longer in it. Pass a list of the live ones, from {lister}"
            )
    states = [name for name in names if os.path.basename(name) == "state.json"]
    saved = [
        os.path.join(os.path.dirname(s), file) for s in states for file in _saved_files(names[s])
    ]
    for name in (name for name in saved if name not in names):
        raise FileNotFoundError(
            errno.ENOENT, "state.json lists it, but it is missing", f"{shown(root)}/{name}"
        )
    data = [name for name in names if os.path.basename(name) not in _ABOUT]
    data = _without_documents(data)
    typical = [name for name in data if re.search(rf"(?i)\.({usual})$|(^|/)[^./]+$", name)]
    files = [names[name] for name in saved or typical or data]
    if not files:
        raise FileNotFoundError(errno.ENOENT, "No data file in this directory", shown(root))
    return files, {name: names[name] for name in states}


def _in_folder(root: str, split: str | None, access: Access, usual: str) -> list[str]:
    files, states = _data_in(root, access, usual)
    own_state = states.get("state.json")
    if split is not None and not (own_state and _is_saved_as(own_state, split)):
        files = _of_split(files, root, split)
    elif split is None:
        _check_one_split(root, files, [os.path.dirname(name) for name in states])
    _check_one_configuration(root, files, access)
    check_shards(dict.fromkeys(files, "*"))
    return files


def _without_documents(names: list[str]) -> list[str]:
    """JSON is data among files that are named like it, or that are compressed JSON."""

    def marks(name: str) -> set[str]:
        stem, _, extensions = os.path.basename(name).partition(".")
        return {re.sub(r"\d+", "0", stem), *["."] * ("json" in extensions.split("."))}

    sure = {mark for name in names if not is_document(name) for mark in marks(name)}
    kept = [n for n in names if not is_document(n) or (n.endswith(".json") and marks(n) & sure)]
    return kept or names


def _saved_files(path: str) -> list[str]:
    """Those of a data set that `save_to_disk` wrote. Its `map` leaves others beside them."""
    try:
        return [
            str(each["filename"]) for each in json.loads(read_whole(path)).get("_data_files", ())
        ]
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise CorruptDataError(f"{path}: it is not as save_to_disk writes it: {error!r}") from None


def _is_saved_as(path: str, split: str) -> bool:
    return bool(json.loads(read_whole(path)).get("_split") == split)


def _of_split(files: list[str], root: str, split: str) -> list[str]:
    """By its own name, or else by another spelling, as "validation" is for "dev"."""

    def kind(name: str) -> frozenset[str]:
        return frozenset("val" if word == "dev" else word for word in splits_in(name))

    names = {path: _below(path, root) for path in files}
    chosen = [
        path for path in files if f"/{split}/" in "/" + re.sub(r"[=.]|-(?=\d)", "/", names[path])
    ]
    if not chosen and is_split(split):
        chosen = [path for path in files if kind(names[path]) == kind(split)]
        _check_one_split(root, chosen, [])
    if not chosen:
        raise ValueError(
            f"{shown(root)}: no file is of the split {split!r}. There are {listing(names.values())}"
        )
    return chosen


def _check_one_split(root: str, files: list[str], saved: list[str]) -> None:
    stems = {found[1] for path in files if (found := _SHARD.fullmatch(os.path.basename(path)))}
    try:
        for splits in (saved, stems):
            if len(splits) > 1:
                refuse_splits(root, *sorted(splits))
        check_splits(root, files)
    except ValueError as error:
        raise ValueError(f"{error}. In a folder, split= names one") from None


def _check_one_configuration(root: str, files: list[str], access: Access) -> None:
    """Those of a Hugging Face repository are often the same rows in other forms or amounts."""
    if len({os.path.dirname(path) for path in files}) < 2:
        return
    with contextlib.suppress(FileNotFoundError):
        card = read_whole(expand_paths(f"{root}/README.md", access)[0]).decode(errors="replace")
        names = sorted(set(re.findall(r"(?m)^[- ] config_name: (.*)", card)))
        if len(names) > 1:
            raise ValueError(
                f"{shown(root)} has the configurations {listing(names)}. Open the folder of one"
            )
