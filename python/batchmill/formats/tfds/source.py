"""`TFDS`: one split of a prepared data set."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from batchmill.base.messages import nearest_names
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.formats.tfds.features import Features
from batchmill.formats.tfrecord.features import named_features
from batchmill.formats.tfrecord.inference import infer_features
from batchmill.formats.tfrecord.source import TFRecord
from batchmill.schema import Spec
from batchmill.storage.access import Access, IndexPlace, StorageOptions, file_at
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.files import OpenFile
from batchmill.storage.paths import Path, expand_paths

_INFO = "dataset_info.json"
_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


class TFDS(TFRecord):
    """A split of a folder that TensorFlow Datasets prepared, read without TensorFlow.

    Nested features are joined by slashes, as in `objects/bbox`, and images stay encoded. `split` is
    a name, or several joined by `+`. `features` is as for `TFRecord`, but what it leaves open comes
    from the folder's JSON. `classes` has the names of the label's classes.

    >>> train = bm.TFDS("~/tensorflow_datasets/imagenette/160px-v2/1.0.0", "train")
    """

    __module__ = "batchmill"
    _first_kind = False

    def __init__(
        self,
        path: Path,
        split: str,
        *,
        features: Iterable[str] | Mapping[str, Spec | None] | None = None,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        access = Access(storage_options, disk_cache, index).over([os.fsdecode(path)])
        folder = _folder_at(os.fsdecode(path).removesuffix(_INFO).rstrip("/"), access)
        with _json_at(folder + _INFO, access) as info:
            shards = dict(
                shard for name in split.split("+") for shard in _shards(info, name, folder)
            )
        self._described = Features()
        try:
            with _json_at(folder + "features.json", access) as described:
                self._described.add(described, [], [])
        except FileNotFoundError:  # The oldest folders have none.
            self._described.is_whole = False
        self._classes = _class_names(self._described, folder, access)

        known = self._described.specs
        named = None if features is None else named_features(features)
        chosen = named and {name: spec or known.get(name) for name, spec in named.items()}
        if named is None and self._described.is_whole:
            chosen = dict(known)
        super().__init__(expand_paths(shards, access), chosen, on_error=on_error)
        for (name, rows), listed in zip(self.files, shards.values(), strict=False):
            if rows != listed and not self.skipped:
                raise CorruptDataError(f"{name}: it has {rows} records, but {_INFO} says {listed}")

    @property
    def classes(self) -> list[str]:
        """The name of each class of `label`, or of the only label. Empty if there is neither."""
        return list(self._classes)

    def _find_schema(self) -> dict[str, Spec]:
        if self._given is not None:
            return super()._find_schema()
        schema = infer_features(self._record_files, self._framing(), None) | self._described.specs
        self._given = {name: self._described.specs.get(name) for name in schema}
        return schema


def _folder_at(path: str, access: Access) -> str:
    """With its slash. A data set's own folder will do, if it holds one version."""
    try:
        expand_paths(f"{path}/{_INFO}", access)
        return path + "/"
    except FileNotFoundError:
        found = expand_paths(f"{path}/**/{_INFO}", access, text_is_data=True, apart=True)
    folders = [name.removesuffix(_INFO) for name in found]
    if len(folders) > 1:
        raise ValueError(f"{path} holds several data sets or versions. Name one of {folders}")
    return folders[0]


def _read(path: str, access: Access) -> bytes:
    with OpenFile(file_at(expand_paths(path, access)[0])) as data:
        return data.at(0, data.size)


@contextlib.contextmanager
def _json_at(path: str, access: Access) -> Iterator[Any]:
    """What the block cannot make sense of is the file's fault."""
    data = _read(path, access)
    try:
        yield json.loads(data)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise CorruptDataError(f"{path}: it is not as TFDS writes it: {error!r}") from None


def _shards(info: Any, name: str, folder: str) -> Iterator[tuple[str, int]]:
    """Each one's path and number of records."""
    if (stored := info.get("fileFormat", "tfrecord")) != "tfrecord":
        raise UnsupportedError(
            f'{folder}: its shards are {stored} files. Prepare it with file_format="tfrecord"'
        )
    splits = {split["name"]: split for split in info.get("splits", [])}
    if name not in splits:
        part = " For a part of one, use subset() or split()." * ("[" in name)
        raise SchemaError(
            f"{folder}: there is no split {name!r}{nearest_names(name, splits)}{part}"
        )
    lengths = splits[name].get("shardLengths", [])
    width = max(5, len(str(len(lengths))))
    for number, length in enumerate(lengths):
        shard, count = f"{number:0{width}}", f"{len(lengths):0{width}}"
        path = splits[name].get("filepathTemplate", _TEMPLATE)
        for key, value in {
            "DATASET": info["name"],
            "SPLIT": name,
            "FILEFORMAT": stored,
            "SHARD_X_OF_Y": f"{shard}-of-{count}",
            "SHARD_INDEX": shard,
            "NUM_SHARDS": count,
        }.items():
            path = path.replace(f"{{{key}}}", value)
        yield folder + path, int(length)


def _class_names(described: Features, folder: str, access: Access) -> list[str]:
    labels = described.labels
    if "label" not in labels and len(labels) != 1:
        return []
    count, name = labels.get("label") or next(iter(labels.values()))
    try:
        lines = _read(f"{folder}{name}.labels.txt", access).decode().split("\n")
    except FileNotFoundError:
        return list(map(str, range(count)))
    return [line.strip() for line in lines if line.strip()]
