"""`TFDS`: one split of a prepared data set."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

from batchmill.base.messages import nearest_names
from batchmill.errors import CorruptDataError, SchemaError, UnsupportedError
from batchmill.formats.tfds.features import Features
from batchmill.formats.tfds.slices import sliced
from batchmill.formats.tfrecord.features import named_features
from batchmill.formats.tfrecord.inference import infer_features
from batchmill.formats.tfrecord.sample import take_sample
from batchmill.formats.tfrecord.source import TFRecord
from batchmill.schema import Columns, Fixed, Spec, has_nan
from batchmill.sources.joins import concat
from batchmill.sources.meanings import Meaning
from batchmill.storage.access import Access, IndexPlace, StorageOptions
from batchmill.storage.disk_cache import DiskCache
from batchmill.storage.paths import Path, expand_paths, read_whole

_INFO = "dataset_info.json"
_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


class TFDS(TFRecord):
    """A split of a folder that TensorFlow Datasets prepared, read without TensorFlow.

    Nested features are joined by slashes, as in `objects/bbox`, and images stay encoded. `split` is
    a name, a slice such as `train[:80%]`, or several joined by `+`. `features` is as for
    `TFRecord`, but what it leaves open comes from the folder's JSON. `classes` has the names of the
    label's classes.

    >>> train = bm.TFDS("~/tensorflow_datasets/imagenette/160px-v2/1.0.0", "train")
    """

    __module__ = "batchmill"

    def __new__(cls, path: Path = "", split: str = "", **options: Any) -> Any:
        """Slices are views of whole splits."""
        if "[" not in split:
            return super().__new__(cls)
        parts = [part.strip().partition("[") for part in split.split("+")]
        return concat(sliced(cls(path, name, **options), "".join(rest)) for name, *rest in parts)

    def __init__(
        self,
        path: Path,
        split: str,
        *,
        features: Columns = None,
        on_error: str = "raise",
        storage_options: StorageOptions = None,
        disk_cache: DiskCache | None = None,
        index: IndexPlace = None,
    ) -> None:
        access = Access(storage_options, disk_cache, index).over([os.fsdecode(path)])
        folder = _folder_at(os.fsdecode(path).removesuffix(_INFO).rstrip("/"), access)
        with _json_at(folder + _INFO, access) as info:
            names = [name.strip() for name in split.split("+")]
            if names == ["all"]:
                names = [each["name"] for each in info.get("splits", [])]
            shards = [shard for name in names for shard in _shards(info, name, folder)]
        self._described = Features()
        try:
            with _json_at(folder + "features.json", access) as described:
                self._described.add(described, [], [])
        except FileNotFoundError:  # The oldest folders have none.
            self._described.is_whole = False
        self._names = {
            label: _class_names(f"{folder}{stem}.labels.txt", access)
            for label, (_, stem) in self._described.labels.items()
        }

        known = self._described.specs
        named = named_features(features)
        flags = {flag: name for name, flag in self._flags().items()}
        self._flagged = {flags[name] for name in named or () if name in flags}
        chosen = named and {flags.get(n, n): None for n in named} | {
            n: named[n] for n in named if n not in flags
        }
        chosen = chosen and {name: spec or known.get(name) for name, spec in chosen.items()}
        if named is None:
            self._flagged = {n for n in self._described.optional if not has_nan(known[n].dtype)}
            chosen = dict(known) if self._described.is_whole else None
        self._unsure = self._described.texts if named is None else set()
        paths = expand_paths([path for path, _ in shards], access)
        super().__init__(paths, chosen, optional=known, on_error=on_error)
        for (name, rows), (_, listed) in zip(self.files, shards, strict=False):
            if rows != listed and not self.skipped:
                raise CorruptDataError(f"{name}: it has {rows} records, but {_INFO} says {listed}")

    @property
    def classes(self) -> list[str]:
        """The name of each class of `label`, or of the only label. Empty if there is neither."""
        labels = self._described.labels
        name = next(iter(labels)) if len(labels) == 1 else "label"
        return list(self._names[name] or map(str, range(labels[name][0]))) if name in labels else []

    def _meanings(self, names: list[str]) -> dict[str, Meaning]:
        known = {name: Meaning(dict(enumerate(each))) for name, each in self._names.items() if each}
        known |= dict.fromkeys(self._described.boxes, Meaning(box_format="tfds"))
        return {name: known[name] for name in names if name in known}

    def _flags(self) -> dict[str, str]:
        return {name: f"{name}/valid" for name in self._described.optional | self._described.texts}

    def _find_schema(self) -> dict[str, Spec]:
        if self._given is not None:
            schema = super()._find_schema()
        else:
            schema = (
                infer_features(self._record_files, self._framing(), None) | self._described.specs
            )
            self._given = {name: self._described.specs.get(name) for name in schema}
        if self._unsure:
            sample = take_sample(
                [f for f in self._record_files if f.index.records], self._framing()
            )
            seen = {
                name: each[False].records for name, each in sample.features.items() if False in each
            }
            self._flagged |= {name for name in self._unsure if seen.get(name, 0) < sample.records}
        return schema | {self._flags()[name]: Fixed("bool") for name in sorted(self._flagged)}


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
    return read_whole(expand_paths(path, access)[0])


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
        raise SchemaError(f"{folder}: there is no split {name!r}{nearest_names(name, splits)}")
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


def _class_names(path: str, access: Access) -> list[str]:
    try:
        lines = _read(path, access).decode().split("\n")
    except FileNotFoundError:
        return []
    return [line.strip() for line in lines if line.strip()]
